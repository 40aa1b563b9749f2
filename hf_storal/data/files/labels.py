"""Which candidate a label points to."""

import re

from hf_storal.data.files.candidates import Candidates
from hf_storal.data.files.cells import Record, shorten
from hf_storal.data.files.choice_columns import ChoiceLayout
from hf_storal.data.files.columns import column_key
from hf_storal.data.files.lettering import without_letters
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.text.words import fold, normalize

UNLABELLED_MARKS = ("-1", "-")

_NUMBER = re.compile(r"-?[0-9]{1,18}")
_LETTER = re.compile(r"\(?([a-z])[.)]?")


class LabelReader:
    """Reads one file's labels: numbers, letters, a candidate's text, or its column's name."""

    def __init__(self, options: ReadOptions) -> None:
        self._base_is_flagged = options.label_base is not None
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
        is_number = _NUMBER.fullmatch(label) is not None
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
        place = int(label) - (layout.base or 0) if is_number else _named_place(label, layout)
        if place is not None and 0 <= place < len(candidates):
            if by_text is not None and candidates[by_text] != candidates[place]:
                if not self._base_is_flagged:
                    raise record.error(
                        f"label {label!r} could be a position or the text of candidate {by_text + 1}; "
                        "pass --label_base to read labels as positions"
                    )
            elif is_number and layout.base is None and by_text is None:
                self._first_unsure = self._first_unsure or record
                self._saw_zero |= place == 0
            return place
        if by_text is not None:
            return by_text
        raise record.error(_why_not(label, is_number, layout.base or 0, len(candidates)))

    def finish(self) -> None:
        """Refuse numbers that fit both bases: guessing wrong would shift every answer without a sign."""
        if self._first_unsure and not self._saw_zero:
            raise self._first_unsure.error(
                "these columns don't say whether labels count from 0 or 1; pass --label_base 0 or --label_base 1"
            )


def _own_letter(label: str, offered: Candidates) -> int | None:
    """A letter that a candidate was written with means that one, even if it is another's text."""
    letter = _LETTER.fullmatch(fold(label))
    index = ord(letter[1]) - ord("a") if letter else -1
    return index if 0 <= index < len(offered.texts) and without_letters(offered.written) else None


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


def _why_not(label: str, is_number: bool, base: int, count: int) -> str:
    if is_number:
        return (
            f"label {label} is out of range: {count} candidates take {base} to {base + count - 1} "
            f"(if this file counts from {1 - base}, pass --label_base {1 - base})"
        )
    return f"label {shorten(label)!r} is not the number, letter or text of one of the {count} candidates"
