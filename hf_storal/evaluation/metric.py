"""Accuracy with its 95% interval, as an `evaluate` metric that needs no network."""

from collections.abc import Sequence

import datasets
import evaluate

from hf_storal.errors import UserError
from hf_storal.evaluation.statistics import wilson_interval


class ChoiceAccuracy(evaluate.Metric):
    """The share of rows whose predicted index is the label, with its Wilson interval."""

    def _info(self) -> evaluate.MetricInfo:
        index = datasets.Value("int64")
        return evaluate.MetricInfo(
            description="Accuracy with its 95% Wilson score interval.",
            citation="",
            inputs_description="predictions, references: one index a row. Returns accuracy, ci_low, ci_high and n.",
            features=datasets.Features({"predictions": index, "references": index}),
        )

    def _compute(self, *, predictions: Sequence[int], references: Sequence[int]) -> dict[str, float]:
        n = len(references)
        if not n:
            raise UserError("no labelled rows to measure accuracy on")
        accuracy = sum(picked == label for picked, label in zip(predictions, references, strict=True)) / n
        low, high = wilson_interval(accuracy, n)
        return {"accuracy": accuracy, "ci_low": low, "ci_high": high, "n": n}


def accuracy_with_interval(predictions: Sequence[int], references: Sequence[int]) -> dict[str, float]:
    # In memory, because by default all processes on a machine share one cache file.
    return ChoiceAccuracy(keep_in_memory=True).compute(predictions=predictions, references=references)
