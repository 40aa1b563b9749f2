"""What each model wrote for the same few rows. They are drawn by seed, not chosen."""

import random
from dataclasses import dataclass

from hf_storal.evaluation.predictions import Prediction, read_written
from hf_storal.evaluation.summary import StageSummary
from hf_storal.hub.figures import WRITING_CONTROLS, score_key

EXAMPLES_SHOWN = 10


@dataclass(frozen=True)
class Example:
    source: str
    texts: list[tuple[str, str]]  # who wrote each: the reference, the models, then the controls


def drawn_examples(stages: list[StageSummary]) -> list[Example]:
    """From each stage's first finished seed. Stages that were scored on the same rows stand together."""
    by_rows: dict[tuple[str, ...], list[tuple[str, dict[str, Prediction]]]] = {}
    for stage in stages:
        paths = stage.prediction_files(stage.split)
        # A kept result has no text to show.
        rows = {row["id"]: row for row in read_written(paths[0]) if "output" in row} if paths else {}
        by_rows.setdefault(tuple(sorted(rows)), []).append((stage.name, rows))
    return [
        _example([(model, rows[name]) for model, rows in group])
        for ids, group in by_rows.items()
        for name in random.Random(0).sample(ids, min(EXAMPLES_SHOWN, len(ids)))
    ]


def _example(rows: list[tuple[str, Prediction]]) -> Example:
    first = rows[0][1]
    controls = dict.fromkeys(
        (f"{control} (control)", row[key])
        for control in WRITING_CONTROLS
        for _, row in rows
        if (key := score_key("output", control)) in row
    )
    written = [(model, row["output"]) for model, row in rows]
    return Example(first.get("source", ""), [("reference", first.get("target", "")), *written, *controls])
