"""Two models' results on the same rows, set against each other row by row."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import predictions_path
from hf_storal.evaluation.results import SplitResult
from hf_storal.evaluation.statistics import Difference, mean_difference, paired_difference
from hf_storal.hub.figures import ACCURACY, MEASURED_BY, SCORE_LABELS, WRITING_HEADLINE, measuring_model
from hf_storal.store.records import STAGE_FILE, StageRecord

logger = logging.getLogger(__name__)


def paired(results: Sequence[SplitResult]) -> list[SplitResult]:
    """With their rows in one shared order. Repeats of a row pair up in file order."""
    by_kind = {result.writes: result.file for result in results}
    if len(by_kind) > 1:
        raise UserError(f"{by_kind[True]} holds written text and {by_kind[False]} holds choices, which can't be paired")
    first, *others = map(_in_order, results)
    for other in others:
        _require_same_rows(first, other)
    return [first, *others]


def shared_values(results: Sequence[SplitResult], name: str) -> np.ndarray:
    """[results, rows] of a metric, on the rows where each of these paired results has it. There may be none."""
    table = np.array([result.values.get(name, np.full(len(result.predictions), np.nan)) for result in results])
    return table.compress(~np.isnan(table).any(axis=0), axis=1)


def difference_in(name: str, results: Sequence[SplitResult], seeds: int = 1) -> Difference | None:
    """The first `seeds` of these paired results minus the others; None if no row has the metric in all."""
    values = shared_values(results, name)
    test = paired_difference if name == ACCURACY else mean_difference
    return test(values[:seeds], values[seeds:]) if values.size else None


def compare_files(path_a: str | Path, path_b: str | Path) -> dict[str, Any]:
    """A's accuracy minus B's, with its interval and McNemar's exact p-value; for written text, each score's."""
    results = paired([SplitResult.read(path_a), SplitResult.read(path_b)])
    found: dict[str, Any] = {"n": len(results[0].predictions)}
    if not results[0].writes:
        a, b = shared_values(results, ACCURACY)
        counts = {"only_a_right": int((a > b).sum()), "only_b_right": int((a < b).sum())}
        return found | _compared(ACCURACY, results, "accuracy_") | counts
    record_a, record_b = _record_of(path_a), _record_of(path_b)
    apart = measured_apart(record_a, record_b) if record_a and record_b else {}
    scores = {name: figures for name in SCORE_LABELS if (figures := _compared(name, results))}
    for name in apart:
        if scores.pop(name, None):
            logger.warning("%s is not compared: it was measured by different models, %s", name, apart[name])
    return found | {"metric": WRITING_HEADLINE, **scores.get(WRITING_HEADLINE, {}), "scores": scores}


def measured_apart(a: StageRecord, b: StageRecord) -> dict[str, str]:
    """The scores that two stages got from different models, each with those models."""
    models = {name: (measuring_model(a, key), measuring_model(b, key)) for name, key in MEASURED_BY.items()}
    return {name: f"{ours} and {theirs}" for name, (ours, theirs) in models.items() if ours != theirs}


def _compared(name: str, results: Sequence[SplitResult], prefix: str = "") -> dict[str, Any]:
    if (difference := difference_in(name, results)) is None:
        return {}
    a, b = map(fmean, shared_values(results, name))
    test = {key: getattr(difference, key) for key in ("ci_low", "ci_high", "p_value", "within_noise")}
    return {f"{prefix}a": a, f"{prefix}b": b, "difference": difference.value} | test


def _record_of(path: str | Path) -> StageRecord | None:
    """Of the stage whose predictions these are, if they are still in its folder."""
    folder = Path(path).parent
    record = StageRecord.load(folder) if (folder / STAGE_FILE).is_file() else None
    return (
        record if record and any(Path(path) == predictions_path(folder, split) for split in record.prefixes) else None
    )


def _in_order(result: SplitResult) -> SplitResult:
    keys = list(zip(result.ids, result.labels, strict=True))
    if not result.writes and None in result.labels:
        raise UserError("no label, so right cannot be told from wrong").at(result.file, result.labels.index(None) + 1)
    return result.select(sorted(range(len(keys)), key=keys.__getitem__))


def _require_same_rows(a: SplitResult, b: SplitResult) -> None:
    both = f"{a.file} and {b.file}"
    if a.writes and (ours := a.predictions[0]["task"]) != (theirs := b.predictions[0]["task"]):
        raise UserError(f"{both} are of different tasks, {ours} and {theirs}")
    only_a, only_b = Counter(a.ids) - Counter(b.ids), Counter(b.ids) - Counter(a.ids)
    if only_a or only_b:
        raise UserError(
            f"{both} hold different rows: {only_a.total()} of {len(a.ids)} only in the first, "
            f"{only_b.total()} of {len(b.ids)} only in the second (such as id {next(iter(only_a or only_b))})"
        )
    for name, label_a, label_b in zip(a.ids, a.labels, b.labels, strict=True):
        if label_a != label_b:
            raise UserError(
                f"{both} hold different rows: id {name} has label {label_a} in the first and {label_b} in the second"
            )
