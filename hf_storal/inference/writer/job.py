"""A written moral, or story, for every row of a file."""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from hf_storal.data.bundled import bundled_morals
from hf_storal.data.files.generation_pairs import SourceReader
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_reader import InputRow
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.inference.file_job import Answer, Batch, FileJob, Row
from hf_storal.inference.open import load_pipeline
from hf_storal.inference.pickers.picker import RowError
from hf_storal.inference.writer.choosing import NothingWritten
from hf_storal.inference.writer.facade import Writer, check_drawing
from hf_storal.inference.writer.generator import CannotWrite
from hf_storal.inference.writer.tasks import MAX_DRAFTS, TASKS, Written
from hf_storal.models import ModelError
from hf_storal.models.ranking import saying_cut
from hf_storal.models.rows import check_story
from hf_storal.models.texts import language_of

logger = logging.getLogger(__name__)


class WritingJob(FileJob):
    """`drawing` holds the options of a call to the pipeline. A story that it can't write for gets a bank's moral."""

    WHAT = "written rows"
    rows_at_once = 8  # a story can take seconds

    def __init__(
        self,
        path: str | Path,
        output: str | Path | None,
        task: str,
        drawing: dict[str, Any],
        options: ReadOptions,
        keep: Sequence[str] = (),
        on_error: str = "stop",
    ) -> None:
        check_drawing(drawing)
        self.task, self.drawing, self.listed = TASKS[task], drawing, min(drawing.get("top_k") or 0, MAX_DRAFTS)
        self.has_warned = False
        table = Table.open(path, options if self.task.writes == "moral" else options.splitting("line"))
        super().__init__(table, output, SourceReader(task, options), keep, on_error)

    def answer(self, pipeline: Writer, rows: Batch, on_rows_done: Callable[[int], object]) -> list[Answer]:
        sources = {row.number: row.fields["source"] for row in rows}
        others = {number: found for number, text in sources.items() if (found := self._unwritten(pipeline, text))}
        own = {number: text for number, text in sources.items() if number not in others}
        drafts = pipeline.write(list(own.values()), on_rows_done=on_rows_done, **self.drawing)
        written = others | dict(zip(own, drafts, strict=True))
        return [self._answer(number, written[number], number in others) for number in sources]

    def forget_rows(self, pipeline: Writer) -> None:
        if pipeline.ranker.cache_info().currsize:
            pipeline.ranker().forget_rows()

    def _answer(self, number: int, found: Written | UserError, is_from_bank: bool) -> Answer:
        if isinstance(found, NothingWritten):
            best, was_cut, written = {self.task.writes: "", "warning": found.cause}, found.was_cut, []
        elif isinstance(found, UserError):
            return found
        else:
            best, was_cut, written = found[0], found[0].pop("cut"), found
        drafts = {"drafts": written} if self.listed else {}
        return {"row": number, **best, "cut": was_cut, **drafts, "from_bank": is_from_bank}

    @cached_property
    def _picker(self) -> Any:
        return load_pipeline()

    def _unwritten(self, pipeline: Writer, source: str) -> Written | UserError | None:
        """A bank's morals or an error, if the model can't write for it."""
        try:
            check_story(source, 1)
            pipeline.generator.check_language(source)
        except CannotWrite as error:
            return self._from_bank(source, error) if self.task.writes == "moral" else RowError.of(error)
        except ModelError as error:
            return RowError.of(error)
        return None

    def _from_bank(self, source: str, reason: CannotWrite) -> Written | UserError:
        try:
            best = self._picker.suggest(source, bundled_morals(language_of(source)), self.listed or 1)
        except RowError as error:
            return error
        if not self.has_warned:
            logger.warning("%s. Such rows get a moral from the bundled bank, and say from_bank", reason)
        self.has_warned = True
        return saying_cut([{"moral": item["candidate"], "score": item["score"]} for item in best], best[0]["cut"])

    def columns(self, pipeline: Any) -> list[str]:
        """A draft's score is only its share among the drafts, which in a table would look like confidence."""
        drafts = [f"draft_{place}" for place in range(1, self.listed + 1)]
        return ["row", "source", self.task.writes, "warning", "cut", "from_bank", *drafts]

    def for_table(self, row: InputRow, answer: Row) -> Row:
        drafts = enumerate(answer.get("drafts", ()), 1)
        return answer | row.fields | {f"draft_{place}": draft[self.task.writes] for place, draft in drafts}
