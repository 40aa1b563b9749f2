"""The user's own columns in predictions, and accuracy by their values."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hf_storal.data.files.columns import column_key
from hf_storal.data.files.writers import OWN_PREFIX
from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import OWN_KEY, Prediction, is_right
from hf_storal.evaluation.statistics import accuracy_metrics
from hf_storal.store.records import group_key

USERS_PREFIX = "input_"  # on a column of the user's that has the name of a key of ours
MAX_GROUPS = 200
BLANK = "(blank)"
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WRITTEN_KEY = re.compile(r"task|source|target|scores|(nearest_|fixed_)?output")


def with_own_columns(predictions: Sequence[Prediction], cells: Sequence[Mapping[str, Any]] | None) -> list[Prediction]:
    """The user's come first, as with `predict --keep`."""

    def name_in(row: Prediction, name: str) -> str:
        is_ours = OWN_KEY.fullmatch(name) or ("scores" in row and _WRITTEN_KEY.fullmatch(name))
        return USERS_PREFIX + name if is_ours or name.startswith((OWN_PREFIX, USERS_PREFIX)) else name

    return [
        {name_in(row, name): value for name, value in own.items()} | row
        for row, own in zip(predictions, cells or [{}] * len(predictions), strict=True)
    ]


def own_columns_of(prediction: Prediction) -> Prediction:
    return {name.removeprefix(USERS_PREFIX): value for name, value in prediction.items() if not OWN_KEY.fullmatch(name)}


def group_values(cells: Sequence[Mapping[str, Any]], column: str) -> list[str] | None:
    """Each row's value as text; None if no row has the column. A header written just so comes before a like one."""
    headers = dict.fromkeys(header for row in cells for header in row)
    found = column if column in headers else next((h for h in headers if column_key(h) == column_key(column)), None)
    if found is None:
        return None
    values = [_as_text(row.get(found)) for row in cells]
    if len(set(values)) > MAX_GROUPS:
        raise UserError(f"--group_by {column}: {len(set(values)):,} different values; the limit is {MAX_GROUPS}")
    return values


def _as_text(value: Any) -> str:
    text = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return BLANK if value is None or not text else text.encode(errors="backslashreplace").decode()


def check_columns(columns: Iterable[str], files: Iterable[Sequence[Mapping[str, Any]]]) -> None:
    """Some file must have each column."""
    tables = list(files)
    for column in columns:
        if not any([group_values(cells, column) for cells in tables]):  # noqa: C419 - each file's limit is checked
            found = dict.fromkeys(header for cells in tables for row in cells for header in row)
            raise UserError(
                f"--group_by {column}: the scored rows have no such column (found: {', '.join(found) or 'none'})"
            )


def group_places(predictions: Sequence[Prediction], column: str) -> dict[str, list[int]]:
    """The places of the labelled rows, by their value in one of the user's columns."""
    groups: dict[str, list[int]] = {}
    for at, value in enumerate(group_values(list(map(own_columns_of, predictions)), column) or []):
        if predictions[at].get("label") is not None:
            groups.setdefault(value, []).append(at)
    return {value: groups[value] for value in sorted(groups, key=reading_order)}


def reading_order(value: str) -> tuple[Any, ...]:
    """Numbers by size, then text with "grade 2" before "grade 10", and the blank last."""
    if _NUMBER.fullmatch(value):
        return 0, float(value), value
    parts = [float(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", value.casefold()))]
    return 1 + (value == BLANK), parts, value


def group_metrics(predictions: Sequence[Prediction], columns: Iterable[str]) -> dict[str, float]:
    return {
        group_key(name, column, value): figure
        for column in columns
        for value, places in group_places(predictions, column).items()
        for name, figure in accuracy_metrics([is_right(predictions[at]) for at in places]).items()
    }
