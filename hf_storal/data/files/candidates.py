"""A choice row's candidates, from its columns or from one cell, and which of them its label points to."""

import re
from dataclasses import dataclass, field
from typing import Any

from hf_storal.data.files import columns
from hf_storal.data.files.choice_layout import ChoiceLayout, check_candidate_count, is_swag
from hf_storal.data.files.columns import candidate_place, column_key
from hf_storal.data.files.literals import cell_value, plain
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Record, is_blank, shorten
from hf_storal.errors import UserError
from hf_storal.models.lists import all_items, bare_texts, without_markup
from hf_storal.store.digests import digest_values
from hf_storal.text.words import fold, normalize

_TEXT_KEYS = ("text", "content", "value", "option", "choice")
_SIGN_KEYS = ("label", "key", "letter")

UNLABELLED_MARKS = ("-1", "-")

_NUMBER = re.compile(r"-?[0-9]{1,18}")
_LETTER = re.compile(r"\(?([a-z])[.)]?")
_LEADING_LETTER = re.compile(r"[\W_]*(?:option |choice |选项)?([a-z])(?![a-z])")


@dataclass(frozen=True)
class Candidates:
    texts: list[str]
    written: list[str]  # with their letters and tags, as a label may repeat them
    signs: list[str] = field(default_factory=list)  # the letter or number that the file gives each
    right: int | None = None  # known without a label, in a file of distractors
    is_regrouped: bool = False  # a cell held the question or several options, so places count two ways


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
    items = all_items(written)
    is_regrouped = [item.at for item in items] != list(range(len(written)))
    check_candidate_count(record, len(items))
    # Labels and probabilities count cells, so a repeat or a ruled cell keeps its place.
    texts = [item.text or item.written for item in items]
    signs = [column_key(record.as_text(sign, first)) for sign in signs[: len(written)]]
    if len(set(signs)) < len(signs):
        raise record.error(f"{record.header(first)!r} gives two candidates the same label")
    return Candidates(texts, [item.written for item in items], signs, is_regrouped=is_regrouped)


def _among_distractors(record: Record, layout: ChoiceLayout, story: str) -> Candidates:
    """Ordered by a digest of each text, which neither knows the right one nor depends on the other rows."""
    right = record.text(layout.label or "", "right answer")
    cells = []
    for key in layout.candidates:
        value = cell_value(record, key) if key in columns.DISTRACTOR_LISTS else record.cells[key]
        cells += [(key, item) for item in (value if isinstance(value, list) else [value]) if not is_blank(item)]
    check_candidate_count(record, len(cells) + 1)
    texts = bare_texts([right, *(record.as_text(value, key) for key, value in cells)])
    if all(sign_place(text) is None for text in texts[1:]) and sign_place(right) and right.isalpha():
        raise record.error(f"beside distractors, {record.header(layout.label or '')!r} must be a text, not a letter")
    mixed = sorted(texts, key=lambda text: digest_values([story, text]))
    return Candidates(mixed, mixed, right=mixed.index(texts[0]))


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
    options = [item.written for item in all_items([text]) if item.text]
    if text and len(options) < 2:
        raise record.error(
            f'{record.header(key)!r} must be a list such as ["first", "second"], or use a column for each'
        )
    return options, []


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


def sign_place(sign: str) -> int | None:
    """Where a letter or number sorts: A is 1."""
    sign = fold(sign).strip(" ().")
    if re.fullmatch("[0-9]{1,2}", sign):
        return int(sign)
    return ord(sign) - ord("a") + 1 if re.fullmatch("[a-z]", sign) else None


def _member(members: dict[Any, Any], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in members), None)


