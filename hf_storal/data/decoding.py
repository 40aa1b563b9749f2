"""Bytes to text."""

from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from hf_storal.errors import UserError

# What Chinese and English editors save. With every encoding allowed, a short GBK file passes for Korean.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "gb18030", "cp1252"]
_SAMPLE_BYTES = 1 << 22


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
        raise UserError(f"{path}: unknown --encoding {encoding!r}") from None
    except UnicodeError:
        raise UserError(f"{path}: not valid {encoding} text; name its encoding with --encoding") from None


def _encoding(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        head = file.read(_SAMPLE_BYTES) + file.readline().removesuffix(b"\n")  # whole lines, so whole characters
    match = charset_normalizer.from_bytes(
        head, steps=1, chunk_size=len(head), cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise UserError(f"{path}: not text in a known encoding; save it as UTF-8, or name one with --encoding")
    return match.encoding
