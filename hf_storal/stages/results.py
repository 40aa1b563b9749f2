"""A finished model's figures on a stage's validation and test rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.evaluation.evaluate import evaluate
from hf_storal.evaluation.predictions import predictions_path, write_answers, write_predictions
from hf_storal.evaluation.results import SplitResult
from hf_storal.evaluation.writing.scoring import written_result
from hf_storal.inference.pickers.cached import Cached
from hf_storal.inference.pickers.picker import Picker, Question, Result, Scores, score_all
from hf_storal.stages.outputs import answers_path
from hf_storal.store.records import is_test, prefix_of
from hf_storal.training.choice_trainer import ChoiceTrainer
from hf_storal.training.generation_trainer import GenerationTrainer, WritingExamples, open_judge
from hf_storal.training.labelled import LabelledExamples
from hf_storal.training.labelled_trainer import metrics_of
from hf_storal.training.stage_trainer import DIVERGED


class Trained(Picker):
    """A trainer's model, as it stands. Its processes share the rows, so all of them must ask it the same."""

    def __init__(self, trainer: ChoiceTrainer) -> None:
        self.trainer = trainer

    def score(self, questions: Sequence[Question]) -> list[Result]:
        stories, candidates = [each.story for each in questions], [list(each.candidates) for each in questions]
        examples, cut = self.trainer.processor.encode(stories, candidates)
        logits = self.trainer.logits(LabelledExamples(examples, [None] * len(cut), cut, candidates))
        if not all(np.isfinite(row).all() for row in logits):
            raise UserError(DIVERGED)
        return list(map(Scores, logits, cut))


def keep_predictions(folder: Path, data: StageData, split: str, result: SplitResult) -> dict[str, float]:
    """Write them with the user's columns. Returns the metrics, with the accuracy by group."""
    result = result.with_columns(data.own_columns.get(split), data.group_by)
    write_predictions(predictions_path(folder, split), result.predictions)
    return result.metrics


def score_choices(
    trainer: ChoiceTrainer, data: StageData, examples: LabelledExamples, split: str, folder: Path | None
) -> dict[str, float]:
    rows, picker = data.splits[split], Cached(Trained(trainer))  # the loss needs the logits too
    found = score_all(picker, list(map(Question.of, rows)), split)
    result = evaluate(picker, rows, split)
    if folder and is_test(split) and "story_id" in rows.column_names:
        write_answers(answers_path(folder, split), rows["story_id"], [row["prediction"] for row in result.predictions])
    metrics = keep_predictions(folder, data, split, result) if folder else result.metrics
    return metrics_of([scores.logits.numpy() for scores in found], examples) | metrics


def score_writing(
    trainer: GenerationTrainer, data: StageData, examples: WritingExamples, split: str, folder: Path | None
) -> dict[str, float]:
    metrics, outputs, args = trainer.measure(examples), trainer.write(examples.sources), trainer.args
    if folder:
        rows, train = data.splits[split], data.splits.get("train", data.unused_train)
        result = written_result(rows, outputs, train, judge=open_judge(args), bert_score=args.bert_score)
        for prediction, was_cut in zip(result.predictions, trainer.drafter.cuts(examples.sources), strict=True):
            prediction["cut"] = was_cut
        metrics |= keep_predictions(folder, data, split, result)
    return metrics


# By the kind of row. The others have their trainer's own figures, and no predictions.
SCORING: dict[str, Any] = {"choice": score_choices, "generation": score_writing}


def final_results(trainer: Any, data: StageData, tests: dict[str, Any], folder: Path | None) -> dict[str, float]:
    """`tests` are examples by split. Predictions go into `folder`, which one process alone has."""
    results: dict[str, float] = {}
    for split, examples in ({"validation": trainer.eval_dataset} | tests).items():
        if examples is None:
            continue
        if data.kind in SCORING:
            metrics = SCORING[data.kind](trainer, data, examples, split, folder)
        else:
            metrics = trainer.measure(examples)
        if data.kind != "text":
            metrics["rows_cut"] = examples.rows_cut
        results |= {f"{prefix_of(split)}_{key}": value for key, value in metrics.items()}
    return results
