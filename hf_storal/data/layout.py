"""Where a choice row keeps its story and candidates, and what its labels count from."""

import ast
import json
import warnings
from collections import defaultdict
from dataclasses import dataclass
from string import ascii_lowercase

from hf_storal.data import columns
from hf_storal.data.columns import PLAIN_TEXT, candidate_place, column_key, find_column, flagged_candidates
from hf_storal.data.options import ReadOptions
from hf_storal.data.record import Record, is_blank

MAX_CANDIDATES = 64


@dataclass(frozen=True)
class ChoiceLayout:
    candidates: list[str]  # column keys; a single column holds a list
    label: str | None
    base: int | None  # None when neither the columns nor a flag says

    @classmethod
    def of(cls, record: Record, options: ReadOptions) -> "ChoiceLayout":
        keys = candidate_keys(record, options)
        if not keys:
            raise record.missing("'candidates' or 'moral1', 'moral2', ...", "--candidate_columns")
        label = find_column("label", record.cells, options)
        return cls(keys, label, _base(keys, label) if options.label_base is None else options.label_base)

    def read_candidates(self, record: Record) -> list[str]:
        first = self.candidates[0]
        if len(self.candidates) == 1 and candidate_place(first) is None:
            cells = [(first, value) for value in _as_list(record, first)]
        else:
            cells = [(key, record.cells[key]) for key in self.candidates]
        while cells and is_blank(cells[-1][1]):  # a row with fewer candidates than the table has columns
            cells.pop()
        check_candidate_count(record, len(cells))
        candidates = [record.as_text(value, key) for key, value in cells]
        if "" in candidates:
            raise record.error(f"candidate {candidates.index('') + 1} of {len(candidates)} is empty")
        if _is_swag(record) and (start := record.as_text(record.cells[columns.SWAG_START], columns.SWAG_START)):
            return [f"{start} {ending}" for ending in candidates]
        return candidates


def check_candidate_count(record: Record, count: int) -> None:
    if count < 2:
        raise record.error(f"{'only one candidate' if count else 'no candidates'}; a row needs at least two")
    if count > MAX_CANDIDATES:
        raise record.error(f"{count:,} candidates; the limit is {MAX_CANDIDATES}")


def candidate_keys(record: Record, options: ReadOptions) -> list[str]:
    """The candidate columns in order, or none if the record is not a choice row."""
    if flagged := flagged_candidates(options):
        for name in flagged:
            if column_key(name) not in record.cells:
                raise record.missing(repr(name), "--candidate_columns")
        return [column_key(name) for name in flagged]
    if "candidates" in record.cells:
        return ["candidates"]
    return _numbered_keys(record) or [key for key in columns.CANDIDATE_LISTS if key in record.cells][:1]


def story_sentences(record: Record, options: ReadOptions) -> list[str] | None:
    """A story that has a column for each sentence, as in Story Cloze and ROCStories."""
    if options.story_column:
        return None
    if any(key in record.cells for key in columns.CLOZE_SENTENCES):
        return [record.text(key, "sentence") for key in columns.CLOZE_SENTENCES]
    keys = [key for key in columns.ROC_SENTENCES if key in record.cells]
    if len(keys) > 2 and not find_column("story", record.cells, options):  # two would be an NLI pair
        return [record.text(key, "sentence") for key in keys]
    return None


def read_story(record: Record, options: ReadOptions) -> str:
    if sentences := story_sentences(record, options):
        return " ".join(sentences)
    if _is_swag(record) and not options.story_column:
        return record.text(columns.SWAG_CONTEXT, "story")
    return record.text(PLAIN_TEXT if PLAIN_TEXT in record.cells else record.column("story", options), "story")


def _is_swag(record: Record) -> bool:
    return all(key in record.cells for key in (columns.SWAG_CONTEXT, columns.SWAG_START, "ending0"))


def _numbered_keys(record: Record) -> list[str]:
    series: dict[tuple[str, bool], dict[int, str]] = defaultdict(dict)
    for key in record.cells:
        if place := candidate_place(key):
            stem, mark = place
            series[stem, mark.isdigit()][int(mark) if mark.isdigit() else ascii_lowercase.index(mark) + 1] = key
    for stem, numbered in sorted(series, key=lambda name: columns.CANDIDATE_STEMS.index(name[0])):
        keys = series[stem, numbered]
        if not numbered and not {1, 2} <= keys.keys():
            continue  # a lone x or n is not a lettered series
        if not stem:
            keys = {place: key for place, key in keys.items() if place <= 8 or place <= len(keys)}
        places = sorted(keys)
        if places[0] > 1 or places[-1] - places[0] >= len(places):
            found = ", ".join(record.header(keys[place]) for place in places[:12])
            raise record.error(f"a candidate column is missing from the series {found}")
        return [keys[place] for place in places]
    return []


def _base(keys: list[str], label: str | None) -> int | None:
    stem, mark = candidate_place(keys[0]) or ("", "")
    if label == "answerrightending" or (mark == "1" and stem in columns.MORAL_STEMS + columns.CLOZE_STEMS):
        return 1
    return 0 if keys == ["candidates"] or mark == "0" else None


def _as_list(record: Record, key: str) -> list[object]:
    """A list, or one written into a cell as JSON or as pandas does it."""
    value = record.cells[key]
    if isinstance(value, list):
        return list(value)
    text = record.as_text(value, key) or "[]"
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(parsed, list):
            return parsed
    raise record.error(f'{record.header(key)!r} must be a list such as ["first", "second"], or use a column for each')
