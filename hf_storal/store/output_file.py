"""A lone file of answers. It follows a folder's rules: one writer, whole or not at all, and never over an edit."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from hf_storal.errors import UserError
from hf_storal.store.digests import digest_values
from hf_storal.store.inventory import fingerprint
from hf_storal.store.output_folder import holding_lock, remove_if_empty
from hf_storal.store.records import reading_record, write_record
from hf_storal.store.replacing import PARTIAL_SUFFIX, naming_failures, replacing

STANDARD_STREAM = "-"
DESCRIPTORS = Path("/dev/fd")
MAX_LINKS = 40
MAX_NAME_BYTES = 200  # which leaves room for the hidden files' endings


def descriptor_named(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for. Opening it by name would forget the shell's `>>`."""
    for _ in range(MAX_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath(DESCRIPTORS):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


class OutputFile:
    """Beside `NAME` are `.NAME.hf-storal`, with its fingerprint, and during a job the folder `.NAME.resume`."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.descriptor = descriptor_named(self.path)
        self.is_stream = self.descriptor is not None or (self.path.exists() and not self.path.is_file())
        target = Path(os.path.realpath(path))
        name = target.name if len(os.fsencode(target.name)) <= MAX_NAME_BYTES else digest_values([target.name])
        self.record, self.work_folder = (target.parent / f".{name}.{end}" for end in ("hf-storal", "resume"))

    @classmethod
    def named(cls, path: str | Path | None) -> "OutputFile | None":
        """None stands for stdout."""
        return cls(path) if path and str(path) != STANDARD_STREAM else None

    def check(self, inputs: Iterable[str | Path] = ()) -> None:
        """Before the slow part: it can be written, and that would lose nothing."""
        path = self.path
        if path.is_dir() or not path.parent.is_dir():
            raise UserError("--output needs a file's name, in a folder that exists", file=str(path))
        if not path.is_file() or not path.stat().st_size:
            return
        if any(Path(name).exists() and path.samefile(name) for name in inputs):
            raise UserError(f"{path} is an input; choose another --output")
        if not self.is_stream and fingerprint(path) not in (written := self._written()):
            cause = "was changed after hf-storal wrote it" if written else "exists, and is not known to be hf-storal's"
            raise UserError(f"{path} {cause}; move it, or choose another --output")

    def _written(self) -> list[str]:
        with contextlib.suppress(UserError), reading_record(self.record) as fields:  # without it, nothing is replaced
            return list(fields["fingerprints"])
        return []

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """`writing` needs this."""
        if self.is_stream:
            yield
            return
        with contextlib.ExitStack() as stack:
            stack.callback(remove_if_empty, self.work_folder)
            stack.enter_context(holding_lock(self.work_folder / "lock", self.path))
            for left_by_a_kill in self.work_folder.glob(f".*{PARTIAL_SUFFIX}"):
                left_by_a_kill.unlink()
            yield

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        if self.is_stream:
            with naming_failures(self.path), self._open_stream() as stream:
                yield stream
            return
        with replacing(self.path, self.work_folder) as partial:
            with partial.open("wb") as file:
                yield file
            self.check()  # hours may have passed
            # The old one's too, in case of a kill before the new one takes its place.
            known = [fingerprint(path) for path in (partial, self.path) if path.exists()]
            write_record(self.record, {"fingerprints": known})

    def _open_stream(self) -> BinaryIO:
        return self.path.open("ab") if self.descriptor is None else os.fdopen(os.dup(self.descriptor), "wb")
