"""What servers have answered during a long job, on disk, so that a run after a kill or a failure asks only the rest."""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from hf_storal.errors import UserError
from hf_storal.inference.pickers.picker import RowError

KEPT_FILE = ".hf-storal-replies"


class Unanswered(RowError):
    """A row that a server gave no answer for. It is never kept, as the server may be put right before the next run."""


class Kept:
    """JSON values by key, in flat memory. Threads may share it. There is no file until it has a value."""

    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, threading.Lock()
        self.database: sqlite3.Connection | None = None

    def get(self, key: str) -> Any:
        found = self._run("SELECT value FROM replies WHERE key = ?", key) if self.path.exists() else None
        return json.loads(found[0]) if found else None

    def put(self, key: str, value: Any) -> None:
        self._run("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, json.dumps(value))

    def close(self) -> None:
        with self.lock:
            if self.database:
                self.database.close()

    def _run(self, statement: str, *values: str) -> Any:
        try:
            with self.lock:
                if not self.database:
                    self.database = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
                    self.database.execute("PRAGMA synchronous = OFF")  # which a kill still can't damage
                    self.database.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT)")
                return self.database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            cause = f"the server's replies can't be kept here ({error}); make room, or remove the file"
            raise UserError(cause, file=str(self.path)) from None


KEPT: ContextVar[Kept | None] = ContextVar("kept", default=None)


@contextlib.contextmanager
def keeping_replies(folder: Path | None) -> Iterator[None]:
    """In a folder that the caller has locked. The file goes if the block succeeds."""
    kept = Kept(folder / KEPT_FILE) if folder else None
    earlier = KEPT.set(kept)
    try:
        yield
    finally:
        KEPT.reset(earlier)
        if kept:
            kept.close()
    if kept:
        kept.path.unlink(missing_ok=True)
