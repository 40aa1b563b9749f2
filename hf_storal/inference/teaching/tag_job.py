"""The tags of every story in a file."""

from collections.abc import Callable, Sequence
from typing import Any

from hf_storal.data.files.row_reader import InputRow, StoryReader
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.inference.file_job import ERROR, Answer, Batch, FileJob, Row
from hf_storal.inference.teaching.tagger import THRESHOLD, VERSION, Tagger, check_threshold, checked_tags, tag_items

LEADING_COLUMNS = ("row", "story", "tags", "cut")


class TagJob(FileJob):
    WHAT = "tags"
    rows_at_once = 8  # a story can take seconds

    def __init__(
        self,
        table: Table,
        output: str | None,
        tags: Sequence[str],
        threshold: float = THRESHOLD,
        keep: Sequence[str] = (),
        on_error: str = "stop",
    ) -> None:
        check_threshold(threshold)
        self.tags, self.threshold = checked_tags(tags), threshold
        super().__init__(table, output, StoryReader(table.options), keep, on_error)
        taken = {*LEADING_COLUMNS, ERROR, *self.keep}
        self.tag_columns = {tag: f"tag: {tag}" if tag in taken else tag for tag in self.tags}

    def settings(self) -> list[Any]:
        return [VERSION, self.tags, self.threshold]

    def answer(self, pipeline: Tagger, rows: Batch, on_rows_done: Callable[[int], object]) -> list[Answer]:
        answers: list[Answer] = []
        for row in rows:
            found = pipeline.probabilities(row.fields["story"], self.tags)
            if isinstance(found, UserError):
                answers.append(found)
            else:
                tags = tag_items(self.tags, found.values, self.threshold)
                answers.append({"row": row.number, "tags": tags, "cut": found.was_cut})
            on_rows_done(1)
        return answers

    def forget_rows(self, pipeline: Tagger) -> None:
        pipeline.picker.forget_rows()

    def columns(self, pipeline: Any) -> list[str]:
        own = [name for name in LEADING_COLUMNS if name != "story" or name not in self.keep]
        return [*own, *self.tag_columns.values()]

    def for_table(self, row: InputRow, answer: Row) -> Row:
        """`tags` names those that apply, and each tag's column has its score, to sort by."""
        scores = {self.tag_columns[item["tag"]]: round(item["score"], 3) for item in answer["tags"]}
        return answer | row.fields | {"tags": "; ".join(applying(answer["tags"]))} | scores


def applying(items: list[Row]) -> list[str]:
    """The likeliest first."""
    return [item["tag"] for item in sorted(items, key=lambda item: -item["score"]) if item["applies"]]
