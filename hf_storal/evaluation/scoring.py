"""`score_choices` as its metrics and predictions."""

from typing import Any

from hf_storal.evaluation.choices import score_choices
from hf_storal.evaluation.predictions import Prediction


def score_split(*args: Any, **kwargs: Any) -> tuple[dict[str, float], list[Prediction]]:
    result = score_choices(*args, **kwargs)
    return result.metrics, result.predictions
