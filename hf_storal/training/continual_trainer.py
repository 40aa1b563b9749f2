"""Continual pre-training. The result is a stock language model."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from datasets import Dataset

from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import FAMILIES
from hf_storal.models.layouts import Layouts
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS
from hf_storal.training.objectives import OBJECTIVES, TextExamples, block_length, choose_objective
from hf_storal.training.stage_config import StageConfig, option
from hf_storal.training.starting import Setup, Split
from hf_storal.training.token_loss_trainer import TokenLossTrainer
from hf_storal.training.token_stream import build_streams

MAX_HELD_OUT_TEXTS = 500


USUAL_OBJECTIVES = ", ".join(f"{family.objectives[0]} for {family.title}" for family in FAMILIES.values())


@dataclass
class ContinualConfig(StageConfig):
    """The settings of `ContinualTrainer`.

    Example:
        ```python
        args = ContinualConfig(output_dir="runs/t", objective="mix", max_seq_length=256)
        ```
    """

    METRICS: ClassVar[tuple[str, ...]] = ("loss",)

    objective: str | None = option(None, f"By default {USUAL_OBJECTIVES}.", OBJECTIVES)
    validation_split_percentage: float = option(5, "The share of text held out when no validation data is given.")
    shuffle_texts: bool = option(False, "Shuffle the texts before they are joined into blocks, as ATOMIC needs.")

    def __post_init__(self) -> None:
        if not 0 <= self.validation_split_percentage <= 50:
            raise UserError(f"validation_split_percentage is from 0 to 50, not {self.validation_split_percentage}")
        super().__post_init__()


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

    It takes the arguments of `StageTrainer`, with a `ContinualConfig` and rows of `text`.

    Example:
        ```python
        texts = Dataset.from_dict({"text": stories})
        trainer = ContinualTrainer("google-t5/t5-small", ContinualConfig(output_dir="runs/t"), texts)
        trainer.train()
        trainer.save_model()
        ```
    """

    keeps_best = False
    config_class = ContinualConfig

    def set_up(self, backbone: Backbone, args: ContinualConfig, train: Split, validation: Split) -> Setup:
        self.layouts = plain_layouts(backbone, args)
        self.method = choose_objective(args.objective, self.layouts)
        self.mask_seed = args.seed
        self.shuffle_texts = args.shuffle_texts
        examples = held_out = None
        if train.rows is not None:
            every = None
            if validation.rows is None and args.validation_split_percentage:
                every = max(round(100 / args.validation_split_percentage), len(train.rows) // MAX_HELD_OUT_TEXTS)
            examples, held_out = self._examples(*train, every)
        held_out = self.prepare_all(*validation) or held_out or None
        return Setup(backbone.language_model(), examples, held_out)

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
    def check_rows(backbone: Backbone, args: ContinualConfig, sources: dict[str, Dataset], trains: bool) -> None:
        layouts = plain_layouts(backbone, args)
        choose_objective(args.objective, layouts)
        for source, rows in sources.items():
            check_texts(rows, layouts, source)
