"""Run folders with known outcomes, written without training."""

import json

import numpy as np

from hf_storal import Picker, Scores
from hf_storal.evaluation.evaluate import evaluate
from hf_storal.evaluation.predictions import prediction_of, write_predictions
from hf_storal.evaluation.results import SplitResult
from hf_storal.store.records import Provenance, RunEntry, RunRecord, StageRecord

CITATION = "Someone et al. (2023)"


def choice_rows(n=100, story="A crow drops pebbles into a jug"):
    """The right candidate comes first. TF-IDF finds it in the even rows and is misled in the odd ones."""
    return [
        {"story": f"{story} {i}", "candidates": [story, "别贪心。"][:: -1 if i % 2 else 1], "label": 0}
        for i in range(n)
    ]


def scores_of(probabilities, thresholds=None):
    with np.errstate(divide="ignore"):
        logits = [np.log(row) for row in probabilities]
    return [
        Scores(row, threshold=threshold)
        for row, threshold in zip(logits, thresholds or [None] * len(logits), strict=True)
    ]


def prediction_rows(rows, probabilities, thresholds=None):
    return list(map(prediction_of, rows, range(1, len(rows) + 1), scores_of(probabilities, thresholds)))


def score_choices(rows, probabilities, no_story=None, thresholds=None):
    """Through a picker that gives these, first with the stories and then without."""
    answers = iter([scores_of(probabilities, thresholds), scores_of(no_story or [])])
    picker = Picker()
    picker.score = lambda questions: next(answers)
    return evaluate(picker, rows, with_no_story=bool(no_story))


def save_stage(folder, results, kind="choice", origin="sample", method="marker", credit="Aesop", **fields):
    folder.mkdir(parents=True, exist_ok=True)
    data = Provenance("fables", origin, config="cpt", credit=credit)
    record = StageRecord(kind, method, "t5", False, "T5", data, {"train": 8}, {"seed": 3}, {}, results, **fields)
    record.save(folder)
    return record


def save_choice_stage(folder, right, rows=None, split="test", threshold=None, **fields):
    """A stage that gets the first `right` rows right, and is the surer of a mistake the later its row."""
    rows = rows or choice_rows()
    second = [0.2 if i < right else 0.5 + (i + 1) / (2 * len(rows) + 2) for i in range(len(rows))]
    predictions = prediction_rows(rows, [[1 - p, p] for p in second], [threshold] * len(rows))
    for at, (prediction, row) in enumerate(zip(predictions, rows, strict=True)):
        prediction.update(row, tfidf_prediction=at % 2, no_story_prediction=1)
    metrics = SplitResult.of_choices(predictions).metrics
    prefix = "test_" if split == "test" else "eval_"
    save_stage(folder, {prefix + name: value for name, value in metrics.items()}, **fields)
    write_predictions(folder / f"{split}_predictions.jsonl", predictions)


def save_losses(folder, losses):
    history = [{"step": step, "loss": loss} for step, loss in enumerate(losses, start=1)]
    history.append({"step": len(losses), "eval_loss": losses[-1] + 0.1})
    (folder / "trainer_state.json").write_text(json.dumps({"log_history": history}))


def entry(name, seed=0, kind="choice", task="CPT", **fields):
    return RunEntry(name, seed, f"{name}-{seed}", kind, fields.pop("model", name), task, **fields)


def save_run(folder, entries, citation=CITATION, description="A trial."):
    RunRecord("trial", description, citation, entries).save(folder)
