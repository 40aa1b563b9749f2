"""Bytes to text."""

import logging
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from hf_storal.errors import UserError

logger = logging.getLogger(__name__)

# What Chinese and English editors save. With every encoding allowed, a short GBK file passes for Korean.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "gb18030", "cp1252"]
_SAMPLE_BYTES = 1 << 22


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """A whole file, without a byte-order mark and with every line ending as a line feed."""
    return "".join(read_lines(path, encoding))


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """The lines of `read_text`, one at a time."""
    encoding = encoding or detect_encoding(path)
    try:
        with Path(path).open(encoding=encoding) as file:
            for line in file:
                yield line.removeprefix("\ufeff")  # files joined with cat have one at every seam
    except LookupError:
        raise UserError(f"{path}: unknown --encoding {encoding!r}") from None
    except UnicodeError:
        raise UserError(f"{path}: not valid {encoding} text; name its encoding with --encoding") from None


def detect_encoding(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b","))]  # end between two characters
    # As one chunk: the default five small ones can miss the only Chinese row.
    match = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=_SAMPLE_BYTES, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise UserError(f"{path}: not text in a known encoding; save it as UTF-8, or name one with --encoding")
    if not match.encoding.startswith("utf"):
        logger.warning("%s: reading as %s (--encoding overrules this)", path, match.encoding)
    return match.encoding
