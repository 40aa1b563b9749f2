"""The columns of a user's file that no model reads, found again for the rows that were made from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hf_storal.data.files.choices import ChoiceReader
from hf_storal.data.files.columns import CLOZE_IDS, column_key
from hf_storal.data.files.formats import file_records, storal
from hf_storal.data.files.generation_pairs import pairs_of_records
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.reading import has_candidates, pair_of, row_kind
from hf_storal.data.files.row_record import Record, own_cells

Cells = dict[str, Any]


class Entry(NamedTuple):
    story: str
    answers: list[str]  # its candidates, or its moral
    cells: Cells


def own_columns(
    rows: Iterable[Mapping[str, Any]], paths: Sequence[str], options: ReadOptions, task: str | None = None
) -> list[Cells]:
    """For each row, the other cells of its line in one of these files. Lines that read alike are taken in order."""
    by_answer: dict[str, list[Entry]] = defaultdict(list)
    by_question: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in (entry for path in paths for entry in _entries(path, options, task)):
        by_question[entry.story, *entry.answers].append(entry)
        for answer in entry.answers if task == "mo2st" else ():
            by_answer[answer].append(entry)

    def cells_of(row: Mapping[str, Any]) -> Cells:
        story = row.get("full_story", row["story"])
        if task == "mo2st":  # whose story has lost its beginning
            found = by_answer[row["moral"]]
            place = next((at for at, entry in enumerate(found) if entry.story.endswith(story)), None)
            return {} if place is None else found.pop(place).cells
        moral = row.get("moral") or row["candidates"][row.get("label") or 0]
        found = by_question[story, *row.get("candidates", [moral])] or by_question[story, moral]
        return found.pop(0).cells if found else {}

    return list(map(cells_of, rows))


def _entries(path: str, options: ReadOptions, task: str | None) -> Iterator[Entry]:
    writes = task in ("st2mo", "mo2st")
    if storal.is_line_pair(Path(path)) or (writes and storal.is_writing_layout(Path(path), options)):
        return  # these have no other columns
    records, kind = file_records(path, options), row_kind(path, **options.read_options())
    if kind == "choice" or (not task and has_candidates(path, **options.read_options())):
        reader = ChoiceReader(options)
        for part in (part for record in records for part in reader.split(record)):
            row = reader.read(part)
            answers = [row["candidates"][row["label"]]] if writes else row["candidates"]
            yield Entry(row["story"], answers, _unread(part))
    elif writes:
        whole = list(records)
        for record, row in zip(whole, pairs_of_records(whole, False, path, str(task), options), strict=True):
            yield Entry(row["story"], [row["moral"]], _unread(record))
    else:
        for record in records:
            row = pair_of(record, options)
            yield Entry(row["story"], [row["moral"]], _unread(record))


def _unread(record: Record) -> Cells:
    """An id is read, for Story Cloze's answer file, and is the user's all the same."""
    read = record.used.difference(CLOZE_IDS)
    return own_cells((header, value) for header, value in record.given if column_key(header) not in read)
