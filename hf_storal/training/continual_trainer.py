"""Continual pre-training. The result is a stock language model."""

from typing import Any

import torch
from datasets import Dataset

from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models.layouts import Layouts
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS
from hf_storal.training.continual_config import ContinualConfig
from hf_storal.training.objectives import OBJECTIVES, TextExamples, block_length, choose_objective
from hf_storal.training.stage_config import StageConfig
from hf_storal.training.starting import open_backbone
from hf_storal.training.token_loss_trainer import TokenLossTrainer
from hf_storal.training.token_stream import build_streams

MAX_HELD_OUT_TEXTS = 500


def plain_layouts(backbone: Backbone, args: StageConfig) -> Layouts:
    """For text with no candidates, where the scoring makes no difference."""
    return backbone.processor(backbone.traits.usual_scoring, backbone.length(args.max_seq_length)).layouts


def check_texts(rows: Dataset, layouts: Layouts, source: str) -> None:
    if "text" not in rows.column_names:
        raise UserError(f"{source}: continual pre-training needs a column named text")
    texts = rows["text"][:: len(rows) // COVERAGE_ROWS + 1]
    layouts.vocabulary.check_coverage([text[:2000] for text in texts if text], source)


class ContinualTrainer(TokenLossTrainer):
    """Goes on pre-training a model. Without `eval_dataset`, it holds some text out.

    Args:
        model: A folder or Hub id, of a model or a peft adapter, or a loaded model. One that has the right head is
            trained in place.
        args: A `ContinualConfig`, or plain `TrainingArguments`.
        train_dataset: A `Dataset` of `text`.
        eval_dataset: The same, or a dict of them by name.
        sources: What messages call those two.
        processing_class: A tokenizer or processor. By default the checkpoint's.
        **kwargs: Those of `Trainer`, such as `compute_metrics`, `compute_loss_func` and `callbacks`.

    Example:
        ```python
        texts = Dataset.from_dict({"text": stories})
        trainer = ContinualTrainer("google-t5/t5-small", ContinualConfig(output_dir="runs/t"), texts)
        trainer.train()
        trainer.save_model()
        ```
    """

    keeps_best = False

    def __init__(
        self,
        model: Any,
        args: ContinualConfig | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Any = None,
        sources: tuple[str, str] = ("train_dataset", "eval_dataset"),
        processing_class: Any = None,
        **kwargs: Any,
    ) -> None:
        args = ContinualConfig.of(args)
        backbone = open_backbone(model, args, processing_class)
        self.layouts = plain_layouts(backbone, args)
        self.method = choose_objective(args.objective, self.layouts)
        self.mask_seed = args.seed
        self.shuffle_texts = args.shuffle_texts
        train = held_out = None
        if train_dataset is not None:
            every = None
            if eval_dataset is None and args.validation_split_percentage:
                every = max(round(100 / args.validation_split_percentage), len(train_dataset) // MAX_HELD_OUT_TEXTS)
            train, held_out = self._examples(train_dataset, sources[0], every)
        held_out = self.prepare_all(eval_dataset, sources[1]) or held_out or None
        super().__init__(
            backbone.language_model(), args, train, held_out, backbone.tokenizer, backbone, model, **kwargs
        )

    def _examples(self, rows: Dataset, source: str, hold_out_every: int | None) -> list[TextExamples]:
        layouts = self.layouts
        check_texts(rows, layouts, source)
        if self.shuffle_texts:
            rows = rows.shuffle(seed=0, keep_in_memory=True)  # one order, so that all seeds hold out the same texts
        separator, by_word = layouts.text_frame[2], OBJECTIVES[self.method].by_word
        streams = build_streams(rows, layouts.vocabulary, separator, block_length(layouts), by_word, hold_out_every)
        if not streams[0].length:
            raise UserError(f"{source}: there is no text")
        return [TextExamples(stream, layouts, self.method, self.mask_seed) for stream in streams]

    def prepare(self, rows: Dataset, source: str) -> TextExamples:
        return self._examples(rows, source, None)[0]

    def mean_loss(self, model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return OBJECTIVES[self.method].mean_loss(model, self.model, batch)

    @staticmethod
    def rehearse(backbone: Backbone, args: ContinualConfig, sources: dict[str, Dataset], trains: bool) -> None:
        layouts = plain_layouts(backbone, args)
        choose_objective(args.objective, layouts)
        for source, rows in sources.items():
            check_texts(rows, layouts, source)
