"""A long job's answers so far, in a hidden folder beside its output, so that a kill loses few."""

import json
import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from hf_storal.store.digests import digest_values
from hf_storal.store.output_file import OutputFile
from hf_storal.store.replacing import naming_failures

logger = logging.getLogger(__name__)

SUFFIX = ".answers"
TOLERANCE = 1e-4  # far above what another number of threads changes


class Journal:
    """One line of trial answers, which shows that the model is still the same, and then a line for each batch.

    A line has a digest of its answers with their rows, so it serves no others. Each job has a file of its own, so a run
    with a mistyped flag costs an earlier one nothing. The output must be locked.

    `adopt` gets the rows and answers of a line that was stored with no digest. It gives today's answers, or None.
    """

    def __init__(self, output: OutputFile, job: str, adopt: Callable[[Any, list[Any]], Any]) -> None:
        self.output, self.folder, self.adopt = output.path, output.work_folder, adopt
        self.path = self.folder / f"{job}{SUFFIX}"
        self.batches = 0

    def resume(self, trial: Any, batches: Iterable[Any]) -> None:
        """Count the lines that answer these batches, from a model that gave this trial, and drop whatever follows."""
        self.trial, lines = trial, self._lines()
        first = next(lines, b"")
        is_same_model, size = are_close(_parsed(first), trial), len(first)
        for line, rows in zip(lines, batches if is_same_model else (), strict=False):
            if self._answers(line, rows) is None:
                logger.warning("%s: scoring again from a saved batch that does not fit its rows", self.output)
                break
            self.batches, size = self.batches + 1, size + len(line)
        if self.batches:
            os.truncate(self.path, size)
            return
        if not is_same_model and any(self.folder.glob(f"*{SUFFIX}")):
            logger.warning("%s: starting afresh; the unfinished run had other rows, model or settings", self.output)
        self.path.unlink(missing_ok=True)

    def saved(self, batches: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        """The first of the batches, each with its answers."""
        for line, rows in zip(islice(self._lines(), 1, 1 + self.batches), batches, strict=False):
            yield rows, self._answers(line, rows)

    def add(self, rows: Any, answers: Any) -> None:
        line = {"digest": _digest(rows, answers), "answers": answers}
        with naming_failures(self.output), self.path.open("ab") as file:
            values = [line] if file.tell() else [self.trial, line]
            file.write("".join(json.dumps(value) + "\n" for value in values).encode())

    def delete(self) -> None:
        """Those of other jobs too, now that the output is whole."""
        for path in self.folder.glob(f"*{SUFFIX}"):
            path.unlink()

    def _answers(self, line: bytes, rows: Any) -> Any:
        saved = _parsed(line)
        if isinstance(saved, list):
            return self.adopt(rows, saved)
        is_theirs = isinstance(saved, dict) and saved.get("digest") == _digest(rows, saved.get("answers"))
        return saved["answers"] if is_theirs else None

    def _lines(self) -> Iterator[bytes]:
        """Less a last one that a kill cut short."""
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from (line for line in file if line.endswith(b"\n"))


def _digest(rows: Any, answers: Any) -> str:
    return digest_values([[(row.number, row.fields) for row in rows], answers])


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def are_close(one: Any, other: Any) -> bool:
    """`other` may have more keys."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() <= other.keys() and all(are_close(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(are_close, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, abs_tol=TOLERANCE)
    return bool(one == other)
