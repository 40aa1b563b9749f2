"""One row of a user's file, with its cells as checked text, or as JSON values for a copy of the user's own columns."""

import contextlib
import datetime
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from hf_storal.data.files.columns import CLOZE_IDS, column_key, find_column, flag_name, flagged_column, is_known
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.errors import UserError
from hf_storal.store.digests import OWN

T = TypeVar("T")

MAX_CHARACTERS = 1_000_000
MAX_COLUMNS = 16_384  # as in Excel

_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:,00?|\.0+)?(?:[eE]\+?0+)?")  # tools write 1 as 1.0, 1,0 or 1E+00
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


class JsonObject(tuple[tuple[str, Any], ...]):
    """An object's members in order, so that a repeated key is noticed rather than overwritten."""


@dataclass(frozen=True)
class Unreadable:
    """A cell that is an error only if it is used."""

    cause: str
    value: Any = None  # what the file holds, for a copy of the cell


class Spelled(str):
    """A number or truth value as the text that its author saw."""

    value: Any

    def __new__(cls, text: str, value: Any = None) -> "Spelled":
        spelled = super().__new__(cls, text)
        spelled.value = value
        return spelled


class Place(NamedTuple):
    """Where a row is in a file."""

    file: str
    row: int  # from 1
    unit: str = "row"  # or "line", or "story"
    question: int | None = None  # from 1, in a row that holds several

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.row}" + (f", question {self.question}" if self.question else "")

    def error(self, cause: str, code: str | None = None) -> UserError:
        error = RowError(cause, code, self.file, self.row)
        error.place = self
        return error


class RowError(UserError):
    """Its text says whether `row` counts rows or lines, and which of the row's questions is meant."""

    place: Place | None = None

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else super().__str__()


@dataclass(frozen=True)
class Record:
    place: Place
    headers: tuple[str, ...]  # as the user wrote them
    cells: dict[str, Any]  # by column key
    used: set[str] = field(default_factory=set, compare=False)  # the keys whose text a reader has taken
    given: tuple[tuple[str, Any], ...] = field(default=(), compare=False)  # by header: `id` and `_id` share a key
    names: dict[str, str] = field(default_factory=dict)  # a document's `file` and `title`, which every output shows

    @classmethod
    def of(cls, place: Place, items: Iterable[tuple[Any, Any]], options: ReadOptions) -> "Record":
        headers, cells, given = [], {}, []
        for count, (name, value) in enumerate(items, 1):
            if count > MAX_COLUMNS:
                raise place.error(f"more than {MAX_COLUMNS:,} columns")
            header = str(name).strip()
            given.append((header, value))
            key = column_key(header)
            if key in cells and is_known(header, options):
                value = Unreadable("appears twice; rename or remove one of the two columns")
            if key:
                headers.append(header)
                cells[key] = value
        return cls(place, tuple(headers), cells, given=tuple(given))

    def error(self, cause: str, code: str | None = None) -> UserError:
        return self.place.error(cause, code)

    def listed_headers(self) -> str:
        return ", ".join(shorten(header) for header in self.headers[:12]) or "none"

    def missing(self, column: str, flag: str) -> UserError:
        found = self.listed_headers()
        return self.error(f"no {column} column (found: {found}); add a header for it, or name it with {flag}")

    def missing_role(self, role: str, options: ReadOptions) -> UserError:
        return self.missing(repr(flagged_column(role, options) or flag_name(role)), f"--{flag_name(role)}_column")

    def column(self, role: str, options: ReadOptions) -> str:
        key = find_column(role, self.cells, options)
        if key is None:
            raise self.missing_role(role, options)
        return key

    def header(self, key: str) -> str:
        return next((header for header in self.headers if column_key(header) == key), key)

    def text(self, key: str, what: str) -> str:
        """The text of a cell that must not be empty."""
        text = self.as_text(self.cells.get(key), key)
        if not text:
            raise self.error(f"empty {what} (column {self.header(key)!r})", f"empty_{what}")
        return text

    def label(self, key: str | None) -> str:
        """A label cell's text, with a whole number in its plain form; "" if there is none."""
        text = self.as_text(self.cells.get(key), key) if key else ""
        number = _WHOLE_NUMBER.fullmatch(text)
        return str(int(number[1])) if number else text

    def as_text(self, value: Any, key: str) -> str:
        self.used.add(key)
        if is_blank(value):
            return ""
        if isinstance(value, Unreadable):
            raise self.error(f"{self.header(key)!r} {value.cause}")
        if not isinstance(value, str | int | float):
            kind = "an object" if isinstance(value, JsonObject | dict) else type(value).__name__
            raise self.error(f"{self.header(key)!r} must be text, not {kind}")
        try:
            text = str(value)
        except ValueError:  # Python writes no integer of thousands of digits
            raise self.error(f"{self.header(key)!r} holds a number that is too long") from None
        if len(text) > MAX_CHARACTERS:
            raise self.error(f"{self.header(key)!r} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
        if broken := _NOT_TEXT.search(text):
            code = None if broken[0] == "\0" else "not_utf8"
            raise self.error(f"{self.header(key)!r} holds {broken[0]!a}, which is not a character of text", code)
        return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").strip()


def or_error(read: Callable[..., T], *arguments: Any) -> T | UserError:
    """For a generator, which a raised error would end."""
    try:
        return read(*arguments)
    except UserError as error:
        return error


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def shorten(text: str) -> str:
    """Enough of a user's text to find it by, on one line."""
    return " ".join(text[:40].split()) + ("..." if len(text) > 40 else "")


def kept_cells(names: Sequence[str], *records: Record) -> dict[str, Any]:
    """Each from the first record that has it. A header written just so comes before one that only matches."""
    kept = {}
    for name in names:
        for record in records:
            found = [value for header, value in record.given if header == name.strip()]
            found = found or [value for header, value in record.given if column_key(header) == column_key(name)]
            if len(found) > 1:
                raise record.error(f"{name!r} appears twice; rename or remove one of the two columns")
            if found:
                try:
                    kept[name] = _as_json(found[0])
                except RecursionError:
                    raise record.error(f"{name!r} is nested too deeply to keep") from None
                break
    return kept


def carried(record: Record, is_wanted: bool) -> dict[str, str]:
    """The cells that were not read, as a row's column. Story Cloze's id is read, but still the user's."""
    if not is_wanted:
        return {}
    read = record.used.difference(CLOZE_IDS)
    return {OWN: json.dumps(_own_cells(cell for cell in record.given if column_key(cell[0]) not in read))}


def _own_cells(given: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Nobody asked for these by name, so none is an error: a repeated header is numbered, and a bad cell left out."""
    cells: dict[str, Any] = {}
    for place, (header, value) in enumerate(given, 1):
        with contextlib.suppress(RecursionError):
            if header:
                cells[f"{header} ({place})" if header in cells else header] = _as_json(value)
    return cells


def _as_json(value: Any) -> Any:
    if isinstance(value, Spelled):
        return _as_decimal(value) if value.value is None else value.value
    if isinstance(value, Unreadable):
        is_day = isinstance(value.value, datetime.datetime) and value.value.time() == datetime.time()
        return _as_json(value.value.date() if is_day else value.value)  # a workbook stores a day as its midnight
    if isinstance(value, JsonObject | dict):
        return {str(name): _as_json(item) for name, item in dict(value).items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


def _as_decimal(text: str) -> float | str:
    """A number, unless that would lose digits."""
    number = float(text)
    is_in_range = math.isfinite(number) and (number or "e" not in text.lower())
    return number if is_in_range and Decimal(repr(number)) == Decimal(text) else str(text)
