"""Whether a model's confidence can be trusted: calibration error, and accuracy against the share of rows answered."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import Prediction, is_right
from hf_storal.evaluation.statistics import subset_metrics

BINS = 10
PERCENTAGES_ANSWERED = (25, 50, 75)

Floats = NDArray[np.float64]


def calibration_metrics(rows: Sequence[Prediction]) -> dict[str, float]:
    """From labelled prediction rows. The `answered` figures are there only if some row has `unsure`."""
    if unknown := sum(row["probabilities"] is None for row in rows):
        return {"rows_without_confidence": unknown}
    confidences, right = outcomes(rows)
    metrics = {"calibration_error": calibration_error(confidences, right)}
    _, accuracies = accuracy_curve(confidences, right)
    for percentage in PERCENTAGES_ANSWERED:
        metrics[f"accuracy_at_{percentage}"] = accuracies[math.ceil(len(rows) * percentage / 100) - 1]
    if any("unsure" in row for row in rows):
        answered = [hit for row, hit in zip(rows, right, strict=True) if not row.get("unsure")]
        metrics["answered"] = len(answered) / len(rows)
        metrics |= subset_metrics("answered", answered)
    return metrics


def outcomes(rows: Sequence[Prediction]) -> tuple[list[float], list[bool]]:
    """Each row's confidence, and whether it is right. From `probabilities`, as older files have no `confidence`."""
    confidences = [row["probabilities"][row["prediction"]] for row in rows]
    return confidences, list(map(is_right, rows))


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """The gap between confidence and accuracy in ten bins of equal count, averaged over the rows."""
    ranked, credit = _most_confident_first(confidences, right)
    bins = np.arange(len(ranked)) * BINS // len(ranked)
    return float(np.abs(np.bincount(bins, weights=ranked - credit)).sum() / len(ranked))


def accuracy_curve(confidences: Sequence[float], right: Sequence[bool]) -> tuple[list[float], list[float]]:
    """The shares answered (1/n, 2/n, ... 1), and the accuracy at each, when the most confident rows go first."""
    _, credit = _most_confident_first(confidences, right)
    counts = np.arange(1, len(credit) + 1)
    return (counts / len(credit)).tolist(), (credit.cumsum() / counts).tolist()


def _most_confident_first(confidences: Sequence[float], right: Sequence[bool]) -> tuple[Floats, Floats]:
    """Each row's confidence and credit. Tied rows all get their mean accuracy, so their order can't matter."""
    if not len(confidences):
        raise UserError("no labelled rows to measure confidence on")
    levels, level_of_row, counts = np.unique(np.asarray(confidences, float), return_inverse=True, return_counts=True)
    accuracies = np.bincount(level_of_row, weights=np.asarray(right, float)) / counts
    return levels.repeat(counts)[::-1], accuracies.repeat(counts)[::-1]
