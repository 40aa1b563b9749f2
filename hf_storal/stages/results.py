"""A finished model's figures on a stage's validation and test rows."""

from pathlib import Path
from typing import Any

from hf_storal.data.loading import StageData
from hf_storal.evaluation.groups import group_metrics, with_own_columns
from hf_storal.evaluation.predictions import Row, predictions_path, write_answers, write_predictions
from hf_storal.evaluation.scoring import score_split
from hf_storal.evaluation.writing.scoring import score_written
from hf_storal.stages.outputs import answers_path
from hf_storal.store.records import is_test, prefix_of
from hf_storal.training.choice_trainer import ChoiceTrainer
from hf_storal.training.generation_trainer import GenerationTrainer, Lessons, open_judge
from hf_storal.training.labelled import LabelledExamples
from hf_storal.training.labelled_trainer import metrics_of, probabilities_of


def keep_predictions(folder: Path, data: StageData, split: str, predictions: list[Row]) -> dict[str, float]:
    """Write them with the user's columns. Returns the accuracy by group."""
    predictions = with_own_columns(predictions, data.own_columns.get(split))
    write_predictions(predictions_path(folder, split), predictions)
    return group_metrics(predictions, data.group_by)


def score_choices(
    trainer: ChoiceTrainer, data: StageData, examples: LabelledExamples, split: str, folder: Path | None
) -> dict[str, float]:
    rows, logits, blind = data.splits[split], trainer.logits(examples), None
    if any(label is not None for label in examples.labels):
        no_story, _ = trainer.processor.encode([""] * len(rows), rows["candidates"][:])
        blind = probabilities_of(trainer.logits(LabelledExamples(no_story, examples.labels, [], examples.answers)))
    metrics, predictions = score_split(rows, probabilities_of(logits), blind, cut=examples.cut)
    if folder:
        metrics |= keep_predictions(folder, data, split, predictions)
        if is_test(split) and "story_id" in rows.column_names:
            write_answers(answers_path(folder, split), rows["story_id"], [row["prediction"] for row in predictions])
    return metrics_of(logits, examples) | metrics


def score_writing(
    trainer: GenerationTrainer, data: StageData, examples: Lessons, split: str, folder: Path | None
) -> dict[str, float]:
    metrics, outputs, args = trainer.measure(examples), trainer.write(examples.sources), trainer.args
    if folder:
        rows, train = data.splits[split], data.splits.get("train", data.unused_train)
        scores, predictions = score_written(rows, outputs, train, judge=open_judge(args), bert_score=args.bert_score)
        for prediction, was_cut in zip(predictions, trainer.drafter.cuts(examples.sources), strict=True):
            prediction["cut"] = was_cut
        metrics |= scores | keep_predictions(folder, data, split, predictions)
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
