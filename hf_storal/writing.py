"""Every output is written beside its place and then renamed, so that a failed write loses nothing."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from hf_storal.errors import UserError

PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def naming_failures(path: str | Path) -> Iterator[None]:
    """A full disk, or any other refusal to write, as one line that names the file."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: could not be written ({error.strerror or error})") from None


@contextlib.contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only if the block succeeds."""
    with naming_failures(path):
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device, such as /dev/stdout
            yield Path(path)
            return
        target = Path(os.path.realpath(path))  # a link stays a link
        partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
        try:
            yield partial
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode("utf-8"))
