"""JSON and JSON Lines, told apart by content: STORAL's .json files hold one object a line."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_storal.data.files.cells import JsonObject, Place, Record, Spelled, or_error
from hf_storal.data.files.decoding import read_lines, read_text
from hf_storal.data.files.formats.json_tables import rows_inside
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.errors import UserError

# Decimals stay as they were typed: a candidate 1.50 is not 1.5.
_DECODER = json.JSONDecoder(object_pairs_hook=JsonObject, parse_float=Spelled, strict=False)
# An empty object is an empty row, and a million of them are passed over here at once.
_UP_TO_A_VALUE = re.compile(r"(?:\s|\{\})*+(?=.)")


def records(path: Path, options: ReadOptions) -> Iterator[Record | UserError]:
    count = 0
    values = _values(path, options.encoding)
    first = list(islice(values, 2))
    is_whole_file = len(first) == 1 and path.suffix.lower() == ".json"
    for line, value in chain(first, values):
        start = Place(str(path), line, "line")
        rows = or_error(rows_inside, value, start, options, is_whole_file)
        for row in [value] if rows is None else [rows] if isinstance(rows, UserError) else rows:
            count += 1
            if row == ():  # an empty object
                continue
            place = start if rows is None else Place(str(path), count)
            if isinstance(row, JsonObject):
                yield or_error(Record.of, place, row, options)
            elif isinstance(row, UserError):
                yield row
            else:
                yield place.error('a row must be a JSON object, such as {"story": ...}')


def _values(path: Path, encoding: str | None) -> Iterator[tuple[int, Any]]:
    """Each top-level value, or error, and its line. A file with one value a line is never held whole."""
    started = False
    for number, line in enumerate(read_lines(path, encoding), 1):
        try:
            values = list(_decode(path, line.rstrip(), number))
        except UserError as error:
            if not (started or _objects_follow(path, encoding, number)):
                yield from _decode(path, read_text(path, encoding), 1)
                return
            values = [(number, error)]
        started = started or bool(values)
        yield from values


def _objects_follow(path: Path, encoding: str | None, after: int) -> bool:
    """Whether the next two lines are whole objects, as they never are inside a value that spans lines."""
    lines = list(islice(filter(str.strip, islice(read_lines(path, encoding), after, None)), 2))
    return bool(lines) and all(isinstance(or_error(_first_value, path, line), JsonObject) for line in lines)


def _first_value(path: Path, line: str) -> Any:
    values = [value for _, value in _decode(path, line, 1)]
    return values[0] if values else None


def _decode(path: Path, text: str, first_line: int) -> Iterator[tuple[int, Any]]:
    line, end = first_line, 0
    while gap := _UP_TO_A_VALUE.match(text, end):
        start = gap.end()
        line += text.count("\n", end, start)
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            at = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise Place(str(path), line, "line").error(f"broken JSON ({error.msg}: {at})") from None
        except (ValueError, RecursionError):
            raise Place(str(path), line, "line").error("broken JSON (a number too long, or nesting too deep)") from None
        yield line, value
        line += text.count("\n", start, end)
