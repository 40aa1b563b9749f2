"""Pairing prediction files row by row."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import Row, read_predictions
from hf_storal.evaluation.statistics import paired_difference


def compare_files(path_a: str | Path, path_b: str | Path) -> dict[str, float]:
    """A's accuracy minus B's, with its interval and McNemar's exact p-value."""
    a, b = paired_outcomes([path_a, path_b])
    difference = paired_difference([a], [b])
    counts = Counter(zip(a, b, strict=True))
    return {
        "n": len(a),
        "accuracy_a": sum(a) / len(a),
        "accuracy_b": sum(b) / len(b),
        "difference": difference.value,
        "ci_low": difference.ci_low,
        "ci_high": difference.ci_high,
        "p_value": difference.p_value,
        "within_noise": difference.within_noise,
        "only_a_right": counts[True, False],
        "only_b_right": counts[False, True],
    }


def paired_outcomes(paths: Sequence[str | Path]) -> list[list[bool]]:
    """For each file, whether each row is right, in one shared order. Repeats of a row pair up in file order."""
    files = [sorted(_read_labelled(path), key=_question) for path in paths]
    for path, rows in zip(paths[1:], files[1:], strict=True):
        _require_same_rows(paths[0], files[0], path, rows)
    return [[row["prediction"] == row["label"] for row in rows] for rows in files]


def _question(row: Row) -> tuple[str, int]:
    return str(row["id"]), row["label"]


def _read_labelled(path: str | Path) -> list[Row]:
    rows = read_predictions(path)
    for number, row in enumerate(rows, start=1):
        if row.get("label") is None:
            raise UserError(f"{path}, row {number}: no label, so right cannot be told from wrong")
    return rows


def _require_same_rows(path_a: str | Path, a: list[Row], path_b: str | Path, b: list[Row]) -> None:
    ids_a, ids_b = (Counter(str(row["id"]) for row in rows) for rows in (a, b))
    if ids_a != ids_b:
        only_a, only_b = ids_a - ids_b, ids_b - ids_a
        raise UserError(
            f"{path_a} and {path_b} hold different rows: {only_a.total()} of {len(a)} only in the first, "
            f"{only_b.total()} of {len(b)} only in the second (such as id {next(iter(only_a or only_b))})"
        )
    for row_a, row_b in zip(a, b, strict=True):
        if row_a["label"] != row_b["label"]:
            raise UserError(
                f"{path_a} and {path_b} hold different rows: id {row_a['id']} has label {row_a['label']} "
                f"in the first and {row_b['label']} in the second"
            )
