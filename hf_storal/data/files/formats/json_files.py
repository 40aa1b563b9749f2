"""JSON and JSON Lines, told apart by content: STORAL's .json files hold one object a line."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_storal.data.files import columns
from hf_storal.data.files.columns import column_key, find_column, is_known
from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.formats.grid import header_score
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import MAX_COLUMNS, JsonObject, Place, Record, Spelled, or_error
from hf_storal.errors import UserError

# Decimals stay as they were typed: a candidate 1.50 is not 1.5.
_DECODER = json.JSONDecoder(object_pairs_hook=JsonObject, parse_float=Spelled, strict=False)
# An empty object is an empty row, and a million of them are passed over here at once.
_UP_TO_A_VALUE = re.compile(r"(?:\s|\{\})*+(?=.)")


def records(file: OpenFile, options: ReadOptions) -> Iterator[Record | UserError]:
    path, count = file.path, 0
    values = _values(file)
    first = list(islice(values, 2))
    is_whole_file = len(first) == 1 and path.suffix.lower() == ".json"
    if is_whole_file and _is_by_title(first[0][1], options):
        for number, (key, story) in enumerate(first[0][1], 1):
            title = key.encode(errors="replace").decode()  # JSON can spell half of a character
            record = Record.of(Place(str(path), number, "story"), [("story", story)], options)
            yield replace(record, given=(("title", title), *record.given), names={"title": title})
        return
    for line, value in chain(first, values):
        start = Place(str(path), line, "line")
        rows = or_error(_rows_inside, value, start, options, is_whole_file)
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


def _is_by_title(value: Any, options: ReadOptions) -> bool:
    """Whether it is {title: story}, and not one row. Among many titles, one may well be a column's name."""
    if not isinstance(value, JsonObject):
        return False
    names = [name for name, _ in value[:MAX_COLUMNS]]
    known = header_score(names, options) + sum(column_key(name) in columns.TITLES for name in names)
    are_texts = all(type(story) is str or (isinstance(story, list) and _are(str, story)) for _, story in value)
    return are_texts and 20 * known < len(names)


def _values(file: OpenFile) -> Iterator[tuple[int, Any]]:
    """Each top-level value, or error, and its line. A file with one value a line is never held whole."""
    path, started = file.path, False
    for number, line in enumerate(file.lines(), 1):
        try:
            values = list(_decode(path, line.rstrip(), number))
        except UserError as error:
            if not (started or _objects_follow(file, number)):
                yield from _decode(path, file.text(), 1)
                return
            values = [(number, error)]
        started = started or bool(values)
        yield from values


def _objects_follow(file: OpenFile, after: int) -> bool:
    """Whether the next two lines are whole objects, as they never are inside a value that spans lines."""
    lines = list(islice(filter(str.strip, islice(file.lines(), after, None)), 2))
    return bool(lines) and all(isinstance(or_error(_first_value, file.path, line), JsonObject) for line in lines)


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


def _rows_inside(value: Any, start: Place, options: ReadOptions, is_whole_file: bool) -> Iterable[Any] | None:
    """The rows of an array, a wrapper, or any orient of pandas' `to_json`. None if the value is itself a row."""
    if isinstance(value, list):
        return _from_array(value, start, options)
    if not isinstance(value, JsonObject) or not value:
        return None
    members = dict(value)
    if all(isinstance(members.get(name), list) for name in ("columns", "data")) and _are(list, members["data"]):
        return _named(members["columns"], members["data"], start)
    if _are(JsonObject, members.values()):
        return _from_objects(value, options)
    tables = [name for name, item in value if isinstance(item, list) and _are(JsonObject, item)]
    if len(tables) == 1 and _is_wrapper(members.keys() - tables, tables[0], options):
        return members[tables[0]]
    if is_whole_file and _are(list, members.values()) and _are_columns(value, options):
        if len({len(cells) for cells in members.values()}) > 1:
            raise start.error("the lists of the columns differ in length")
        return _named([name for name, _ in value], zip(*(cells for _, cells in value), strict=True), start)
    return None


def _is_wrapper(others: set[str], table: str, options: ReadOptions) -> bool:
    """Beside "data", a name such as "question" describes the table. Beside another list, it makes this a row."""
    if table == "data" and not any(find_column(role, set(map(column_key, others)), options) for role in columns.NAMES):
        return True
    return not any(is_known(name, options) for name in others)


def _from_array(rows: list[Any], start: Place, options: ReadOptions) -> Iterable[Any]:
    if not rows or not _are(list, rows):
        return rows
    first = rows[0]
    if len(first) == 3 and _are(list, first[:2]) and first[1] and _are(JsonObject, first[1]):  # C3 and DREAM
        return _named(["story", columns.QUESTION_LIST, "id"], rows, start)
    if _are(str, first) and header_score(first[:MAX_COLUMNS], options) >= min(2, max(len(first), 1)):
        return _named(first, rows[1:], start)
    if any(is_known(str(place), options) for place in range(min(len(first), MAX_COLUMNS))):
        return _named(list(range(len(first))), rows, start)
    raise start.error(
        'the rows are lists with no column names; save them with orient="records", '
        "or name columns by their places, as in --story_column 0"
    )


def _from_objects(value: JsonObject, options: ReadOptions) -> Iterable[Any] | None:
    """An object for each row or for each column: the level that names more known columns says which."""
    outer, inner = (header_score([name for name, _ in level[:MAX_COLUMNS]], options) for level in (value, value[0][1]))
    if inner > outer:
        return [row for _, row in value]
    if inner == outer > 0:
        return None
    rows: dict[str, list[tuple[str, Any]]] = {}
    for name, cells in value:
        for index, cell in cells:
            rows.setdefault(index, []).append((name, cell))
    return map(JsonObject, rows.values())


def _are_columns(value: JsonObject, options: ReadOptions) -> bool:
    """Lists under known names, unless they are one row's paragraphs and candidates."""
    lists = {*columns.CANDIDATE_LISTS, *columns.OTHER_CANDIDATE_LISTS}
    is_row = any(column_key(name) in lists and _are(str, cells) for name, cells in value)
    has_labels = any(column_key(name) in columns.NAMES["label"] for name, _ in value)  # a row has only one
    return (has_labels or not is_row) and any(is_known(name, options) for name, _ in value[:MAX_COLUMNS])


def _named(names: list[Any], rows: Iterable[Any], start: Place) -> Iterable[JsonObject | UserError]:
    for number, cells in enumerate(rows, 1):
        if len(cells) != len(names):
            yield start.error(f"there are {len(names)} columns, but row {number} has {len(cells)} cells")
        else:
            yield JsonObject(zip(names, cells, strict=True))


def _are(kind: type, values: Iterable[Any]) -> bool:
    return all(isinstance(value, kind) for value in values)
