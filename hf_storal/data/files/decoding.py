"""Bytes to text."""

import re
from collections.abc import Iterator
from pathlib import Path

import chardet

from hf_storal.errors import UserError

# What Chinese and English editors save. With every encoding allowed, a short GBK file passes for Korean.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "gb18030", "big5hkscs", "cp1252"]
_SAMPLE_BYTES = 1 << 22
_LONG_ASCII = re.compile(rb"(?<![\x01-\x7f])([\x01-\x7f]{100})[\x01-\x7f]+([\x01-\x7f]{100})")


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """A whole file, without a byte-order mark and with every line ending as a line feed."""
    return "".join(read_lines(path, encoding))


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """The lines of `read_text`, one at a time."""
    encoding = encoding or _encoding(path)
    try:
        with Path(path).open(encoding=encoding) as file:
            for line in file:
                yield line.removeprefix("\ufeff")  # files joined with cat have one at every seam
    except LookupError:
        raise UserError(f"unknown --encoding {encoding!r}", file=str(path)) from None
    except UnicodeError:
        raise UserError(f"not valid {encoding} text; name its encoding with --encoding", file=str(path)) from None


def _encoding(path: str | Path) -> str:
    sample = _sample(path)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1, no_match_encoding=None)
    if found["encoding"] is None:
        raise UserError("not text in a known encoding; save it as UTF-8, or name one with --encoding", file=str(path))
    return found["encoding"]


def _sample(path: str | Path) -> bytes:
    """The file without its long stretches of ASCII: chardet weighs the first bytes, and these would tell it nothing."""
    sample = bytearray()
    with Path(path).open("rb") as file:
        while len(sample) < _SAMPLE_BYTES and (block := file.read(1 << 16) + file.readline(1 << 16)):
            if not block.isascii() or b"\0" in block:  # UTF-16 is ASCII with zeros between
                sample += block if b"\0" in block else _LONG_ASCII.sub(rb"\1\2", block)
    return bytes(sample)
