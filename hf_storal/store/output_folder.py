"""A folder that hf-storal writes in: a stage, a run's report, a data set, an export or a saved model."""

import contextlib
import itertools
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from hf_storal.errors import UserError
from hf_storal.store.inventory import (
    INVENTORY_FILE,
    UNKNOWN,
    Files,
    fingerprints,
    is_as_written,
    read_inventory,
    write_inventory,
)
from hf_storal.store.replacing import PARTIAL_SUFFIX, files_in, naming_failures

logger = logging.getLogger(__name__)

BOOKKEEPING_PREFIX = ".hf-storal"  # no inventory lists these files
SET_ASIDE_FOLDER = "set-aside"
# In the scratch folder, the old files that are to go. Once this is there, the new ones are whole.
OUTGOING_FILE = f"{BOOKKEEPING_PREFIX}-outgoing.json"

QUIET_SECONDS = 5


def is_bookkeeping(name: str) -> bool:
    """Or a record that a kill left half written."""
    return name.startswith(BOOKKEEPING_PREFIX) or (name.startswith(".") and name.endswith(PARTIAL_SUFFIX))


@dataclass(frozen=True)
class OutputFolder:
    """The old files stay until the new ones are whole. Only a file that is still as we wrote it is ever deleted.

    Attributes:
        path: The folder.
        marker: The file that says that the result is whole. It goes first and comes last.
        tenant: Tells apart the results that share a folder, as a stage and its report do.
        older: What a release that kept no inventory wrote in a folder.
    """

    path: Path
    marker: str = ""
    tenant: str = ""
    older: Callable[[Path], Files] = lambda folder: {}

    def _own(self, name: str) -> str:
        return name.replace(BOOKKEEPING_PREFIX, f"{BOOKKEEPING_PREFIX}-{self.tenant}") if self.tenant else name

    @property
    def _scratch(self) -> Path:
        return self.path / self._own(BOOKKEEPING_PREFIX + PARTIAL_SUFFIX)

    def written(self) -> Files:
        inventory = read_inventory(self.path / self._own(INVENTORY_FILE))
        return self.older(self.path) if inventory is None else inventory

    def adopt(self, names: Iterable[str]) -> None:
        """Count as ours some files that a library wrote in place."""
        write_inventory(self.path / self._own(INVENTORY_FILE), self.written() | fingerprints(self.path, names))

    def contents(self) -> list[str]:
        """The names at its top, less our bookkeeping."""
        self._refuse_file()
        return sorted(path.name for path in self.path.glob("*") if not is_bookkeeping(path.name))

    def _refuse_file(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"{self.path} is a file; name a folder for the output")

    def refuse_foreign(self, marker: str) -> None:
        """A folder is ours if it is new, is empty or has the marker."""
        if self.contents() and not (self.path / marker).exists():
            raise UserError(f"{self.path} exists and this command did not make it; choose another output_dir")

    def refuse_taken(self, names: Iterable[str]) -> None:
        """For quick work, which can be done again once the user has moved their file."""
        for path in (self.path / name for name in sorted(set(names) - self.written().keys())):
            if path.exists() or path.is_symlink():
                raise UserError("hf-storal did not write this file and won't replace it; move it first", file=str(path))

    @contextlib.contextmanager
    def locked(self, patience: float = 0, stays: bool = False) -> Iterator[None]:
        """`writing` and `clear` need this. A lock that `stays` is safer among machines."""
        self._refuse_file()
        with holding_lock(self.path / self._own(f"{BOOKKEEPING_PREFIX}.lock"), self.path, patience, stays):
            self._move_in()  # what a kill left halfway
            yield

    @contextlib.contextmanager
    def writing(self, keeps: Callable[[str], bool] = lambda name: False, spare: bool = False) -> Iterator[Path]:
        """A scratch folder, whose files take the place of the old ones if the block succeeds.

        Args:
            keeps: Whether an old file stays, if no new one has its name.
            spare: Set all the old files aside together, and delete none.
        """
        scratch = self._scratch
        try:
            with naming_failures(self.path):
                scratch.mkdir()
                yield scratch
                self._seal(keeps, spare)
        except UserError as error:
            if error.file and Path(error.file).is_relative_to(scratch):  # which the user never sees
                raise error.at(str(self.path / Path(error.file).relative_to(scratch)), error.row) from None
            raise
        finally:
            self._move_in()

    def clear(self) -> None:
        with self.writing():
            pass

    def _seal(self, keeps: Callable[[str], bool], spare: bool) -> None:
        scratch, old = self._scratch, self.written()
        new = fingerprints(scratch, itertools.filterfalse(is_bookkeeping, files_in(scratch)))
        kept = {name: written for name, written in old.items() if keeps(name) and name not in new}
        outgoing = {name: old.get(name, UNKNOWN) for name in [*old, *new] if name not in kept}
        for name in filter(lambda name: (self.path / name).is_file(), new):
            shutil.copymode(self.path / name, scratch / name)
            if is_as_written(self.path / name, new[name]):  # whoever wrote it, nothing is lost
                outgoing[name] = new[name]
        write_inventory(scratch / self._own(INVENTORY_FILE), kept | new)
        write_inventory(scratch / OUTGOING_FILE, dict.fromkeys(outgoing, UNKNOWN) if spare else outgoing)

    def _move_in(self) -> None:
        """Any step may be cut short, and the next holder of the lock goes on from there."""
        scratch = self._scratch
        if (outgoing := read_inventory(scratch / OUTGOING_FILE)) is not None:
            with naming_failures(self.path):
                self._clear_away(outgoing)
                write_inventory(scratch / OUTGOING_FILE, {})
                for name in sorted(set(files_in(scratch)) - {OUTGOING_FILE}, key=self.marker.__eq__):
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    (scratch / name).replace(self.path / name)
        shutil.rmtree(scratch, ignore_errors=True)

    def _clear_away(self, outgoing: Files) -> None:
        places = (self.path / SET_ASIDE_FOLDER / str(number) for number in itertools.count(1))
        aside, moved = next(place for place in places if not place.exists()), []
        for name in sorted(outgoing, key=self.marker.__ne__):
            path = self.path / name
            if is_as_written(path, outgoing[name]):
                path.unlink()
            elif path.exists() or path.is_symlink():
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                path.rename(aside / name)
                moved.append(name)
            if path.parent != self.path:
                remove_if_empty(path.parent)
        if moved:
            names = ", ".join(moved) if len(moved) < 5 else f"{moved[0]} and {len(moved) - 1} more files"
            logger.warning("%s: moved %s to %s, so as not to lose what may be yours", self.path, names, aside)


@contextlib.contextmanager
def holding_lock(path: Path, output: Path, patience: float = 0, stays: bool = False) -> Iterator[None]:
    """Hold the lock file of an output, after waiting up to `patience` seconds for it.

    Unless it `stays`, the file goes afterwards, and so do the folders that were made for it, if they are empty. The
    system frees the lock when its process ends, even by a kill.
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
