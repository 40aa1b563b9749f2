"""A model's answer for every row of a file: in flat memory, past bad rows, across processes and after a kill."""

import contextlib
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from accelerate.utils import gather_object

from hf_storal.data.files.checked_rows import CheckedRows, InputRow
from hf_storal.data.files.row_reader import RowReader
from hf_storal.data.files.writers import OWN_PREFIX, check_size, checked_output, is_table, write_rows
from hf_storal.errors import UserError
from hf_storal.inference.engine.memory import forget_rows
from hf_storal.models import ModelError
from hf_storal.models.processing_moral_choice import logger as processor_logger
from hf_storal.models.texts import is_chinese
from hf_storal.store.digests import digest_values
from hf_storal.store.journal import Journal

logger = logging.getLogger(__name__)

T = TypeVar("T")
Row = dict[str, Any]
Answer = Row | str  # the latter is why the model refused the row
Batch = list[InputRow]

ON_ERROR = ("stop", "skip")
ERRORS_KEPT = 100


@dataclass
class Outcome:
    written: int = 0
    resumed: int = 0  # rows that an earlier run had answered
    skipped: int = 0
    errors: list[str] = field(default_factory=list)  # of the first skipped rows


class FileJob:
    """Making one checks the file and the output, before any model is needed. `run` it once.

    A subclass supplies `answer` and `columns`.
    """

    WHAT = "results"  # tells apart the journals of different jobs
    # Batches are cut at the same rows however a job is run, since a score's last digits depend on its batch.
    rows_at_once = 64

    def __init__(
        self, path: str | Path, output: str | Path | None, reader: RowReader, keep: Sequence[str], on_error: str
    ) -> None:
        if on_error not in ON_ERROR:
            raise UserError(f"on_error is {' or '.join(ON_ERROR)}, not {on_error!r}")
        self.path, self.output, self.on_error = str(path), checked_output(output, [path]), on_error
        self.keep = list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
        self.outcome = Outcome()
        self.rows = CheckedRows(path, reader, self.keep, self._on_bad_row)
        self._require(len(self.rows))
        # How a pipeline begins an error that is about its rows, and not about the model.
        self._row_error = re.compile(rf"(?:(?:{re.escape(self.path)}|input)(?:, row \d+)?|row \d+): ")

    def answer(self, pipeline: Any, rows: Batch, on_rows_done: Callable[[int], object]) -> list[Row]:
        """JSON values for each row. An error that begins `input: `, or with the file's name, blames these rows."""
        raise NotImplementedError

    def columns(self, pipeline: Any) -> list[str]:
        """The keys of `for_table`."""
        raise NotImplementedError

    def adopt(self, rows: Batch, answers: list[Answer]) -> list[Answer] | None:
        """A journal's answers that were stored with no digest, if they can be shown to be of these rows."""
        return None

    def for_table(self, row: InputRow, answer: Row) -> Row:
        return answer

    def settings(self) -> list[Any]:
        """What the answers depend on, beside the rows and the model."""
        return []

    @property
    def can_resume(self) -> bool:
        return self.output is not None and not self.output.is_stream and len(self.rows) > self.rows_at_once

    def run(
        self,
        pipeline: Any,
        *,
        model_id: str | None = None,
        processes: Any = None,
        on_progress: Callable[[int, int], object] | None = None,
    ) -> Outcome:
        """The arguments are those of `predict_file`."""
        self.pipeline, self.on_progress = pipeline, on_progress or (lambda done, total: None)
        self.rank: int = processes.process_index if processes else 0
        self.world: int = processes.num_processes if processes else 1
        columns = [*self.keep, *map(self._own_name, self.columns(pipeline))]
        check_size(self.output, len(self.rows), len(columns))
        with contextlib.closing(self.rows), self._cuts_named_once(), self._journal(model_id) as journal:
            rows = self._output_rows(journal)
            if self.rank == 0:
                write_rows(self.output, rows, columns)
            else:
                for _ in rows:
                    pass
        if self.outcome.skipped:
            total = self.outcome.skipped + self.outcome.written
            logger.warning("%s: skipped %d of %d rows", self.path, self.outcome.skipped, total)
        return self.outcome

    def _on_bad_row(self, error: UserError) -> None:
        if self.on_error == "stop":
            raise error
        logger.warning("skipped %s", error)
        self.outcome.skipped += 1
        if len(self.outcome.errors) < ERRORS_KEPT:
            self.outcome.errors.append(str(error))

    def _require(self, good_rows: int) -> None:
        if not good_rows:
            raise UserError(f"every row was skipped; the first: {self.outcome.errors[0]}")

    def _own_name(self, key: str) -> str:
        return self._own_name(OWN_PREFIX + key) if key in self.keep else key

    @contextlib.contextmanager
    def _journal(self, model_id: str | None) -> Iterator[Journal | None]:
        """The first process holds the output meanwhile, however small the job."""
        if not (self.output and self.rank == 0):
            yield None
            return
        with self.output.locked():
            if not (model_id and self.can_resume):
                yield None
                return
            job = [self.WHAT, self.rows.digest, model_id, self.settings(), self.rows_at_once, version("hf-storal")]
            journal = Journal(self.output, digest_values(job), self.adopt)
            journal.resume(self._trial(), in_batches(self.rows, self.rows_at_once))
            yield journal
            journal.delete()

    def _trial(self) -> list[Answer]:
        """The answer for the first row in each language. It tells what no name can, such as a change in our code."""
        firsts: dict[bool, InputRow] = {}
        for row in self.rows:
            firsts.setdefault(is_chinese(str(next(iter(row.fields.values())))[:200]), row)
        return [self._answers([row], lambda count: None)[0] for row in firsts.values()]

    def _output_rows(self, journal: Journal | None) -> Iterator[Row]:
        as_table = is_table(self.output)
        for batch, answers in self._answered(journal):
            for row, answer in zip(batch, answers, strict=True):
                if isinstance(answer, str):
                    self._on_bad_row(UserError(f"{row.where}: {answer}"))
            for row, answer in zip(batch, answers, strict=True):
                if not isinstance(answer, str):
                    own = self.for_table(row, answer) if as_table else answer
                    yield row.kept | {self._own_name(key): value for key, value in own.items()}
                    self.outcome.written += 1
        self._require(self.outcome.written)

    def _answered(self, journal: Journal | None) -> Iterator[tuple[Batch, list[Answer]]]:
        """Every batch in order: those that were saved, and then rounds in which each process takes one."""
        batches, total = in_batches(self.rows, self.rows_at_once), len(self.rows)
        saved = self._from_all(journal.batches if journal else 0)[0]
        done = self.outcome.resumed = min(saved * self.rows_at_once, total)
        if done and self.output:
            logger.info("%s: resuming after %d of %d rows", self.output.path, done, total)
        if journal:
            yield from journal.saved(batches)
        else:
            batches = islice(batches, saved, None)
        self.on_progress(done, total)

        def advance(rows: int) -> None:
            nonlocal done
            done = min(done + rows * self.world, end)
            self.on_progress(done, total)

        for turn in in_batches(batches, self.world):
            end = done + sum(map(len, turn))
            own = self._answers(turn[self.rank], advance) if self.rank < len(turn) else []
            answered = list(zip(turn, self._from_all(own), strict=False))
            if journal:
                for batch, answers in answered:
                    journal.add(batch, answers)
            advance(total)
            yield from answered

    def _from_all(self, value: T) -> list[T]:
        return list(gather_object([value])) if self.world > 1 else [value]

    def _answers(self, rows: Batch, on_rows_done: Callable[[int], object]) -> list[Answer]:
        """A batch that is refused is halved until the bad rows stand alone."""
        forget_rows(self.pipeline)  # another process, or a resumed run, has not seen the same rows
        try:
            return list(self.answer(self.pipeline, rows, on_rows_done))
        except OSError as error:  # of a model that loads late, and not of the output
            raise ModelError(str(error)) from error
        except (ModelError, UserError) as error:
            if not (place := self._row_error.match(str(error))):
                raise
            if len(rows) == 1:
                return [str(error)[place.end() :]]
        halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        return list(chain.from_iterable(self._answers(half, on_rows_done) for half in halves))

    @contextlib.contextmanager
    def _cuts_named_once(self) -> Iterator[None]:
        """The processor would warn of long stories in every batch."""
        named: set[str] = set()

        def is_new(record: logging.LogRecord) -> bool:
            _, is_cut, limit = record.getMessage().partition(" rows were cut ")
            if not is_cut or len(self.rows) <= self.rows_at_once:
                return True
            record.msg, record.args = "%s: some rows were cut %s", (self.path, limit)
            was_named = limit in named
            named.add(limit)
            return not was_named

        processor_logger.addFilter(is_new)
        try:
            yield
        finally:
            processor_logger.removeFilter(is_new)


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
