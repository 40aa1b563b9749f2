"""JSON and JSON Lines, told apart by content: STORAL's .json files hold one object a line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hf_storal.data.columns import is_known
from hf_storal.data.decoding import read_lines, read_text
from hf_storal.data.options import ReadOptions
from hf_storal.data.record import Record
from hf_storal.errors import UserError


class JsonObject(tuple[tuple[str, Any], ...]):
    """An object's members in order, so that a repeated key is noticed rather than overwritten."""


# Decimals stay as they were typed: a candidate 1.50 is not 1.5.
_DECODER = json.JSONDecoder(object_pairs_hook=JsonObject, parse_float=str, strict=False)
_NOT_SPACE = re.compile(r"\S")


def records(path: Path, options: ReadOptions) -> Iterator[Record]:
    count = 0
    for line, value in _values(path, options.encoding):
        rows = _rows_inside(value, options)
        for row in [value] if rows is None else rows:
            count += 1
            where = f"{path}, line {line}" if rows is None else f"{path}, row {count}"
            if not isinstance(row, JsonObject):
                raise UserError(f'{where}: a row must be a JSON object, such as {{"story": ...}}')
            yield Record.of(where, row, options)


def _values(path: Path, encoding: str | None) -> Iterator[tuple[int, Any]]:
    """Each top-level value and its line. A file with one value a line is never held whole."""
    started = False
    for number, line in enumerate(read_lines(path, encoding), 1):
        try:
            values = list(_decode(path, line.rstrip(), number))
        except UserError:
            if started:
                raise
            yield from _decode(path, read_text(path, encoding), 1)
            return
        started = started or bool(values)
        yield from values


def _decode(path: Path, text: str, first_line: int) -> Iterator[tuple[int, Any]]:
    line, end = first_line, 0
    while start := _NOT_SPACE.search(text, end):
        line += text.count("\n", end, start.start())
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise UserError(f"{path}, line {line}: broken JSON ({error.msg}: {place})") from None
        except (ValueError, RecursionError):
            raise UserError(f"{path}, line {line}: broken JSON (a number too long, or nesting too deep)") from None
        yield line, value
        line += text.count("\n", start.start(), end)


def _rows_inside(value: Any, options: ReadOptions) -> list[Any] | None:
    """The rows of an array, or of a wrapper such as {"data": [...]}. None if the value is itself a row."""
    if isinstance(value, list):
        return value
    if not isinstance(value, JsonObject):
        return None
    lists = [item for _, item in value if isinstance(item, list) and all(isinstance(row, JsonObject) for row in item)]
    return lists[0] if len(lists) == 1 and not any(is_known(key, options) for key, _ in value) else None
