"""Continual pre-training. The result is an ordinary seq2seq or masked language model."""

import logging
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset

from hf_storal.errors import UserError
from hf_storal.inference.backbone import Backbone
from hf_storal.inference.t5_blocks import use_fused_gelu, use_lean_blocks
from hf_storal.models.batching import IGNORED
from hf_storal.models.layouts import Layouts
from hf_storal.models.modeling_encoder_moral_choice import masked_lm_head_name
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS
from hf_storal.training.base_trainer import StageTrainer, open_backbone
from hf_storal.training.configs import ContinualConfig
from hf_storal.training.loader import label_count, micro_batches
from hf_storal.training.objectives import TextExamples, block_length, choose_objective
from hf_storal.training.token_stream import build_streams

logger = logging.getLogger(__name__)

MAX_HELD_OUT_TEXTS = 500
ROWS_AT_ONCE = 64


def continual_layouts(backbone: Backbone, args: ContinualConfig) -> Layouts:
    return backbone.processor("marker", backbone.length(args.max_seq_length)).layouts


def check_texts(rows: Dataset, layouts: Layouts, source: str) -> None:
    if "text" not in rows.column_names:
        raise UserError(f"{source}: continual pre-training needs a column named text")
    texts = rows["text"][:: len(rows) // COVERAGE_ROWS + 1]
    layouts.vocabulary.check_coverage([text[:2000] for text in texts if text], source)


class ContinualTrainer(StageTrainer):
    """Takes a model's name or folder, and Datasets of `text`. Without `eval_dataset`, it holds some text out."""

    keeps_best = False

    def __init__(
        self,
        model: str | Path | Backbone,
        args: ContinualConfig | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Dataset | None = None,
        sources: tuple[str, str] = ("train_dataset", "eval_dataset"),
        **kwargs: Any,
    ) -> None:
        args = args or ContinualConfig()
        backbone = open_backbone(model, args)
        self.layouts = continual_layouts(backbone, args)
        self.method = choose_objective(args.objective, self.layouts)
        self.mask_seed = args.seed
        self.shuffle_texts = args.shuffle_texts
        train = held_out = None
        if train_dataset is not None:
            every = None
            if eval_dataset is None and args.validation_split_percentage:
                every = max(round(100 / args.validation_split_percentage), len(train_dataset) // MAX_HELD_OUT_TEXTS)
            train, held_out = self._examples(train_dataset, sources[0], every)
        if eval_dataset is not None:
            held_out = self.prepare(eval_dataset, sources[1])
        language_model = backbone.language_model()
        if self.layouts.is_t5:
            use_lean_blocks(language_model.encoder)
            use_fused_gelu(language_model)
        super().__init__(language_model, args, train, held_out or None, backbone.tokenizer, **kwargs)

    def _examples(self, rows: Dataset, source: str, hold_out_every: int | None) -> list[TextExamples]:
        layouts = self.layouts
        check_texts(rows, layouts, source)
        if self.shuffle_texts:
            rows = rows.shuffle(seed=0, keep_in_memory=True)  # one order, so that all seeds hold out the same texts
        streams = build_streams(
            rows, layouts.vocabulary, layouts.end[0], block_length(layouts), self.method == "wwm", hold_out_every
        )
        if not streams[0].length:
            raise UserError(f"{source}: there is no text")
        return [TextExamples(stream, layouts, self.method, self.mask_seed) for stream in streams]

    def prepare(self, rows: Dataset, source: str) -> TextExamples:
        return self._examples(rows, source, None)[0]

    def mean_loss(self, model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        if self.layouts.is_t5:
            return model(**batch, use_cache=False).loss
        # The vocabulary projection is wasted on the 85% of positions that have no label.
        is_hidden = batch["labels"] != IGNORED
        head = getattr(self.model, masked_lm_head_name(self.layouts.backbone_type))
        with head.register_forward_pre_hook(lambda _, inputs: (inputs[0][is_hidden],)):
            output = model(**batch | {"labels": batch["labels"][is_hidden]})
        return output.loss if is_hidden.any() else output.logits.sum()

    @torch.no_grad()
    def measure(self, examples: TextExamples) -> dict[str, float]:
        """The loss per predicted token, always under the same masks."""
        rows, losses = self.own_rows(len(examples)), []
        for start in range(0, len(rows), ROWS_AT_ONCE):
            group = [examples.example(row, epoch=0) for row in rows[start : start + ROWS_AT_ONCE]]
            for batch in micro_batches(group, self.pad_token_id, self.batch_tokens):
                with self.evaluating():
                    losses.append((float(self.mean_loss(self.model, self._prepare_inputs(batch))), label_count(batch)))
        losses = self.from_all_processes(losses)
        return {"loss": sum(loss * count for loss, count in losses) / max(sum(count for _, count in losses), 1)}
