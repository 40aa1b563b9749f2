"""One writer at a time. The system frees a lock when its process ends, even by a kill."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from hf_storal.errors import UserError
from hf_storal.store.replacing import naming_failures

logger = logging.getLogger(__name__)

QUIET_SECONDS = 5


@contextlib.contextmanager
def locked(path: Path, output: Path, patience: float = 0, stays: bool = False) -> Iterator[None]:
    """Hold the lock file of an output, after waiting up to `patience` seconds for it.

    Unless it `stays`, the file goes afterwards, and so do the folders that were made for it, if they are empty.
    """
    lock, made = FileLock(path), [folder for folder in path.parents if not folder.exists()]
    with naming_failures(output):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not _acquire(lock, output, patience):
            raise UserError("another run is writing here", file=str(output))
    with contextlib.ExitStack() as afterwards:
        for folder in () if stays else reversed(made):
            afterwards.callback(remove_if_empty, folder)
        afterwards.callback(lock.release)
        try:
            yield
        finally:
            if not stays:
                with contextlib.suppress(OSError):  # on Windows, releasing removes it
                    path.unlink()


def _acquire(lock: FileLock, output: Path, patience: float) -> bool:
    with contextlib.suppress(Timeout):
        return bool(lock.acquire(min(patience, QUIET_SECONDS)))
    if patience > QUIET_SECONDS:
        logger.info("%s: waiting for the run that is writing here", output)
        with contextlib.suppress(Timeout):
            return bool(lock.acquire(patience, poll_interval=1))
    return False


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
