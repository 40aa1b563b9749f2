"""A row's candidates, from its columns or from the list or object in one cell."""

from dataclasses import dataclass, field
from typing import Any

from hf_storal.data.files import columns
from hf_storal.data.files.cells import Record, is_blank
from hf_storal.data.files.choice_columns import ChoiceLayout, check_candidate_count, is_swag
from hf_storal.data.files.columns import candidate_place, column_key
from hf_storal.data.files.lettering import sign_place, split_lettered, without_bullets, without_letters
from hf_storal.data.files.literals import cell_value, plain
from hf_storal.data.files.markup import without_markup
from hf_storal.store.digests import digest_values

_TEXT_KEYS = ("text", "content", "value", "option", "choice")
_SIGN_KEYS = ("label", "key", "letter")


@dataclass(frozen=True)
class Candidates:
    texts: list[str]
    written: list[str]  # with their letters and tags, as a label may repeat them
    signs: list[str] = field(default_factory=list)  # the letter or number that the file gives each
    right: int | None = None  # known without a label, in a file of distractors


def read_candidates(record: Record, layout: ChoiceLayout, story: str) -> Candidates:
    if layout.has_distractors:
        return _among_distractors(record, layout, story)
    first = layout.candidates[0]
    signs: list[Any] = []
    if len(layout.candidates) == 1 and candidate_place(first) is None:
        values, signs = _listed(record, first)
        keys = [first] * len(values)
    else:
        values, keys = [record.cells[key] for key in layout.candidates], layout.candidates
    while values and is_blank(values[-1]):  # a row with fewer candidates than the table has columns
        values.pop()
    check_candidate_count(record, len(values))
    written = [record.as_text(value, key) for key, value in zip(keys, values, strict=False)]
    if "" in written:
        raise record.error(f"candidate {written.index('') + 1} of {len(written)} is empty")
    if is_swag(record) and (start := record.as_text(record.cells[columns.SWAG_START], columns.SWAG_START)):
        written = [f"{start} {ending}" for ending in written]
        return Candidates(written, written)
    texts = _without_markup(written)
    signs = [column_key(record.as_text(sign, first)) for sign in signs[: len(texts)]]
    if len(set(signs)) < len(signs):
        raise record.error(f"{record.header(first)!r} gives two candidates the same label")
    return Candidates(without_letters(texts) or without_bullets(texts) or texts, written, signs)


def _among_distractors(record: Record, layout: ChoiceLayout, story: str) -> Candidates:
    """Ordered by a digest of each text, which neither knows the right one nor depends on the other rows."""
    right = record.text(layout.label or "", "right answer")
    cells = []
    for key in layout.candidates:
        value = cell_value(record, key) if key in columns.DISTRACTOR_LISTS else record.cells[key]
        cells += [(key, item) for item in (value if isinstance(value, list) else [value]) if not is_blank(item)]
    check_candidate_count(record, len(cells) + 1)
    texts = _without_markup([right, *(record.as_text(value, key) for key, value in cells)])
    if all(sign_place(text) is None for text in texts[1:]) and sign_place(right) and right.isalpha():
        raise record.error(f"beside distractors, {record.header(layout.label or '')!r} must be a text, not a letter")
    mixed = sorted(texts, key=lambda text: digest_values([story, text]))
    return Candidates(mixed, mixed, right=mixed.index(texts[0]))


def _without_markup(written: list[str]) -> list[str]:
    """Candidates that differ only in their markup are about it."""
    texts = [without_markup(text) for text in written]
    return texts if all(texts) and len(set(texts)) == len(set(written)) else written


def _listed(record: Record, key: str) -> tuple[list[Any], list[Any]]:
    """The candidates in one cell, and their signs if it has any."""
    value = cell_value(record, key)
    if key == columns.FLAT_TEXTS and columns.FLAT_SIGNS in record.cells:
        value = {"text": value, "label": cell_value(record, columns.FLAT_SIGNS)}
    if isinstance(value, dict):
        return _from_object(record, key, value)
    if isinstance(value, list):
        objects = [plain(record, key, item) for item in value]
        if not objects or not all(isinstance(item, dict) and _member(item, _TEXT_KEYS) for item in objects):
            return list(value), []
        signs = [item[name] for item in objects if (name := _member(item, _SIGN_KEYS))]
        return [item[_member(item, _TEXT_KEYS)] for item in objects], signs if len(signs) == len(objects) else []
    text = record.as_text(value, key)
    lettered = split_lettered(text)
    if text and not lettered:
        raise record.error(
            f'{record.header(key)!r} must be a list such as ["first", "second"], or use a column for each'
        )
    return lettered or [], []


def _from_object(record: Record, key: str, members: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    texts, signs = (members.get(_member(members, names)) for names in (_TEXT_KEYS, _SIGN_KEYS))
    if isinstance(texts, list):
        if signs is not None and not (isinstance(signs, list) and len(signs) == len(texts)):
            raise record.error(f"{record.header(key)!r} must have one label for each text")
        return list(texts), signs or []
    places = {name: _name_place(record.as_text(name, key)) for name in members}
    if None in places.values():
        raise record.error(
            f'{record.header(key)!r} must be a list, or an object such as {{"A": "first", "B": "second"}}'
        )
    names = sorted(members, key=lambda name: places[name] or 0)
    return [members[name] for name in names], names


def _name_place(name: str) -> int | None:
    stem_and_sign = candidate_place(column_key(name))
    return sign_place(stem_and_sign[1] if stem_and_sign else name)


def _member(members: dict[Any, Any], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in members), None)
