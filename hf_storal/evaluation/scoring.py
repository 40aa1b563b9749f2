"""One split's accuracy, beside the controls that say what it is worth."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from hf_storal.evaluation.calibration import calibration_metrics
from hf_storal.evaluation.predictions import Row, prediction_rows
from hf_storal.evaluation.statistics import accuracy_with_interval
from hf_storal.evaluation.tfidf import tfidf_predictions

CONTROLS = ("tfidf", "no_story")


def score_split(
    rows: Iterable[Mapping[str, Any]],
    probabilities: Sequence[Sequence[float]],
    no_story_probabilities: Sequence[Sequence[float]] | None = None,
    thresholds: Sequence[float | None] | None = None,
    cut: Sequence[bool] | None = None,
) -> tuple[dict[str, float], list[Row]]:
    """The metrics (none if no row is labelled), and prediction rows that carry their text and the controls' picks."""
    rows = list(rows)
    predictions = prediction_rows(rows, probabilities, thresholds, cut)
    overlap_picks = tfidf_predictions([row["story"] for row in rows], [row["candidates"] for row in rows])
    for prediction, row, overlap_pick in zip(predictions, rows, overlap_picks, strict=True):
        prediction.update(story=row["story"], candidates=row["candidates"], tfidf_prediction=overlap_pick)
    if no_story_probabilities is not None:
        for prediction, blind in zip(predictions, prediction_rows(rows, no_story_probabilities), strict=True):
            prediction["no_story_prediction"] = blind["prediction"]
    labelled = [prediction for prediction in predictions if "label" in prediction]
    return (_metrics(labelled) if labelled else {}), predictions


def _metrics(rows: list[Row]) -> dict[str, float]:
    metrics = _accuracy(rows)
    metrics["chance"] = fmean(1 / len(row["candidates"]) for row in rows)
    for control in CONTROLS:
        if f"{control}_prediction" in rows[0]:
            metrics[f"{control}_accuracy"] = fmean(row[f"{control}_prediction"] == row["label"] for row in rows)
    hard = [row for row in rows if row["tfidf_prediction"] != row["label"]]
    hard_metrics = _accuracy(hard) if hard else {"n": 0}
    return metrics | {f"hard_{name}": value for name, value in hard_metrics.items()} | calibration_metrics(rows)


def _accuracy(rows: list[Row]) -> dict[str, float]:
    return accuracy_with_interval([row["prediction"] for row in rows], [row["label"] for row in rows])
