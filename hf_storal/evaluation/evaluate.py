"""A picker's accuracy on a split, beside the controls that say what it is worth."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from hf_storal.evaluation.choices import tfidf_predictions
from hf_storal.evaluation.predictions import Prediction, row_id
from hf_storal.evaluation.results import SplitResult
from hf_storal.inference.pickers.picker import Picker, Question, Scores, score_all
from hf_storal.models.ranking import pick


def evaluate(
    picker: Picker,
    rows: Iterable[Mapping[str, Any]],
    source: str = "rows",
    *,
    with_no_story: bool = True,
    on_rows_done: Callable[[int], object] | None = None,
) -> SplitResult:
    """Errors name `source`. If a row has a label, `with_no_story` scores every row again without its story."""
    rows = list(rows)
    stories, candidates = [row["story"] for row in rows], [row["candidates"] for row in rows]
    found = score_all(picker, list(map(Question, stories, candidates)), source, on_rows_done)
    predictions = list(map(prediction_of, rows, range(1, len(rows) + 1), found))
    for prediction, row, control in zip(predictions, rows, tfidf_predictions(stories, candidates), strict=True):
        prediction.update(story=row["story"], candidates=row["candidates"], tfidf_prediction=control)
    if with_no_story and any("label" in prediction for prediction in predictions):
        blind = score_all(picker, [Question("", texts) for texts in candidates], source, on_rows_done)
        for prediction, scores in zip(predictions, blind, strict=True):
            prediction["no_story_prediction"] = pick(prediction["candidates"], scores.probabilities)
    return SplitResult.of_choices(predictions)


def prediction_of(row: Mapping[str, Any], number: int, scores: Scores) -> Prediction:
    candidates, probabilities = row["candidates"], scores.probabilities
    index = pick(candidates, probabilities)
    prediction = {
        # The whole story names the row, so a run on shortened contexts pairs with one on full contexts.
        "id": row_id(row.get("full_story", row["story"]), candidates),
        "row": number,
        "prediction": index,
        "candidate": candidates[index],
        "probabilities": probabilities,
        "confidence": probabilities[index],
    }
    if scores.threshold is not None:
        prediction["unsure"] = bool(probabilities[index] < scores.threshold)
    prediction["cut"] = bool(scores.was_cut)
    return prediction | ({} if row.get("label") is None else {"label": row["label"]})
