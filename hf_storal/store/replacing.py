"""Every output is written beside its place and then renamed, so that a failed write loses nothing."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from hf_storal.errors import UserError

PARTIAL_SUFFIX = ".partial"
# safetensors, tokenizers, torch and lxml report a failed write with no errno, in errors that have other causes too.
LIBRARY_FAILURE = re.compile(r"\(os error \d+\)|inline_container\.cc|^IO_[A-Z]+$")


@contextlib.contextmanager
def naming_failures(path: str | Path) -> Iterator[None]:
    """A full disk, or any other refusal to write, as one line that names the file."""
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, which is no failure
        raise
    except OSError as error:
        raise UserError(f"could not be written ({error.strerror or error})", file=str(path)) from None
    except Exception as error:
        if isinstance(error, UserError) or not LIBRARY_FAILURE.search(str(error)):
            raise
        raise UserError(f"could not be written; is the disk full? ({error})", file=str(path)) from None


@contextlib.contextmanager
def replacing(path: str | Path, scratch: Path | None = None) -> Iterator[Path]:
    """A file to write, beside `path` or in `scratch`, which takes the place of `path` only if the block succeeds."""
    with naming_failures(path):
        target = Path(os.path.realpath(path))  # a link stays a link
        partial = (scratch or target.parent) / f".{target.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
        try:
            yield partial
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode("utf-8"))
