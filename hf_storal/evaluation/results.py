"""What a model scored on one split, row by row. Choices and written text share it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np

from hf_storal.evaluation.calibration import calibration_metrics
from hf_storal.evaluation.groups import group_metrics, group_places, with_own_columns
from hf_storal.evaluation.predictions import Prediction, is_right, is_written, read_predictions, right_answers
from hf_storal.evaluation.statistics import accuracy_metrics, bootstrap_interval, mean_difference, subset_metrics
from hf_storal.hub.figures import ACCURACY, PAIRED_SCORES, WRITING_CONTROLS, gain_key, interval_keys, score_key

Values = dict[str, np.ndarray]  # by metric or control, a value for each row; NaN where a row has none

NO_STORY = "no_story_accuracy"
# Each accuracy, and the key of the pick that it judges.
PICKS = {ACCURACY: "prediction", "tfidf_accuracy": "tfidf_prediction", NO_STORY: "no_story_prediction"}


@dataclass(frozen=True, eq=False)
class SplitResult:
    """Accuracy is a metric whose values are 0 or 1. A split with no predictions has only its `metrics`."""

    predictions: list[Prediction] = field(default_factory=list)  # as the split's file holds them
    values: Values = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)  # as a record holds them, without the split's prefix
    file: str = ""  # that it was read from

    @classmethod
    def of_choices(cls, predictions: list[Prediction]) -> Self:
        """From rows with their `candidates` and the controls' picks. It has no metrics if no row is labelled."""
        values = _choice_values(predictions)
        labelled = [row for row in predictions if row.get("label") is not None]
        if not labelled:
            return cls(predictions, values)
        metrics = accuracy_metrics(known(values[ACCURACY]))
        metrics["chance"] = fmean(len(right_answers(row)) / len(row["candidates"]) for row in labelled)
        metrics |= {name: fmean(known(own)) for name, own in values.items() if name != ACCURACY}
        metrics |= subset_metrics("hard", values[ACCURACY][values["tfidf_accuracy"] == 0])
        return cls(predictions, values, metrics | calibration_metrics(labelled))

    @classmethod
    def of_written(cls, predictions: list[Prediction], values: Values, matching_chance: float | None = None) -> Self:
        """`values` has more than the rows' own `scores`: all of the controls', and those of the split as a whole."""
        metrics: dict[str, float] = {"n": len(predictions)}
        if matching_chance is not None:
            metrics["matching_chance"] = matching_chance
        return cls(predictions, values, metrics | _means(values) | _gains(values))

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """A prediction file of either kind. Its metrics are in its stage's record, and are not worked out again."""
        rows = read_predictions(path)
        return cls(rows, (_written_values if is_written(rows[0]) else _choice_values)(rows), file=str(path))

    @property
    def ids(self) -> list[str]:
        return [str(row["id"]) for row in self.predictions]

    @property
    def labels(self) -> list[int | None]:
        return [None if self.writes else row.get("label") for row in self.predictions]

    @property
    def writes(self) -> bool:
        return bool(self.predictions) and is_written(self.predictions[0])

    def with_metrics(self, metrics: Mapping[str, float]) -> Self:
        return replace(self, metrics={**self.metrics, **metrics})

    def with_columns(self, cells: Sequence[Mapping[str, Any]] | None, group_by: Iterable[str] = ()) -> Self:
        """With the user's own columns in its predictions, and the accuracy for each value of those in `group_by`."""
        predictions = with_own_columns(self.predictions, cells)
        return replace(self, predictions=predictions).with_metrics(group_metrics(predictions, group_by))

    def by_group(self, column: str) -> dict[str, Self]:
        """The labelled rows, by their value in one of the user's columns."""
        return {value: self.select(places) for value, places in group_places(self.predictions, column).items()}

    def select(self, places: Sequence[int]) -> Self:
        """These rows, in this order, without the metrics of the whole."""
        values = {name: own[list(places)] for name, own in self.values.items()}
        return type(self)([self.predictions[at] for at in places], values, file=self.file)


def known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _choice_values(rows: Sequence[Prediction]) -> Values:
    return {
        name: np.array([np.nan if row.get("label") is None else is_right(row, key) for row in rows], float)
        for name, key in PICKS.items()
        if all(key in row for row in rows)
    }


def _written_values(rows: Sequence[Prediction]) -> Values:
    names = dict.fromkeys(name for row in rows for name in row["scores"])
    return {name: np.array([row["scores"].get(name, np.nan) for row in rows], float) for name in names}


def _means(values: Values) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for key, own in values.items():
        if scores := known(own).tolist():
            figures = np.clip([fmean(scores), *bootstrap_interval(scores)], 0, None if key.endswith("length") else 1)
            metrics |= dict(zip(interval_keys(key), figures.round(12).tolist(), strict=True))
    return metrics


def _gains(values: Values) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for control in WRITING_CONTROLS:
        for name in (name for name in PAIRED_SCORES if score_key(name, control) in values):
            gain, key = mean_difference([values[name]], [values[score_key(name, control)]]), gain_key(name, control)
            metrics |= dict(zip(interval_keys(key), (gain.value, gain.ci_low, gain.ci_high), strict=True))
            metrics[f"{key}_p_value"] = gain.p_value
    return metrics
