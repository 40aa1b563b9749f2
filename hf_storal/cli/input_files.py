"""The files that the flags name: how to read them, and `-` or a pipe in place of one."""

import contextlib
import logging
import re
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from hf_storal.data.files.formats import suffix_by_content
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.errors import UserError
from hf_storal.models import ModelError
from hf_storal.store.output_file import STANDARD_STREAM, descriptor_named
from hf_storal.store.replacing import naming_failures


def given_fields(args: Namespace, dataclass: Any = ReadOptions) -> dict[str, Any]:
    """The values of those of its fields that are flags of this command."""
    return {field.name: getattr(args, field.name) for field in fields(dataclass) if field.name in args}


def is_piped(name: str | None) -> bool:
    path = Path(name or ".")
    return name == STANDARD_STREAM or path.is_fifo() or descriptor_named(path) is not None


@contextlib.contextmanager
def reading_pipes(args: Namespace, *flags: str) -> Iterator[None]:
    """Each of these flags that names a pipe names a copy of it instead, since a file is read more than once."""
    options = ReadOptions(**given_fields(args))
    piped = {flag: getattr(args, flag) for flag in flags if is_piped(getattr(args, flag))}
    if list(piped.values()).count(STANDARD_STREAM) > 1:
        raise UserError("only one file can be read from stdin")
    with contextlib.ExitStack() as stack:
        for flag, name in piped.items():
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "piped")
            source = sys.stdin.buffer if name == STANDARD_STREAM else stack.enter_context(Path(name).open("rb"))
            with naming_failures(copy.parent), copy.open("wb") as file:
                shutil.copyfileobj(source, file)
            stack.enter_context(_called(copy, "stdin" if name == STANDARD_STREAM else name))
            setattr(args, flag, str(copy.rename(copy.with_suffix(suffix_by_content(copy, options)))))
        yield


@contextlib.contextmanager
def _called(copy: Path, name: str) -> Iterator[None]:
    """Messages name the pipe, and not its copy. The readers put a path into the text of their errors and warnings."""

    def renamed(text: str) -> str:
        return re.sub(rf"{re.escape(str(copy))}(\.\w+)?", lambda _: name, text)

    def rename(record: logging.LogRecord) -> bool:
        record.msg, record.args = renamed(record.getMessage()), None
        return True

    with contextlib.ExitStack() as stack:
        for handler in logging.getLogger("hf_storal").handlers:
            handler.addFilter(rename)
            stack.callback(handler.removeFilter, rename)
        try:
            yield
        except (UserError, ModelError) as error:
            raise UserError(renamed(str(error))) from None
