"""A warning for the columns of text that no reader used."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from hf_storal.data.files.row_record import Record, shorten

logger = logging.getLogger(__name__)

_BUNDLED = files("hf_storal")  # a user can do nothing about the titles in our own sample
_ID_HEADER = re.compile(
    r"(?i:(?:^|[\W_])(?:[gu]?u?ids?|idx|ind|index|unnamed)(?:$|[\W_]))|[a-z](?:Id|ID)$|(?i:(?:story|q)id$)|[编序题]号"
)
# Other forms of a text that is read, in SWAG, HellaSwag, MNLI and our own rows.
_COPY_KEY = re.compile("startphrase|ctx[ab]|sentences|fullstory|.*parse")
_NOT_PROSE = re.compile(r"(?i)[!-~]*[0-9][!-~]*|true|false|none|nan")
_WORD = re.compile(r"[^\W\d_]{2}")


def naming_unread(records: Iterable[Record], name: str, is_spare: Callable[[str], bool]) -> Iterator[Record]:
    """Pass the records on, and after the last one name what was left. `is_spare` columns are left on purpose."""
    unread: dict[str, str] = {}
    ignored: set[str] = set()
    read: set[str] = set()
    for record in records:
        yield record
        read |= record.used
        for key in record.cells.keys() - read - ignored - unread.keys():
            if _has_text(record.cells[key]):
                header = record.header(key)
                if is_spare(key) or _COPY_KEY.fullmatch(key) or _ID_HEADER.search(header):
                    ignored.add(key)
                else:
                    unread[key] = header
    headers = sorted(header for key, header in unread.items() if key not in read)
    if headers and not Path(name).is_relative_to(str(_BUNDLED)):
        listed = ", ".join(repr(shorten(header)) for header in headers[:12]) + (", ..." if len(headers) > 12 else "")
        _warn_once(name, f"{'column' if len(headers) == 1 else 'columns'} {listed}")


@lru_cache(maxsize=256)  # a builder reads a file for each of its configs
def _warn_once(name: str, columns: str) -> None:
    logger.warning("%s: the text in %s is not read", name, columns)


def _has_text(value: Any, depth: int = 4) -> bool:
    if isinstance(value, str):
        start = value[:100].strip()
        return _WORD.search(start) is not None and not _NOT_PROSE.fullmatch(start)
    if isinstance(value, dict):
        value = list(value.values())
    return depth > 0 and isinstance(value, list | tuple) and any(_has_text(item, depth - 1) for item in value[:20])
