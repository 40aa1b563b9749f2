"""A model's answer for every row of a file: in flat memory, past bad rows, across processes and after a kill."""

import contextlib
import heapq
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from accelerate.utils import gather_object

from hf_storal.data.files.row_reader import CheckedRows, InputRow, RowReader
from hf_storal.data.files.table import Table
from hf_storal.data.files.writers import OWN_PREFIX, check_size, checked_output, is_table, write_rows
from hf_storal.errors import UserError
from hf_storal.inference.pipeline import report_cut
from hf_storal.inference.server.kept import Unanswered, keeping_replies
from hf_storal.models import ModelError
from hf_storal.models.texts import is_chinese
from hf_storal.store.digests import digest_values
from hf_storal.store.journal import Journal

logger = logging.getLogger(__name__)

T = TypeVar("T")
Row = dict[str, Any]
Answer = Row | UserError
Stored = Row | str  # in a journal, where a refused row has only its cause
Batch = list[InputRow]

ON_ERROR = ("keep", "stop", "skip")
ERROR = "error"  # the key that says why a row has no answer
ERRORS_KEPT = 100


@dataclass
class Outcome:
    written: int = 0
    resumed: int = 0  # rows that an earlier run had answered
    skipped: int = 0
    faults: list[UserError] = field(default_factory=list)  # of the first skipped rows

    @property
    def errors(self) -> list[str]:
        return list(map(str, self.faults))


