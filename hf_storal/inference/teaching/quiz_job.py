"""A quiz of every story in a file."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from hf_storal.data.files.columns import NAMES, TITLES, column_key, find_column, is_answer
from hf_storal.data.files.row_reader import InputRow
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.inference.file_job import ERROR, Answer, Batch, FileJob, Row
from hf_storal.inference.teaching.quiz_formats import FORMATS
from hf_storal.inference.teaching.quiz_rows import LETTERS, OWN_MARK, QuizReader
from hf_storal.inference.teaching.quizzer import OPTIONS, VERSION, Order, Pools, Quizzer, pools_of
from hf_storal.inference.writer.choosing import NothingWritten

SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", *FORMATS)
MORALS_POOLED = 1_000
AFTER_OPTIONS = ("answer", "moral_source", "kinds", "warning", "cut")
CATEGORIES = set(NAMES["class"]) - set(NAMES["label"])  # beside options, these are no answer
OWN_KEYS = {column_key(name) for name in ("story", "question", "row", ERROR, *AFTER_OPTIONS)}


class QuizJob(FileJob):
    """A row that has its options is copied, and needs no model."""

    WHAT = "quiz"
    rows_at_once = 8  # a story can take seconds

    def __init__(
        self, table: Table, output: str | None, seed: int = 0, keep: Sequence[str] = (), on_error: str = "stop"
    ) -> None:
        if output and Path(output).suffix.lower() not in ("", *SUFFIXES):
            raise UserError(f"cannot write this type of file; end --output with {', '.join(SUFFIXES)}", file=output)
        first = table.top[:1]
        # Our own quiz comes back with all its columns, where they were.
        self.headers = [header for record in first if OWN_MARK in record.cells for header in record.headers]
        titles = [header for record in first for header in record.headers if column_key(header) in TITLES]
        stories = [find_column("story", record.cells, table.options) for record in first]
        wanted = (name for name in (*self.headers, *keep, *titles[:1]) if column_key(name) not in stories)
        kept = [name for name in wanted if not is_of_the_item(column_key(name))]
        # An item that can't be read comes back as it was typed, to be mended.
        self.typed = [name for name in self.headers if name not in (*kept, ERROR)] if on_error == "keep" else []
        super().__init__(table, output, QuizReader(table.options), [*kept, *self.typed], on_error)
        self.keep = [name for name in self.keep if name not in self.typed]
        self.seed, self.needs_model = seed, "moral" in self.rows.fields
        # Now, as the rows can be read only one pass at a time.
        self.most_options = max(len(row.fields.get("candidates", range(OPTIONS))) for row in self.rows)
        self.pools: Pools = pools_of(list(islice(filter(all, map(story_and_moral, self.rows)), MORALS_POOLED)))

    def settings(self) -> list[Any]:
        return [VERSION, self.seed]

    def answer(self, pipeline: Quizzer, rows: Batch, on_rows_done: Callable[[int], object]) -> list[Answer]:
        orders = {
            row.number: Order(row.fields["story"], row.fields["moral"], row.number - 1, self.rows.digest, self.seed)
            for row in rows
            if "moral" in row.fields
        }
        made = dict(zip(orders, pipeline.make(list(orders.values()), self.pools) if orders else [], strict=True))
        on_rows_done(len(rows))
        found = [made.get(row.number, row.fields) for row in rows]
        return [{ERROR: each.cause, "cut": False} if isinstance(each, NothingWritten) else each for each in found]

    def forget_rows(self, pipeline: Quizzer) -> None:
        if self.needs_model:
            pipeline.tagger.picker.forget_rows()

    def columns(self, pipeline: Any) -> list[str]:
        asked = ["question"] if "question" in self.rows.fields else []
        return ["story", *asked, *map(option_column, range(self.most_options)), *AFTER_OPTIONS]

    def output_columns(self, pipeline: Any) -> list[str]:
        columns = super().output_columns(pipeline)
        return list(dict.fromkeys([*(name for name in self.headers if name in columns), *columns]))

    def for_table(self, row: InputRow, answer: Row) -> Row:
        return as_cells(answer)

    def output_row(self, row: InputRow, answer: Answer, as_table: bool) -> Row:
        """A row with no item keeps its story, so that the next run can try it again."""
        story = {"story": row.fields["story"]} if row.fields else {}
        typed = {name: row.kept[name] for name in self.typed if name in row.kept}
        row = row._replace(kept={name: cell for name, cell in row.kept.items() if name not in typed})
        return super().output_row(row, answer, as_table) | (story or typed)

    def write(self, rows: Iterable[Row], columns: list[str]) -> None:
        if self.output and (write_items := FORMATS.get(self.output.path.suffix.lower())):
            with self.output.writing() as file:
                write_items(file, (row for row in rows if ERROR not in row))
        else:
            super().write(rows, columns)


def is_of_the_item(key: str) -> bool:
    """A copy of such a column would be read in place of ours."""
    return key in OWN_KEYS or (is_answer(key) and key not in (*NAMES["moral"], *CATEGORIES))


def story_and_moral(row: InputRow) -> tuple[str, str]:
    fields = row.fields
    is_item = "candidates" in fields and "question" not in fields
    return fields["story"], fields["candidates"][fields["label"]] if is_item else fields.get("moral", "")


def as_cells(item: Row) -> Row:
    asked = {name: item[name] for name in ("story", "question") if name in item}
    options = {option_column(at): text for at, text in enumerate(item["candidates"])}
    rest = item | {"answer": LETTERS[item["label"]], "kinds": ", ".join(item["kinds"])}
    return asked | options | {name: rest[name] for name in AFTER_OPTIONS}


def option_column(at: int) -> str:
    return f"option_{LETTERS[at].lower()}"
