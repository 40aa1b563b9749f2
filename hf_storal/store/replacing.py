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
SCRATCH_FOLDER = f".hf-storal{PARTIAL_SUFFIX}"
# safetensors, tokenizers and torch report a failed write with errors of their own.
LIBRARY_FAILURE = re.compile(r"\(os error \d+\)|inline_container\.cc")


@contextlib.contextmanager
def naming_failures(path: str | Path) -> Iterator[None]:
    """A full disk, or any other refusal to write, as one line that names the file."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: could not be written ({error.strerror or error})") from None
    except Exception as error:
        if isinstance(error, UserError) or not LIBRARY_FAILURE.search(str(error)):
            raise
        raise UserError(f"{path}: could not be written; is the disk full? ({error})") from None


def is_stream(path: str | Path) -> bool:
    """A pipe or a device, such as /dev/stdout."""
    return Path(path).exists() and not Path(path).is_file()


@contextlib.contextmanager
def replacing(path: str | Path, scratch: Path | None = None) -> Iterator[Path]:
    """A file to write, beside `path` or in `scratch`, which takes the place of `path` only if the block succeeds."""
    with naming_failures(path):
        if is_stream(path):
            yield Path(path)
            return
        target = Path(os.path.realpath(path))  # a link stays a link
        partial = (scratch or target.parent) / f".{target.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
        try:
            yield partial
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing_files(folder: Path, last: str = "") -> Iterator[Path]:
    """A folder to write in, whose files move into `folder` only if the block succeeds; `last` after the others."""
    scratch = folder / SCRATCH_FOLDER
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        with naming_failures(folder):
            scratch.mkdir(parents=True)
            yield scratch
            for name in sorted(files_in(scratch), key=last.__eq__):
                (folder / name).parent.mkdir(exist_ok=True)
                (scratch / name).replace(folder / name)
    except UserError as error:
        raise UserError(str(error).replace(str(scratch), str(folder))) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode("utf-8"))
