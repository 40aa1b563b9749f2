"""The loss per predicted token, for the trainers of stock language models."""

from functools import reduce

import torch
from transformers.trainer_pt_utils import nested_concat

from hf_storal.models.batching import IGNORED
from hf_storal.training.loader import Examples, label_count, micro_batches
from hf_storal.training.stage_trainer import StageTrainer

ROWS_AT_ONCE = 64


class TokenLossTrainer(StageTrainer):
    @torch.no_grad()
    def measure(self, examples: Examples) -> dict[str, float]:
        """Always on the first epoch's examples, and so under the same masks."""
        rows, losses, outputs = self.own_rows(len(examples)), [], []
        for start in range(0, len(rows), ROWS_AT_ONCE):
            group = [examples.example(row, epoch=0) for row in rows[start : start + ROWS_AT_ONCE]]
            for batch in map(self._prepare_inputs, micro_batches(group, self.pad_token_id, self.batch_tokens)):
                with self.evaluating():
                    loss = self.compute_loss(self.model, batch, self.wants_predictions, label_count(batch))
                if self.wants_predictions:
                    loss, output = loss
                    outputs.append((self.for_metrics(output.logits, batch["labels"]), batch["labels"].cpu().numpy()))
                losses.append((float(loss), label_count(batch)))
                self.on_rows_scored()
        losses, outputs = self.from_all_processes(losses), self.from_all_processes(outputs)
        metrics = {"loss": sum(loss * count for loss, count in losses) / max(sum(count for _, count in losses), 1)}
        if outputs:
            metrics |= self.own_metrics(*reduce(lambda all_, more: nested_concat(all_, more, IGNORED), outputs))
        return metrics