class FileJob:
    """Making one checks the file and the output, before any model is needed. `run` it once.

    A subclass supplies `answer`, `forget_rows` and `columns`.
    """

    WHAT = "results"  # tells apart the journals of different jobs
    # Batches are cut at the same rows however a job is run, since a score's last digits depend on its batch.
    rows_at_once = 64

    def __init__(
        self, table: Table, output: str | Path | None, reader: RowReader, keep: Sequence[str], on_error: str
    ) -> None:
        if on_error not in ON_ERROR:
            raise UserError(f"on_error is {', '.join(ON_ERROR[:-1])} or {ON_ERROR[-1]}, not {on_error!r}")
        self.path, self.output, self.on_error = table.name, checked_output(output, [table.name]), on_error
        self.outcome = Outcome()
        self.unread_rows: list[tuple[InputRow, Answer]] = []  # the bad ones, if they are to be kept
        asked = list(dict.fromkeys([keep] if isinstance(keep, str) else keep))
        self.rows = CheckedRows(table, reader, asked, self._on_unread_row)
        self.keep = list(self.rows.kept)
        self._require(len(self.rows))

    def answer(self, pipeline: Any, rows: Batch, on_rows_done: Callable[[int], object]) -> list[Answer]:
        """For each row, JSON values that include `cut`, or why it has none.

        `{ERROR: cause, "cut": ...}` is for a row that has none by no mistake of the user's, and never stops the job.
        """
        raise NotImplementedError

    def forget_rows(self, pipeline: Any) -> None:
        raise NotImplementedError

    def columns(self, pipeline: Any) -> list[str]:
        """The keys of `for_table`."""
        raise NotImplementedError

    def adopt(self, rows: Batch, answers: list[Stored]) -> list[Stored] | None:
        """A journal's answers that were stored with no digest, if they can be shown to be of these rows."""
        return None

    def for_table(self, row: InputRow, answer: Row) -> Row:
        return answer

    def output_columns(self, pipeline: Any) -> list[str]:
        own = [*self.columns(pipeline), *([ERROR] if self.on_error == "keep" else [])]
        return list(dict.fromkeys([*self.keep, *map(self._own_name, own)]))

    def output_row(self, row: InputRow, answer: Answer, as_table: bool) -> Row:
        if isinstance(answer, UserError):
            own = {"row": row.number, ERROR: answer.cause}
        else:
            own = self.for_table(row, answer) if as_table else answer
        return dict.fromkeys(self.keep) | row.kept | {self._own_name(key): value for key, value in own.items()}

    def write(self, rows: Iterable[Row], columns: list[str]) -> None:
        write_rows(self.output, rows, columns)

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
        columns = self.output_columns(pipeline)
        check_size(self.output, len(self.rows), len(columns))
        with contextlib.closing(self.rows), self._journal(model_id) as journal:
            rows = self._output_rows(journal)
            if self.rank == 0:
                self.write(rows, columns)
            else:
                for _ in rows:
                    pass
        if self.outcome.skipped:
            total = self.outcome.skipped + self.outcome.written
            logger.warning("%s: skipped %d of %d rows", self.path, self.outcome.skipped, total)
        return self.outcome

    def one_by_one(self, answer: Callable[[InputRow], Answer]) -> Iterator[tuple[InputRow, Answer]]:
        """In place of `run`, for a caller that shares the model and writes the output."""
        with contextlib.closing(self.rows):
            yield from self._with_unread((row, self._settled(row, answer(row))) for row in self.rows)

    def _with_unread(self, answered: Iterable[tuple[InputRow, Answer]]) -> Iterator[tuple[InputRow, Answer]]:
        return heapq.merge(self.unread_rows, answered, key=lambda pair: pair[0].number)

    def _settled(self, row: InputRow, answer: Answer) -> Answer:
        if isinstance(answer, UserError):
            self._on_bad_row(error := row.place.error(answer.cause, answer.code))
        elif ERROR in answer:
            self._skip(error := row.place.error(answer[ERROR], "nothing_written"))
        else:
            return answer
        return error

    def _on_unread_row(self, error: UserError, row: InputRow) -> None:
        self._on_bad_row(error)
        if self.on_error == "keep":
            self.unread_rows.append((row, error))

    def _on_bad_row(self, error: UserError) -> None:
        if self.on_error == "stop":
            raise error
        self._skip(error)

    def _skip(self, error: UserError) -> None:
        logger.warning("skipped %s", error)
        self.outcome.skipped += 1
        if len(self.outcome.faults) < ERRORS_KEPT:
            self.outcome.faults.append(error)

    def _require(self, good_rows: int) -> None:
        if not good_rows:
            first = self.outcome.faults[0]
            raise UserError(f"every row was skipped; the first: {first}", first.code)

    def _own_name(self, key: str) -> str:
        return self._own_name(OWN_PREFIX + key) if key in self.keep else key

    @contextlib.contextmanager
    def _journal(self, model_id: str | None) -> Iterator[Journal | None]:
        """The first process holds the output meanwhile, however small the job."""
        if not (self.output and self.rank == 0):
            yield None
            return
        with self.output.locked(), keeping_replies(None if self.output.is_stream else self.output.work_folder):
            if not (model_id and self.can_resume):
                yield None
                return
            job = [self.WHAT, self.rows.digest, model_id, self.settings(), self.rows_at_once, version("hf-storal")]
            journal = Journal(self.output, digest_values(job), self.adopt)
            journal.resume(self._trial(), in_batches(self.rows, self.rows_at_once))
            yield journal
            journal.delete()

    def _trial(self) -> list[Stored]:
        """The answer for the first row in each language. It tells what no name can, such as a change in our code."""
        firsts: dict[bool, InputRow] = {}
        for row in self.rows:
            firsts.setdefault(is_chinese(str(next(iter(row.fields.values())))[:200]), row)
        return as_stored([self._answers([row], lambda count: None)[0] for row in firsts.values()])

    def _output_rows(self, journal: Journal | None) -> Iterator[Row]:
        as_table, cut = is_table(self.output), 0
        batches = (
            [(row, self._settled(row, answer)) for row, answer in zip(batch, answers, strict=True)]
            for batch, answers in self._answered(journal)
        )
        for row, answer in self._with_unread(chain.from_iterable(batches)):
            if not isinstance(answer, UserError):
                self.outcome.written, cut = self.outcome.written + 1, cut + answer["cut"]
            if self.on_error == "keep" or not isinstance(answer, UserError):
                yield self.output_row(row, answer, as_table)
        self._require(self.outcome.written)
        if self.rank == 0:
            report_cut(self.path, cut, self.outcome.written)

    def _answered(self, journal: Journal | None) -> Iterator[tuple[Batch, list[Answer]]]:
        """Every batch in order: those that were saved, and then rounds in which each process takes one."""
        batches, total = in_batches(self.rows, self.rows_at_once), len(self.rows)
        saved = self._from_all(journal.batches if journal else 0)[0]
        done = self.outcome.resumed = min(saved * self.rows_at_once, total)
        if done and self.output:
            logger.info("%s: resuming after %d of %d rows", self.output.path, done, total)
        if journal:
            for batch, stored in journal.saved(batches):
                yield batch, [UserError(answer) if isinstance(answer, str) else answer for answer in stored]
        else:
            batches = islice(batches, saved, None)
        self.on_progress(done, total)

        def advance(rows: int) -> None:
            nonlocal done
            done += rows * self.world
            if done < end:  # the last of a turn count only once they are saved
                self.on_progress(done, total)

        for turn in in_batches(batches, self.world):
            end = done + sum(map(len, turn))
            own = self._answers(turn[self.rank], advance) if self.rank < len(turn) else []
            answered = list(zip(turn, self._from_all(own), strict=False))
            for batch, answers in answered:
                if self.on_error == "stop" and any(isinstance(answer, Unanswered) for answer in answers):
                    break  # the next run asks for that row again, and the others' replies are kept
                if journal:
                    journal.add(batch, as_stored(answers))
            done = end
            self.on_progress(done, total)
            yield from answered

    def _from_all(self, value: T) -> list[T]:
        return list(gather_object([value])) if self.world > 1 else [value]

    def _answers(self, rows: Batch, on_rows_done: Callable[[int], object]) -> list[Answer]:
        self.forget_rows(self.pipeline)  # another process, or a resumed run, has not seen the same rows
        try:
            return self.answer(self.pipeline, rows, on_rows_done)
        except OSError as error:  # of a model that loads late, and not of the output
            raise ModelError(str(error)) from error


def as_stored(answers: list[Answer]) -> list[Stored]:
    return [answer.cause if isinstance(answer, UserError) else answer for answer in answers]


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
