"""A finished model's figures on a stage's validation and test rows."""

from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_storal.data.loading import StageData
from hf_storal.evaluation.predictions import predictions_path, write_answers, write_predictions
from hf_storal.evaluation.scoring import score_split
from hf_storal.evaluation.writing.scoring import score_written
from hf_storal.records import SPLIT_PREFIXES
from hf_storal.stages.outputs import ANSWERS_FILE
from hf_storal.training.choice_trainer import ChoiceTrainer
from hf_storal.training.generation_trainer import GenerationTrainer, Lessons, open_judge
from hf_storal.training.labelled import LabelledExamples
from hf_storal.training.labelled_trainer import metrics_of, probabilities_of


def score_choices(
    trainer: ChoiceTrainer, rows: Dataset, examples: LabelledExamples, split: str, folder: Path | None, _: Any
) -> dict[str, float]:
    logits, blind = trainer.logits(examples), None
    if any(label is not None for label in examples.labels):
        no_story, _ = trainer.processor.encode([""] * len(rows), rows["candidates"][:])
        blind = probabilities_of(trainer.logits(LabelledExamples(no_story, examples.labels, 0, examples.answers)))
    metrics, predictions = score_split(rows, probabilities_of(logits), blind)
    if folder:
        write_predictions(predictions_path(folder, split), predictions)
        if split == "test" and "story_id" in rows.column_names:
            write_answers(folder / ANSWERS_FILE, rows["story_id"], [row["prediction"] for row in predictions])
    return metrics_of(logits, examples) | metrics


def score_writing(
    trainer: GenerationTrainer, rows: Dataset, examples: Lessons, split: str, folder: Path | None, train: Dataset | None
) -> dict[str, float]:
    metrics, outputs, args = trainer.measure(examples), trainer.write(examples.sources), trainer.args
    if folder:
        scores, predictions = score_written(rows, outputs, train, judge=open_judge(args), bert_score=args.bert_score)
        write_predictions(predictions_path(folder, split), predictions)
        metrics |= scores
    return metrics


# By the kind of row. The others have their trainer's own figures, and no predictions.
SCORING: dict[str, Any] = {"choice": score_choices, "generation": score_writing}


def final_results(trainer: Any, data: StageData, test_examples: Any, folder: Path | None) -> dict[str, float]:
    """Predictions go into `folder`, which the first process alone has."""
    results: dict[str, float] = {}
    for split, examples in (("validation", trainer.eval_dataset), ("test", test_examples)):
        if examples is None:
            continue
        if data.kind in SCORING:
            train = data.splits.get("train", data.unused_train)
            metrics = SCORING[data.kind](trainer, data.splits[split], examples, split, folder, train)
        else:
            metrics = trainer.measure(examples)
        if data.kind != "text":
            metrics["rows_cut"] = examples.rows_cut
        results |= {f"{SPLIT_PREFIXES[split]}_{key}": value for key, value in metrics.items()}
    return results
