"""The rows that a report quotes: the most confident mistakes, and what each model wrote for the same few rows."""

import heapq
import random
from dataclasses import dataclass

from hf_storal.evaluation.predictions import Prediction, is_right, right_answers
from hf_storal.evaluation.summary import StageSummary
from hf_storal.hub.figures import WRITING_CONTROLS, score_key

MISTAKES_SHOWN, EXAMPLES_SHOWN = 5, 10


@dataclass(frozen=True)
class WrittenExample:
    source: str
    texts: list[tuple[str, str]]  # who wrote each: the reference, the models, then the controls


def confident_mistakes(stage: StageSummary) -> list[Prediction]:
    """From the stage's first finished seed, most confident first."""
    rows = stage.results[0].predictions if stage.results and not stage.writes else []
    # A bare `predict` file has no text to show.
    wrong = [row for row in rows if "candidates" in row and row.get("label") is not None and not is_right(row)]
    wrong = [row | {"label": min(right_answers(row))} for row in wrong]  # the copy that has the text's probability
    return heapq.nlargest(MISTAKES_SHOWN, wrong, key=lambda row: row["probabilities"][row["prediction"]])


def drawn_examples(stages: list[StageSummary]) -> list[WrittenExample]:
    """Drawn by seed, not chosen, from each stage's first run. Stages scored on the same rows stand together."""
    by_rows: dict[tuple[str, ...], list[tuple[str, dict[str, Prediction]]]] = {}
    for stage in stages:
        # A kept result has no text to show.
        rows = {row["id"]: row for row in stage.results[0].predictions if "output" in row} if stage.results else {}
        by_rows.setdefault(tuple(sorted(rows)), []).append((stage.name, rows))
    return [
        _example([(model, rows[name]) for model, rows in group])
        for ids, group in by_rows.items()
        for name in random.Random(0).sample(ids, min(EXAMPLES_SHOWN, len(ids)))
    ]


def _example(rows: list[tuple[str, Prediction]]) -> WrittenExample:
    first = rows[0][1]
    controls = dict.fromkeys(
        (f"{control} (control)", row[key])
        for control in WRITING_CONTROLS
        for _, row in rows
        if (key := score_key("output", control)) in row
    )
    written = [(model, row["output"]) for model, row in rows]
    return WrittenExample(first.get("source", ""), [("reference", first.get("target", "")), *written, *controls])
