"""A file of stories from the page, and the file of results that goes back."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from hf_storal.data.files.columns import PLAIN_TEXT, column_key
from hf_storal.data.files.reading import story_reader
from hf_storal.data.files.row_reader import StoryReader
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.evaluation.predicting import PredictionJob
from hf_storal.inference.file_job import Outcome
from hf_storal.inference.pickers.picker import BankScorer, Picker, Question, Result
from hf_storal.inference.pipeline import ChoicePipeline
from hf_storal.models import ModelError
from hf_storal.serving import refusals
from hf_storal.serving.limits import MAX_FILE_BYTES, MAX_FILE_ROWS
from hf_storal.serving.refusals import Refusal, refusal_for
from hf_storal.serving.service import Service

RESULT_TYPES = {".csv": ".csv", ".tsv": ".tsv", ".json": ".jsonl", ".jsonl": ".jsonl", ".ndjson": ".jsonl"}
FLAG_ADVICE = re.compile(r", or (name (it|them) with|pass) --.*")  # the page has no flags


class TakingTurns(Picker):
    """The service's picker, a row at a time, so that nobody waits long."""

    def __init__(self, service: Service) -> None:
        self.pipe, self.take, self.is_calibrated = service.pipe, service.turns.take, service.pipe.picker.is_calibrated

    def score(self, questions: Sequence[Question]) -> list[Result]:
        return [self.take(self.pipe.picker.score, [question])[0] for question in questions]

    def for_bank(self, morals: list[str]) -> BankScorer:
        return lambda story: self.take(lambda: self.pipe.bank_scorer(morals)(story))


def answer_file(
    service: Service, path: Path, folder: Path, on_progress: Callable[[int, int], object]
) -> tuple[Path, Outcome]:
    """Writes the results in `folder`, beside the user's own columns. Bad rows are skipped, and named."""

    def advance(done: int, total: int) -> None:
        if total > MAX_FILE_ROWS:  # this is first called before any row is scored
            raise Refusal(refusals.FILE_TOO_LARGE)
        on_progress(done, total)

    def for_reader(error: UserError) -> UserError:
        """Without the server's own folder, wherever it stands, and without advice that only a command can follow."""
        cause, file = (text.replace(f"{path.parent}{os.sep}", "") for text in (error.cause, error.file or ""))
        return UserError(FLAG_ADVICE.sub("", cause), error.code, file, error.row)

    if path.stat().st_size > MAX_FILE_BYTES:
        raise Refusal(refusals.FILE_TOO_LARGE)
    output = folder / f"{path.stem[:60]}-results{RESULT_TYPES.get(path.suffix.lower(), '.xlsx')}"
    try:
        with service.turns.place():
            table = Table.open(path)
            uses_bank = isinstance(story_reader(table), StoryReader)
            if uses_bank and not service.can_suggest:
                raise Refusal(refusals.CANNOT_SUGGEST)
            morals = service.morals if uses_bank else None
            job = PredictionJob(table, output, keep=own_columns(table), morals=morals, on_error="skip")
            outcome = job.run(ChoicePipeline(TakingTurns(service)), on_progress=advance)
    except Refusal:
        raise
    except ModelError as error:
        raise refusal_for(error) from None
    except UserError as error:
        reason = refusals.IN_OTHER_WORDS.get(error.code or "", refusals.BAD_FILE)
        raise Refusal(reason, str(for_reader(error))) from None
    outcome.faults = list(map(for_reader, outcome.faults))
    return output, outcome


def own_columns(table: Table) -> list[str]:
    """Those of the first row, less any whose name is in doubt."""
    headers = [header for first in table.top[:1] for header in first.headers if header != PLAIN_TEXT]
    counts = Counter(map(column_key, headers))
    return [header for header in headers if counts[column_key(header)] == 1]
