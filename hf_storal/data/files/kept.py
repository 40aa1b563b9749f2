"""The user's own columns, copied from a file's rows as JSON values."""

import contextlib
import datetime
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from hf_storal.data.files.cells import JsonObject, Record, Spelled, Unreadable
from hf_storal.data.files.columns import column_key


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


def own_cells(given: Iterable[tuple[str, Any]]) -> dict[str, Any]:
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
