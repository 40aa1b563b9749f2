"""A long job's answers so far, in a hidden folder beside its output, so that a kill loses few."""

import contextlib
import json
import logging
import math
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hf_storal.errors import UserError
from hf_storal.store.replacing import PARTIAL_SUFFIX, naming_failures

logger = logging.getLogger(__name__)

SUFFIX = ".answers"
LOCK_FILE = "lock"
TOLERANCE = 1e-4  # far above what another number of threads changes


class Journal:
    """One line of trial answers, which shows that the model is still the same, and then a line for each batch.

    Each job has a file of its own, so a run with a mistyped flag costs an earlier one nothing.
    """

    def __init__(self, output: Path, job: str) -> None:
        target = Path(os.path.realpath(output))
        self.output, self.folder = output, target.with_name(f".{target.name}.resume")
        self.path = self.folder / f"{job}{SUFFIX}"
        self.batches = 0

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """For one run at a time. It is deleted if the block succeeds, or saved nothing."""
        lock = FileLock(self.folder / LOCK_FILE, timeout=0)
        with naming_failures(self.output):
            self.folder.mkdir(exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise UserError(f"{self.output}: another run is writing this file") from None
        try:
            self._delete(f".*{PARTIAL_SUFFIX}")
            yield
            self._delete(f"*{SUFFIX}")
        finally:
            lock.release()
            if not any(self.folder.glob(f"*{SUFFIX}")):
                with contextlib.suppress(OSError):
                    self._delete(LOCK_FILE)
                    self.folder.rmdir()

    def resume(self, trial: Any) -> None:
        """Count the whole batches, if they are of a model that gave this trial, and drop whatever follows them."""
        self.trial, lines, size = trial, 0, 0
        for line in self._lines():
            try:
                saved = json.loads(line)
            except ValueError:
                break
            if not line.endswith(b"\n") or not (lines or are_close(saved, trial)):
                break
            lines, size = lines + 1, size + len(line)
        self.batches = max(lines - 1, 0)
        if self.batches:
            os.truncate(self.path, size)
            return
        if not lines and any(self.folder.glob(f"*{SUFFIX}")):
            logger.warning("%s: starting afresh; the unfinished run had other rows, model or settings", self.output)
        self.path.unlink(missing_ok=True)

    def saved(self) -> Iterator[Any]:
        return map(json.loads, islice(self._lines(), 1, 1 + self.batches))

    def add(self, answers: Any) -> None:
        with naming_failures(self.output), self.path.open("ab") as file:
            values = [answers] if file.tell() else [self.trial, answers]
            file.write("".join(json.dumps(value) + "\n" for value in values).encode())

    def _lines(self) -> Iterator[bytes]:
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from file

    def _delete(self, pattern: str) -> None:
        for path in self.folder.glob(pattern):
            path.unlink()


def are_close(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(are_close(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(are_close, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, abs_tol=TOLERANCE)
    return bool(one == other)
