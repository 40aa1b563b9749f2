"""Accuracy with its 95% interval, as an `evaluate` metric that needs no network."""

from collections.abc import Sequence

import datasets
import evaluate

from hf_storal.evaluation.statistics import accuracy_with_interval


class ChoiceAccuracy(evaluate.Metric):
    """The share of rows whose predicted index is the label, with its Wilson interval."""

    def _info(self) -> evaluate.MetricInfo:
        index = datasets.Value("int64")
        return evaluate.MetricInfo(
            description="Accuracy with its 95% Wilson score interval.",
            citation="",
            inputs_description=(
                "predictions, references: one index a row. candidates, optional and for compute only: every row's "
                "texts, so that a copy of the right one is right. Returns accuracy, ci_low, ci_high and n."
            ),
            features=datasets.Features({"predictions": index, "references": index}),
        )

    def _compute(
        self,
        *,
        predictions: Sequence[int],
        references: Sequence[int],
        candidates: Sequence[Sequence[str]] | None = None,
    ) -> dict[str, float]:
        return accuracy_with_interval(predictions, references, candidates)