class LabelReader:
    """Reads one file's labels: numbers, letters, a candidate's text, or its column's name."""

    def __init__(self, options: ReadOptions) -> None:
        self._base_is_flagged = options.label_base is not None
        self._are_text = options.labels_are_text
        self._first_clash: UserError | None = None  # a typed number that is one candidate's place and another's text
        self._all_are_texts = True
        self._first_unsure: Record | None = None  # a number under columns that don't say what it counts from
        self._saw_zero = False

    def read(self, record: Record, layout: ChoiceLayout, offered: Candidates) -> int | None:
        """The right candidate's index, or None for an unlabelled row."""
        if offered.right is not None:
            return offered.right
        label = record.label(layout.label)
        if not label or layout.label is None:
            return None
        cell, candidates = record.cells[layout.label], offered.texts
        if self._are_text:
            return _by_text_alone(record, record.as_text(cell, layout.label), label, offered)
        is_number = _NUMBER.fullmatch(label) is not None
        if offered.is_regrouped and label not in UNLABELLED_MARKS:
            return _by_letter_or_text(record, label, offered)
        if offered.signs and label not in UNLABELLED_MARKS and not (is_number and self._base_is_flagged):
            if column_key(label) in offered.signs:
                return offered.signs.index(column_key(label))
            is_like_a_sign = offered.signs[0].isdigit() if is_number else len(label) == len(offered.signs[0]) == 1
            if is_like_a_sign and label not in candidates:
                raise record.error(f"label {label!r} is not one of the candidates' ({', '.join(offered.signs)})")
        if (index := _own_letter(label, offered)) is not None:
            return index
        surely_a_place = is_number and (self._base_is_flagged or isinstance(cell, int))
        by_text = None if surely_a_place else _match_any_text(record.as_text(cell, layout.label), offered)
        if label in UNLABELLED_MARKS and by_text is None:
            return None
        self._all_are_texts &= label in candidates
        place = int(label) - (layout.base or 0) if is_number else _named_place(label, layout)
        if place is not None and 0 <= place < len(candidates):
            if by_text is not None and candidates[by_text] != candidates[place]:
                if not self._base_is_flagged:
                    raise _clash(record, label, by_text)
            elif is_number and layout.base is None and by_text is None:
                self._first_unsure = self._first_unsure or record
                self._saw_zero |= place == 0
                if label in candidates and label != candidates[place]:
                    self._first_clash = self._first_clash or _clash(record, label, candidates.index(label))
            return place
        if by_text is not None:
            return by_text
        raise record.error(_why_not(label, is_number, layout.base or 0, candidates))

    def finish(self) -> None:
        """Refuse numbers that fit both bases: guessing wrong would shift every answer without a sign."""
        if self._first_clash and self._all_are_texts:
            raise self._first_clash
        if self._first_unsure and not self._saw_zero:
            raise self._first_unsure.error(
                "these columns don't say whether labels count from 0 or 1; pass --label_base 0 or --label_base 1"
            )


def _clash(record: Record, label: str, index: int) -> UserError:
    return record.error(
        f"label {label!r} could be a position or the text of candidate {index + 1}; "
        "pass --label_base to read labels as positions, or --labels_are_text"
    )


def _by_text_alone(record: Record, written: str, label: str, offered: Candidates) -> int | None:
    for spelling in (written, label):  # a tool may have saved 3 as 3.0
        if (index := _match_any_text(spelling, offered)) is not None:
            return index
    if label not in UNLABELLED_MARKS:
        raise record.error(f"label {shorten(written)!r} is not the text of a candidate, as --labels_are_text says")
    return None


def _own_letter(label: str, offered: Candidates) -> int | None:
    """A letter that a candidate was written with means that one, even if it is another's text."""
    letter = _LETTER.fullmatch(fold(label))
    if not letter:
        return None
    written = map(without_markup, offered.written)  # or <b> would be a letter
    markers = [own[: max(own.rfind(text), 0)] for own, text in zip(written, offered.texts, strict=True)]
    letters = [found[1] if (found := _LEADING_LETTER.match(fold(marker))) else "" for marker in markers]
    return letters.index(letter[1]) if letter[1] in letters else None


def _by_letter_or_text(record: Record, label: str, offered: Candidates) -> int:
    index = _own_letter(label, offered)
    index = _match_any_text(label, offered) if index is None and not _NUMBER.fullmatch(label) else index
    if index is None:
        raise record.error(
            f"a candidate's cell holds a question, an answer key or several options, so label {shorten(label)!r} is "
            "unclear; give each option a cell of its own, or label the row with the right one's letter or text"
        )
    return index


def _match_any_text(label: str, offered: Candidates) -> int | None:
    index = _match_text(label, offered.written)
    return _match_text(label, offered.texts) if index is None else index


def _match_text(label: str, candidates: list[str]) -> int | None:
    if label in candidates:
        return candidates.index(label)
    key = normalize(label)
    if not key or key.isdigit():  # punctuation matters in a number
        return None
    matches = [index for index, candidate in enumerate(candidates) if normalize(candidate) == key]
    return matches[0] if len(matches) == 1 else None


def _named_place(label: str, layout: ChoiceLayout) -> int | None:
    if len(layout.candidates) > 1 and column_key(label) in layout.candidates:
        return layout.candidates.index(column_key(label))
    letter = _LETTER.fullmatch(fold(label))
    return ord(letter[1]) - ord("a") if letter else None


def _why_not(label: str, is_number: bool, base: int, candidates: list[str]) -> str:
    count = len(candidates)
    if label in candidates:
        return f"label {label} is out of range; if it is the right candidate's text, pass --labels_are_text"
    if is_number:
        return (
            f"label {label} is out of range: {count} candidates take {base} to {base + count - 1} "
            f"(if this file counts from {1 - base}, pass --label_base {1 - base})"
        )
    return f"label {shorten(label)!r} is not the number, letter or text of one of the {count} candidates"
