"""Pairing prediction files row by row."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import Prediction, holds_written, predictions_path, read_predictions, read_written
from hf_storal.evaluation.statistics import mean_difference, paired_difference
from hf_storal.hub.figures import HEADLINE, MEASURED_BY, SCORE_LABELS, measuring_model
from hf_storal.store.records import STAGE_FILE, StageRecord

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairedScores:
    """The rows of several files of written text, in one shared order. Repeats of a row pair up in file order."""

    files: list[list[Prediction]]

    @classmethod
    def read(cls, paths: Sequence[str | Path]) -> "PairedScores":
        require_one_kind(paths)
        files = [sorted(read_written(path), key=lambda row: row["id"]) for path in paths]
        for path, rows in zip(paths[1:], files[1:], strict=True):
            if (ours := files[0][0]["task"]) != (theirs := rows[0]["task"]):
                raise UserError(f"{paths[0]} and {path} are of different tasks, {ours} and {theirs}")
            _require_same_ids(paths[0], files[0], path, rows)
        return cls(files)

    def of(self, name: str) -> list[list[float]]:
        """[files, rows] of a score, on the rows where every file has it; empty if there are none."""
        rows = [own for own in zip(*self.files, strict=True) if all(name in row["scores"] for row in own)]
        return [[row["scores"][name] for row in file] for file in zip(*rows, strict=True)]


def compare_files(path_a: str | Path, path_b: str | Path) -> dict[str, Any]:
    """A's accuracy minus B's, with its interval and McNemar's exact p-value; for written text, each score's."""
    if holds_written(path_a) or holds_written(path_b):
        return _compare_written(path_a, path_b)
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
    require_one_kind(paths)
    files = [sorted(_read_labelled(path), key=_question) for path in paths]
    for path, rows in zip(paths[1:], files[1:], strict=True):
        _require_same_rows(paths[0], files[0], path, rows)
    return [[row["prediction"] == row["label"] for row in rows] for rows in files]


def require_one_kind(paths: Sequence[str | Path]) -> None:
    by_kind = {holds_written(path): path for path in paths}
    if len(by_kind) > 1:
        read_predictions(by_kind[False])  # a missing or broken file is neither kind, and this says so
        raise UserError(f"{by_kind[True]} holds written text and {by_kind[False]} holds choices, which can't be paired")


def measured_apart(a: StageRecord, b: StageRecord) -> dict[str, str]:
    """The scores that two stages got from different models, each with those models."""
    models = {name: (measuring_model(a, key), measuring_model(b, key)) for name, key in MEASURED_BY.items()}
    return {name: f"{ours} and {theirs}" for name, (ours, theirs) in models.items() if ours != theirs}


def _compare_written(path_a: str | Path, path_b: str | Path) -> dict[str, Any]:
    paired, record_a, record_b = PairedScores.read([path_a, path_b]), _record_of(path_a), _record_of(path_b)
    apart = measured_apart(record_a, record_b) if record_a and record_b else {}
    scores = {}
    for name in SCORE_LABELS:
        if not (values := paired.of(name)):
            continue
        if name in apart:
            logger.warning("%s is not compared: it was measured by different models, %s", name, apart[name])
            continue
        a, b = values
        difference = mean_difference([a], [b])
        scores[name] = {"a": fmean(a), "b": fmean(b), "difference": difference.value}
        scores[name] |= {key: getattr(difference, key) for key in ("ci_low", "ci_high", "p_value", "within_noise")}
    return {"n": len(paired.files[0]), "metric": HEADLINE, **scores.get(HEADLINE, {}), "scores": scores}


def _record_of(path: str | Path) -> StageRecord | None:
    """Of the stage whose predictions these are, if they are still in its folder."""
    folder = Path(path).parent
    record = StageRecord.load(folder) if (folder / STAGE_FILE).is_file() else None
    return (
        record if record and any(Path(path) == predictions_path(folder, split) for split in record.prefixes) else None
    )


def _question(row: Prediction) -> tuple[str, int]:
    return str(row["id"]), row["label"]


def _read_labelled(path: str | Path) -> list[Prediction]:
    rows = read_predictions(path)
    for number, row in enumerate(rows, start=1):
        if row.get("label") is None:
            raise UserError(f"{path}, row {number}: no label, so right cannot be told from wrong")
    return rows


def _require_same_ids(path_a: str | Path, a: list[Prediction], path_b: str | Path, b: list[Prediction]) -> None:
    ids_a, ids_b = (Counter(str(row["id"]) for row in rows) for rows in (a, b))
    if ids_a != ids_b:
        only_a, only_b = ids_a - ids_b, ids_b - ids_a
        raise UserError(
            f"{path_a} and {path_b} hold different rows: {only_a.total()} of {len(a)} only in the first, "
            f"{only_b.total()} of {len(b)} only in the second (such as id {next(iter(only_a or only_b))})"
        )


def _require_same_rows(path_a: str | Path, a: list[Prediction], path_b: str | Path, b: list[Prediction]) -> None:
    _require_same_ids(path_a, a, path_b, b)
    for row_a, row_b in zip(a, b, strict=True):
        if row_a["label"] != row_b["label"]:
            raise UserError(
                f"{path_a} and {path_b} hold different rows: id {row_a['id']} has label {row_a['label']} "
                f"in the first and {row_b['label']} in the second"
            )
