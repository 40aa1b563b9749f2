"""A quiz's input: a story, perhaps with its moral, or an item that is already made and is only to be copied."""

from pathlib import Path
from typing import Any

from hf_storal.data.files.choice_layout import candidate_keys, each_question
from hf_storal.data.files.choices import ChoiceReader
from hf_storal.data.files.columns import find_column, is_answer, question_key
from hf_storal.data.files.literals import cell_value
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_reader import RowReader
from hf_storal.data.files.row_record import Record, is_blank
from hf_storal.data.files.story import read_moral, read_story
from hf_storal.data.files.writers import as_before_csv
from hf_storal.inference.teaching.stated_moral import without_moral
from hf_storal.models.texts import ENDING

LETTERS = "ABCDEFGHIJKL"
OWN_MARK = "moralsource"  # the key of a column that only our own quizzes have


class QuizReader(RowReader):
    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self.choices = ChoiceReader(options, labelled=True)

    def split(self, record: Record) -> list[Record]:
        return each_question(record, self.options)

    def read(self, record: Record) -> dict[str, Any]:
        keys = candidate_keys(record, self.options)
        if not all(is_blank(record.cells[key]) for key in keys):
            return self._item(record, keys)
        story, key = read_story(record, self.options), find_column("moral", record.cells, self.options)
        if self.options.moral_column and not key:
            raise record.missing_role("moral", self.options)
        moral = read_moral(record, key) if key and not is_blank(record.cells[key]) else ""
        story, moral = without_moral(as_typed(record, story), as_typed(record, moral))
        return {"story": story, "moral": moral}

    def _item(self, record: Record, keys: list[str]) -> dict[str, Any]:
        row = self.choices.read(record)
        story, candidates, question = row["story"], row["candidates"], row["question"]
        if len(candidates) > len(LETTERS):
            raise record.error(f"{len(candidates)} options, and a quiz item takes {len(LETTERS)}")
        story = story.removesuffix(question).rstrip() or story if question != ENDING else story

        def text(key: str | None) -> str:
            return as_typed(record, record.as_text(record.cells.get(key), key)) if key else ""

        if OWN_MARK in record.cells and "story" in record.cells:  # nothing is cleaned twice, nor a teacher's edit once
            listed = cell_value(record, "candidates") if keys == ["candidates"] else None
            written = (
                [str(each) for each in listed] if isinstance(listed, list) else list(filter(None, map(text, keys)))
            )
            story, question = text("story"), text(question_key(record.cells, self.options))
            candidates = written if len(written) == len(candidates) else candidates
        kinds = record.cells.get("kinds") if OWN_MARK in record.cells else None
        kinds = kinds if isinstance(kinds, list) else text("kinds").replace(",", " ").split() if kinds else []
        return {
            "story": story,
            **({"question": question} if question else {}),
            "candidates": candidates,
            "label": row["label"],
            "moral_source": text(OWN_MARK) or "given",
            "kinds": list(map(str, kinds)),
            "warning": text("warning"),
            "cut": text("cut").lower() == "true",
        }

    def is_spare(self, key: str) -> bool:
        return is_answer(key)

    def finish(self) -> None:
        if self.choices.asking:
            self.choices.finish()


def as_typed(record: Record, text: str) -> str:
    return as_before_csv(text) if Path(record.place.file).suffix.lower() in (".csv", ".tsv") else text
