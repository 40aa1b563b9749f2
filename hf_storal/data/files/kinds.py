"""The kinds of row. Each knows its columns when it sees them, and reads a table as rows of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import ClassVar

from datasets import Dataset, Features, Value
from datasets.exceptions import DatasetGenerationError

from hf_storal.data.files.choice_layout import is_choice
from hf_storal.data.files.choices import choice_rows
from hf_storal.data.files.classification import classification_rows
from hf_storal.data.files.columns import find_column, is_answer
from hf_storal.data.files.formats import digest_of
from hf_storal.data.files.generation_pairs import generation_pairs
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Record, carried
from hf_storal.data.files.story import read_moral, read_story, read_text
from hf_storal.data.files.table import Table
from hf_storal.data.tasks.cpt_and_pref import right_answers
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_values

_READER_REVISION = 3  # raise it when a file gives other texts than before, or the cache would keep the old ones


@dataclass(frozen=True)
class Rows:
    dataset: Dataset
    dropped: dict[str, int] = field(default_factory=dict)  # rows left out, by reason

    def without_unlabelled(self) -> "Rows":
        """Those with no label are left out and counted, unless no row has one."""
        labels = self.dataset["label"][:] if "label" in self.dataset.column_names else []
        if None not in labels:
            return self
        kept = [index for index, label in enumerate(labels) if label is not None]
        return Rows(self.dataset.select(kept), {"unlabelled": len(labels) - len(kept)})


@dataclass(frozen=True)
class Asked:
    """What a caller wants of the rows. A kind passes over what does not concern it."""

    labelled: bool = False  # a choice row with no label is an error
    classes: Sequence[str] | None = None  # the training rows', so that every split numbers them alike
    own_columns: bool = False  # each row carries the user's other cells, as JSON in the column `own`


ANY = Asked()


class RowKind:
    name: ClassVar[str]
    has_stories: ClassVar[bool] = False

    def fits(self, first: Record, options: ReadOptions) -> bool:
        """Whether a table with this first row holds such rows, given that no earlier kind fits."""
        return True

    def read(self, table: Table, asked: Asked = ANY) -> Rows:
        raise NotImplementedError


class Choice(RowKind):
    name, has_stories = "choice", True

    def fits(self, first: Record, options: ReadOptions) -> bool:
        return bool(options.candidate_columns or not options.moral_column) and is_choice(first, options)

    def read(self, table: Table, asked: Asked = ANY) -> Rows:
        return Rows(choice_rows(table, asked.labelled, asked.own_columns))


class Pair(RowKind):
    name, has_stories = "pair", True

    def fits(self, first: Record, options: ReadOptions) -> bool:
        return bool(options.moral_column or (find_column("moral", first.cells, options) and not options.label_column))

    def read(self, table: Table, asked: Asked = ANY) -> Rows:
        def pair(record: Record) -> dict[str, str]:
            moral = record.column("moral", table.options)
            row = {"story": read_story(record, table.options), "moral": read_moral(record, moral)}
            return row | carried(record, asked.own_columns)

        return Rows(Dataset.from_list(list(map(pair, table.naming_unread(table.records())))))


class Classification(RowKind):
    name = "classification"

    def fits(self, first: Record, options: ReadOptions) -> bool:
        return bool(options.label_column or find_column("class", first.cells, options))

    def read(self, table: Table, asked: Asked = ANY) -> Rows:
        return Rows(*classification_rows(table, asked.classes))


class Text(RowKind):
    """Memory-mapped from the `datasets` cache, so that a corpus need not fit in memory."""

    name = "text"

    def read(self, table: Table, asked: Asked = ANY) -> Rows:
        options = table.options
        if not table.file:
            return self._loaded(table)
        for record in table.naming_unread(table.top, is_answer):  # out here, since a cached corpus is not read again
            read_text(record, options)

        def texts() -> Iterator[dict[str, str]]:
            return ({"text": read_text(record, options)} for record in table.records())

        key = digest_values([digest_of(table.file), options.read_options(), version("hf-storal"), _READER_REVISION])
        try:
            return Rows(Dataset.from_generator(texts, Features(text=Value("string")), fingerprint=key))
        except DatasetGenerationError as error:
            if isinstance(error.__cause__, UserError | OSError):
                raise error.__cause__ from None
            raise

    def _loaded(self, table: Table) -> Rows:
        column = table.options.text_column or table.options.story_column or "text"
        if table.features.get(column) not in (Value("string"), Value("large_string")):
            records = table.naming_unread(table.records(), is_answer)
            return Rows(Dataset.from_dict({"text": [read_text(record, table.options) for record in records]}))
        # A corpus stays on disk. Those on the Hub often keep their blank lines as rows.
        texts = table.loaded.select_columns(column).rename_columns({column: "text"} if column != "text" else {})
        filled = texts.filter(lambda batch: [bool(text and text.strip()) for text in batch["text"]], batched=True)
        if not len(filled):
            raise UserError(f"{table.name}: every {column!r} is empty")
        return Rows(filled, {"empty": len(texts) - len(filled)})


@dataclass(frozen=True)
class Generation(RowKind):
    """Pairs from any layout, with as much of MO2ST's input as it gives. No columns mean this kind; a task does."""

    name, has_stories = "generation", True
    task: str  # it settles what a `source` and a `target` are, where their text does not show it

    def read(self, table: Table, asked: Asked = ANY) -> Rows:
        if kind_of(table) is CHOICE:
            return Rows(right_answers(choice_rows(table, True, asked.own_columns)))
        return Rows(generation_pairs(table, self.task, asked.own_columns))


CHOICE, PAIR, CLASSIFICATION, TEXT = ROW_KINDS = Choice(), Pair(), Classification(), Text()


def kind_of(table: Table) -> RowKind:
    first = table.first
    return next(kind for kind in ROW_KINDS if kind.fits(first, table.options))
