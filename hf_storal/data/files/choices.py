"""Records to choice rows."""

import re
from collections import Counter
from itertools import chain
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_storal.data.files.candidates import LabelReader, read_candidates
from hf_storal.data.files.choice_layout import ChoiceLayout, check_candidate_count, each_question
from hf_storal.data.files.columns import CLOZE_IDS, TITLES
from hf_storal.data.files.mapped import mapped_dataset
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_reader import RowReader
from hf_storal.data.files.row_record import Place, Record, carried
from hf_storal.data.files.story import read_story, story_sentences, with_question
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.models.texts import ENDING
from hf_storal.store.digests import OWN

_NO_LABEL = "no label (an empty cell, -1 and - mean unlabelled), but every row needs one here"
_ROWS_SEARCHED_FOR_QUESTIONS = 100
_QUESTION_END = re.compile(r"(?:[?？]|(?:\s_|__|[(（]\s*[)）])\s*[.。]?)$")  # or a blank to fill
_FEATURES = {
    "story": Value("string"),
    "candidates": List(Value("string")),
    "label": Value("int64"),
    "story_id": Value("string"),
    "sentences": List(Value("string")),
    "question": Value("string"),
    OWN: Value("string"),
}


class ChoiceReader(RowReader):
    """Unless `labelled`, a row with no label has None."""

    def __init__(self, options: ReadOptions, labelled: bool = False) -> None:
        super().__init__(options)
        self.labelled, self.labels = labelled, LabelReader(options)
        self.layouts: dict[tuple[str, ...], ChoiceLayout] = {}
        self.asking: list[list[str]] = []  # for each of the first rows, the headers of its unread questions

    def split(self, record: Record) -> list[Record]:
        return each_question(record, self.options)

    def read(self, record: Record) -> dict[str, Any]:
        options = self.options
        if record.headers not in self.layouts:
            self.layouts[record.headers] = ChoiceLayout.of(record, options)
        layout = self.layouts[record.headers]
        story, question = with_question(read_story(record, options), record, options)
        candidates = read_candidates(record, layout, story)
        label = self.labels.read(record, layout, candidates)
        if label is None and self.labelled:
            raise record.error(_NO_LABEL) if layout.label else record.missing_role("label", options)
        self.last = record
        if len(self.asking) < _ROWS_SEARCHED_FOR_QUESTIONS:
            unread = [] if question else sorted(record.cells.keys() - record.used - set(TITLES))
            self.asking.append([record.header(key) for key in unread if _is_question(record.cells[key])])
        row = {"story": story, "candidates": candidates.texts, "label": label, **_cloze_extras(record, story, options)}
        return row | {"question": question or (ENDING if layout.has_endings else "")}

    def finish(self) -> None:
        if self.options.label_column and not any(layout.label for layout in self.layouts.values()):
            raise self.last.missing_role("label", self.options)
        for header, rows in Counter(chain.from_iterable(self.asking)).most_common(1):
            if 2 * rows > len(self.asking):
                cause = f"{header!r} holds questions; call it 'question', or name it with --question_column"
                raise UserError(cause, file=self.last.place.file)
        self.labels.finish()


def _is_question(cell: Any) -> bool:
    return isinstance(cell, str) and _QUESTION_END.search(cell.rstrip()[-20:]) is not None


def choice_rows(table: Table, labelled: bool, own_columns: bool) -> Dataset:
    """Unless `labelled`, a row with no label has None, and the column is absent if every row has."""
    reader = ChoiceReader(table.options, labelled)
    parts = table.naming_unread(part for record in table.records() for part in reader.split(record))
    rows = mapped_dataset((reader.read(part) | carried(part, own_columns) for part in parts), Features(_FEATURES))
    reader.finish()
    empty = [key for key in _FEATURES if rows.data.column(key).null_count == len(rows)]
    return rows.remove_columns(empty if any(rows["question"]) else [*empty, "question"])


def check_choice_rows(dataset: Dataset, name: str, labelled: bool) -> None:
    """Check rows that come from Python and are used as they are: story, candidates, and a label from 0."""
    for column in ("story", "candidates", "label")[: 3 if labelled else 2]:
        if column not in dataset.column_names:
            raise UserError(f"no {column!r} column (found: {', '.join(dataset.column_names)})", file=name)
    used = [column for column in ("story", "full_story", "candidates", "label") if column in dataset.column_names]
    for number, row in enumerate(dataset.select_columns(used).with_format(None), 1):
        _check_row(Record.of(Place(name, number), row.items(), ReadOptions()), labelled)
    if not len(dataset):
        raise UserError("empty, with no rows of data", file=name)


def _check_row(record: Record, labelled: bool) -> None:
    story, candidates, label = (record.cells.get(key) for key in ("story", "candidates", "label"))
    # An ablation may keep none of a story's sentences; the whole story is then in full_story.
    record.text("fullstory" if "fullstory" in record.cells else "story", "story")
    if not isinstance(story, str):
        raise record.error("'story' must be text")
    if not isinstance(candidates, list) or not all(isinstance(candidate, str) for candidate in candidates):
        raise record.error("'candidates' must be a list of texts")
    check_candidate_count(record, len(candidates))
    for number, candidate in enumerate(candidates, 1):
        if not record.as_text(candidate, "candidates"):
            raise record.error(f"candidate {number} of {len(candidates)} is empty")
    if label is None:
        if labelled:
            raise record.error(_NO_LABEL)
    elif type(label) is not int or not 0 <= label < len(candidates):
        raise record.error(f"label {label!r} is out of range: it must be an integer from 0 to {len(candidates) - 1}")


def _cloze_extras(record: Record, story: str, options: ReadOptions) -> dict[str, Any]:
    """The id that the blind test's answer file needs, and the sentences that the ablations choose from."""
    story_id = next((record.as_text(record.cells[key], key) for key in CLOZE_IDS if key in record.cells), None)
    sentences = story_sentences(record, options)
    if sentences and (question := story.removeprefix(" ".join(sentences)).strip()):
        sentences.append(question)
    kept = record.cells.get("sentences")  # in rows that were read before and saved
    if isinstance(kept, list) and all(isinstance(part, str) for part in kept) and " ".join(kept) == story:
        sentences = kept
    return {"story_id": story_id, "sentences": sentences}
