"""The prediction files of stages that write."""

import json
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import Row

KEYS_WITHOUT_TEXT = ("id", "task", "scores")


def holds_written(path: str | Path) -> bool:
    """By its first row. A pipe is not looked into, as that would use it up."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        row = _parse(next(filter(bytes.strip, file), b""))
    return row.keys() >= set(KEYS_WITHOUT_TEXT) and "prediction" not in row


def read_written(path: str | Path) -> list[Row]:
    rows = []
    for number, line in enumerate(Path(path).read_bytes().split(b"\n"), start=1):
        if line.strip():
            rows.append(_parse(line))
            if not _is_scored(rows[-1]):
                raise UserError(
                    f"{path}, line {number}: needs an 'id', a 'task' and 'scores' in a line of UTF-8 JSON, "
                    "as a generation stage writes them"
                )
    if not rows:
        raise UserError(f"{path}: no predictions in this file")
    return rows


def _parse(line: bytes) -> Row:
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}


def _is_scored(row: Row) -> bool:
    scores = row.get("scores")
    numbers = isinstance(scores, dict) and all(
        type(value) in (int, float) and abs(value) < 1e9 for value in scores.values()
    )
    return numbers and isinstance(row.get("id"), str) and isinstance(row.get("task"), str)
