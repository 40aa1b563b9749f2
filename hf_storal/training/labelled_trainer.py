"""Accuracy and predictions, for the trainers whose rows each have one right answer."""

from statistics import fmean
from typing import Any

import numpy as np
import torch
from transformers.modeling_outputs import MultipleChoiceModelOutput
from transformers.trainer_utils import PredictionOutput

from hf_storal.errors import UserError
from hf_storal.evaluation.statistics import accuracy_with_interval
from hf_storal.models.batching import IGNORED, score_examples, stack
from hf_storal.models.ranking import pick
from hf_storal.progress import progress_bar
from hf_storal.training.labelled import LabelledExamples
from hf_storal.training.stage_trainer import DIVERGED, StageTrainer


def probabilities_of(logits: list[np.ndarray]) -> list[list[float]]:
    return [torch.from_numpy(row).softmax(-1).tolist() for row in logits]


def metrics_of(logits: list[np.ndarray], examples: LabelledExamples) -> dict[str, float]:
    labels = {row: label for row, label in enumerate(examples.labels) if label is not None}
    if not labels:
        return {}
    if not all(np.isfinite(logits[row]).all() for row in labels):
        raise UserError(DIVERGED)
    loss = fmean(float(-torch.from_numpy(logits[row]).log_softmax(-1)[label]) for row, label in labels.items())
    probabilities, answers = probabilities_of(logits), examples.answers[:]
    picks = [pick(answers[row], probabilities[row]) for row in labels]
    return {"loss": loss, **accuracy_with_interval(picks, list(labels.values()), [answers[row] for row in labels])}


class LabelledTrainer(StageTrainer):
    def logits(self, examples: LabelledExamples) -> list[np.ndarray]:
        """Every row's logits, each computed by one process."""
        rows = self.own_rows(len(examples))
        own = [examples.examples[row] for row in rows]
        hidden = self.args.disable_tqdm or not self.is_world_process_zero()
        with self.evaluating(), progress_bar("scoring", len(own), hidden) as bar:

            def on_rows_done(count: int) -> None:
                bar.update(count)
                self.on_rows_scored()

            scores = score_examples(self.model, own, self.pad_token_id, self.batch_tokens, on_rows_done)
        by_row = dict(self.from_all_processes([(row, score.numpy()) for row, score in zip(rows, scores, strict=True)]))
        return [by_row[row] for row in range(len(examples))]

    def measure(self, examples: LabelledExamples) -> dict[str, float]:
        return self._judge(examples).metrics

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        examples = self.prepare(test_dataset, metric_key_prefix)
        output = self._judge(examples)
        metrics = output.metrics | {"rows_cut": examples.rows_cut}
        metrics = {f"{metric_key_prefix}_{key}": value for key, value in metrics.items()}
        self.control = self.callback_handler.on_predict(self.args, self.state, self.control, metrics)
        return output._replace(metrics=metrics)

    def _judge(self, examples: LabelledExamples) -> PredictionOutput:
        logits = self.logits(examples)
        metrics, padded = metrics_of(logits, examples), torch.from_numpy(stack(logits, torch.finfo(torch.float32).min))
        labels = torch.tensor([IGNORED if label is None else label for label in examples.labels])
        predictions, known = self.for_metrics(padded, labels), labels != IGNORED
        if metrics and self.compute_loss_func:
            output = MultipleChoiceModelOutput(logits=padded[known])
            metrics["loss"] = float(self.compute_loss_func(output, labels[known], num_items_in_batch=known.sum()))
        if metrics:
            metrics |= self.own_metrics(predictions, labels.numpy())
        return PredictionOutput(predictions, labels.numpy(), metrics)
