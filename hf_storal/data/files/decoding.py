"""A file that is opened once, and its bytes as text."""

import io
import re
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import chardet

from hf_storal.data.files.row_record import Place
from hf_storal.errors import UserError

# What Chinese and English editors save. With every encoding allowed, a short GBK file passes for Korean.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "gb18030", "big5hkscs", "cp1252"]
_SAMPLE_BYTES = 1 << 22
_LONG_ASCII = re.compile(rb"(?<![\x01-\x7f])([\x01-\x7f]{100})[\x01-\x7f]+([\x01-\x7f]{100})")


class OpenFile:
    """However often it is read, it is opened once, and its encoding is detected once."""

    header_row: int | None = None  # of a CSV file or a workbook, once it is found

    def __init__(self, path: str | Path, encoding: str | None = None) -> None:
        self.path, self._named_encoding = Path(path), encoding

    @cached_property
    def _file(self) -> io.FileIO:
        file = self.path.open("rb", buffering=0)
        weakref.finalize(self, file.close)
        return file

    def stream(self) -> io.BufferedReader:
        """Its bytes from the start, whatever other streams have read."""
        return io.BufferedReader(_Cursor(self), 1 << 16)

    def lines(self) -> Iterator[str]:
        """Without a byte-order mark, and with every line ending as a line feed."""
        number = 0
        try:
            for line in io.TextIOWrapper(self.stream(), self.encoding):
                number += 1
                yield line.removeprefix("\ufeff")  # files joined with cat have one at every seam
        except LookupError:
            raise UserError(f"unknown --encoding {self.encoding!r}", file=str(self.path)) from None
        except UnicodeError as error:
            ahead = error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
            cause = f"not valid {self.encoding.upper()} text; retype this line, or name the encoding with --encoding"
            raise Place(str(self.path), number + ahead + 1, "line").error(cause) from None

    def text(self) -> str:
        return "".join(self.lines())

    @cached_property
    def encoding(self) -> str:
        if self._named_encoding:
            return self._named_encoding
        sample = _sample(self.stream())
        found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1, no_match_encoding=None)
        encoding = found["encoding"] or ""
        if not encoding.lower().startswith("utf") and _is_damaged_utf8(sample, encoding):
            return "utf-8"  # which stops at the stray byte, where another encoding would garble all the rest
        if not encoding:
            cause = "not text in a known encoding; save it as UTF-8, or name one with --encoding"
            raise UserError(cause, file=str(self.path))
        return encoding


class _Cursor(io.RawIOBase):
    """A position of its own in a file that others read too."""

    def __init__(self, owner: OpenFile) -> None:
        self._owner, self._file, self._position = owner, owner._file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        count = self._file.readinto(buffer) or 0
        self._position += count
        return count


def _sample(file: BinaryIO) -> bytes:
    """The file without its long stretches of ASCII: chardet weighs the first bytes, and these would tell it nothing."""
    sample = bytearray()
    while len(sample) < _SAMPLE_BYTES and (block := file.read(1 << 16) + file.readline(1 << 16)):
        if not block.isascii() or b"\0" in block:  # UTF-16 is ASCII with zeros between
            sample += block if b"\0" in block else _LONG_ASCII.sub(rb"\1\2", block)
    return bytes(sample)


def _is_damaged_utf8(sample: bytes, detected: str) -> bool:
    """Western text is hardly ever valid UTF-8 by chance. Some of GBK and Big5 is, though seldom three bytes on end."""
    text = sample.decode("utf-8", "replace")
    if detected.endswith("1252"):
        return re.search("[\x80-\ufffc\U00010000-\U0010ffff]", text) is not None
    return 2 * len(re.findall("[\u2000-\ufffc]", text)) >= max(text.count("\ufffd"), 1)
