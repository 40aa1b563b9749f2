"""The rows that a model got wrong while most sure of itself."""

import heapq

from hf_storal.evaluation.predictions import Prediction, read_predictions
from hf_storal.evaluation.summary import StageSummary

MISTAKES_SHOWN = 5


def confident_mistakes(stage: StageSummary) -> list[Prediction]:
    """From the stage's first finished seed, most confident first."""
    paths = stage.prediction_files(stage.split)
    rows = read_predictions(paths[0]) if paths and not stage.writes else []
    # A bare `predict` file has no text to show.
    wrong = [row for row in rows if "candidates" in row and row.get("label") not in (None, row["prediction"])]
    return heapq.nlargest(MISTAKES_SHOWN, wrong, key=lambda row: row["probabilities"][row["prediction"]])
