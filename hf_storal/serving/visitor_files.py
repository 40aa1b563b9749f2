"""Where uploads and their results are kept: for the server's user alone, and for no longer than it runs."""

import contextlib
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from hf_storal.serving.limits import MAX_KEPT_BYTES, MAX_KEPT_FILES, MAX_KEPT_SECONDS

PREFIX = "hf-storal-app-"
LOCK = "server.lock"
MARK = "made-by-hf-storal-app"


class VisitorFiles:
    def __init__(self, folder: Path) -> None:
        self.served = folder / "served"  # Gradio gives these to whoever knows the path
        self.scratch = folder / "scratch"
        self._lock = threading.Lock()
        self.served.mkdir(0o700)
        self.scratch.mkdir(0o700)

    def keep(self, name: str, content: BinaryIO) -> Path:
        """At a path that can't be guessed. Gradio's own follow from the content, so visitors would share them."""
        path = self.served / secrets.token_hex(16) / name
        with self._lock:
            path.parent.mkdir(0o700)
            path.touch(0o600)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
        self.remove_old()
        return path

    def remove(self, key: str) -> None:
        """`key` is the name of a kept file's folder, which only its visitor knows."""
        with self._lock, contextlib.suppress(OSError):
            for entry in self.served.iterdir():
                if entry.name == key:
                    _remove(entry)

    def remove_old(self) -> None:
        expiry = time.time() - MAX_KEPT_SECONDS
        with self._lock, contextlib.suppress(OSError):  # a file in use may vanish, or be locked; the next call goes on
            newest_first = sorted(self.served.iterdir(), key=lambda entry: -entry.stat().st_mtime)
            total = 0
            for count, entry in enumerate(newest_first, 1):
                total += sum(file.stat().st_size for file in entry.rglob("*") if file.is_file())
                if count > MAX_KEPT_FILES or total > MAX_KEPT_BYTES or entry.stat().st_mtime < expiry:
                    _remove(entry)
            for entry in self.scratch.iterdir():
                if entry.is_file() and entry.stat().st_mtime < expiry:  # such as a workbook that was given up
                    entry.unlink()


@contextlib.contextmanager
def visitor_files() -> Iterator[VisitorFiles]:
    """A new private folder. Within it, Gradio's files and the process's temporary ones go there too."""
    parent = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir()).resolve()
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(parent)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory("", PREFIX, parent, ignore_cleanup_errors=True)))
        stack.enter_context(FileLock(folder / LOCK))
        (folder / MARK).touch()  # only once locked, or a server that starts now would take it for abandoned
        files = VisitorFiles(folder)
        stack.enter_context(environment(GRADIO_TEMP_DIR=str(files.served)))
        stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
        tempfile.tempdir = str(files.scratch)  # openpyxl writes a workbook's rows there first
        yield files


@contextlib.contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _remove_abandoned(parent: Path) -> None:
    """The folders of this user's servers that were killed. A live one holds its lock."""
    for folder in parent.glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):  # filelock's Timeout is one
            is_own = os.name == "nt" or folder.lstat().st_uid == os.getuid()
            if is_own and not folder.is_symlink() and (folder / MARK).is_file():
                with FileLock(folder / LOCK, timeout=0):
                    pass  # Windows can't delete a lock that is held
                shutil.rmtree(folder)


def _remove(entry: Path) -> None:
    if entry.is_dir():
        shutil.rmtree(entry)
    else:
        entry.unlink()
