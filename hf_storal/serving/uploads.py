"""A file of stories from the page, and the file of results that goes back."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hf_storal.data.files.cells import Record
from hf_storal.data.files.columns import PLAIN_TEXT, column_key
from hf_storal.data.files.formats import records_or_errors
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.reading import story_reader
from hf_storal.data.files.row_reader import StoryReader
from hf_storal.errors import UserError
from hf_storal.evaluation.predicting import predict_file
from hf_storal.inference.file_job import Outcome
from hf_storal.models import ModelError
from hf_storal.models.pipeline_moral_choice import Scored
from hf_storal.serving import refusals
from hf_storal.serving.limits import MAX_FILE_BYTES, MAX_FILE_ROWS
from hf_storal.serving.refusals import Refusal, refusal_for
from hf_storal.serving.service import Service

RESULT_TYPES = {".csv": ".csv", ".tsv": ".tsv", ".json": ".jsonl", ".jsonl": ".jsonl", ".ndjson": ".jsonl"}
FLAG_ADVICE = re.compile(r", or name it with --\w+")  # the page has no flags


class TakingTurns:
    """The pipeline as `predict_file` calls it, a row at a time: nobody waits long, and each row's language counts."""

    def __init__(self, service: Service) -> None:
        self.pipe, self.take = service.pipe, service.turns.take
        self.thresholds = self.pipe.thresholds

    def score(self, stories: Sequence[str], candidates: Sequence[Any], source: str, *_: Any) -> Scored:
        rows = zip(stories, candidates, strict=True)
        scored = [self.take(self.pipe.score, [story], [texts], source) for story, texts in rows]
        return Scored([row.logits[0] for row in scored], [row.cut[0] for row in scored])

    def suggest(self, *args: Any) -> Any:
        return self.take(self.pipe.suggest, *args)


def answer_file(
    service: Service, path: Path, folder: Path, on_progress: Callable[[int, int], object]
) -> tuple[Path, Outcome]:
    """Writes the results in `folder`, beside the user's own columns. Bad rows are skipped, and named."""

    def advance(done: int, total: int) -> None:
        if total > MAX_FILE_ROWS:  # this is first called before any row is scored
            raise Refusal(refusals.FILE_TOO_LARGE)
        on_progress(done, total)

    def for_reader(message: object) -> str:
        return FLAG_ADVICE.sub("", str(message).replace(f"{path.parent}{os.sep}", ""))

    if path.stat().st_size > MAX_FILE_BYTES:
        raise Refusal(refusals.FILE_TOO_LARGE)
    output = folder / f"{path.stem[:60]}-results{RESULT_TYPES.get(path.suffix.lower(), '.xlsx')}"
    try:
        with service.turns.place():
            uses_bank = isinstance(story_reader(path, ReadOptions()), StoryReader)
            if uses_bank and not service.can_suggest:
                raise Refusal(refusals.CANNOT_SUGGEST)
            options: dict[str, Any] = {"keep": own_columns(path), "morals": service.morals if uses_bank else None}
            outcome = predict_file(TakingTurns(service), path, output, on_error="skip", on_progress=advance, **options)
    except Refusal:
        raise
    except ModelError as error:
        raise refusal_for(error) from None
    except UserError as error:
        raise Refusal(refusals.known_reason(str(error)) or refusals.BAD_FILE, for_reader(error)) from None
    outcome.errors = list(map(for_reader, outcome.errors))
    return output, outcome


def own_columns(path: Path) -> list[str]:
    """Those of the first row, less any whose name is in doubt."""
    first = next((found for found in records_or_errors(path, ReadOptions()) if isinstance(found, Record)), None)
    headers = [header for header in (first.headers if first else ()) if header != PLAIN_TEXT]
    counts = Counter(map(column_key, headers))
    return [header for header in headers if counts[column_key(header)] == 1]
