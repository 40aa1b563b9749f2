"""Training a student on a teacher's probabilities."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from hf_storal.errors import UserError
from hf_storal.inference.engine.precision import PRECISIONS
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.writer.tasks import MAX_DRAFTS
from hf_storal.models.batching import Example
from hf_storal.models.scorer_embedding import Embedding
from hf_storal.training.choice_trainer import ChoiceConfig, ChoiceTrainer
from hf_storal.training.labelled import LabelledExamples
from hf_storal.training.stage_config import option
from hf_storal.training.starting import Setup, Split

TAUGHT = "teacher_probabilities"  # a column of the training rows, and an array of their examples


@dataclass
class DistillConfig(ChoiceConfig):
    teacher: str | None = option(None, "Any model that `pick` takes, such as a server. By default the default model.")
    teacher_writer: str | None = option(None, "What writes the morals of stories alone. By default the teacher.")
    teacher_precision: str | None = option(None, "What those two compute in. By default as in `pick`.", PRECISIONS)
    teacher_drafts: int = option(1, "Drafts of each moral, of which the teacher keeps the best. Each costs time.")
    teacher_temperature: float = option(1.0, "Above 1 softens the teacher's probabilities, and below 1 sharpens them.")
    teacher_cache: str | None = option(None, "The folder for the teacher's work. By default in the Hugging Face cache.")
    story_sentences: bool = option(True, "Add a sentence of its story to each row that is made, as a wrong candidate.")

    def __post_init__(self) -> None:
        if self.fresh_negatives:
            raise UserError("fresh_negatives would draw candidates that the teacher has not scored")
        if not 1 <= self.teacher_drafts <= MAX_DRAFTS:
            raise UserError(f"teacher_drafts is from 1 to {MAX_DRAFTS}, not {self.teacher_drafts}")
        if not 0 < self.teacher_temperature < math.inf:
            raise UserError(f"teacher_temperature must be above 0, not {self.teacher_temperature}")
        super().__post_init__()


@dataclass
class TaughtExamples(LabelledExamples):
    probabilities: Any  # a list for each row

    def example(self, index: int, epoch: int) -> Example:
        return super().example(index, epoch) | {TAUGHT: np.array(self.probabilities[index], dtype=np.float32)}


def for_student(backbone: Backbone, args: Any) -> Any:
    """A sentence-transformers model starts from what it knows, and not from a new head."""
    if not (args.scoring or backbone.scoring) and backbone.is_embedder:
        args = copy.copy(args)
        args.scoring = Embedding.name
    return args


class DistillTrainer(ChoiceTrainer):
    """Its training rows also have `teacher_probabilities`, and their `label` is the teacher's pick."""

    config_class = DistillConfig

    def set_up(self, backbone: Backbone, args: ChoiceConfig, train: Split, validation: Split) -> Setup:
        setup = super().set_up(backbone, for_student(backbone, args), train, validation)
        if train.rows is None:
            return setup
        return replace(setup, train=TaughtExamples(**vars(setup.train), probabilities=train.rows[TAUGHT]))

    @staticmethod
    def check_rows(backbone: Backbone, args: ChoiceConfig, sources: dict[str, Dataset], trains: bool) -> None:
        ChoiceTrainer.check_rows(backbone, for_student(backbone, args), sources, trains)

    def mean_loss(self, model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        output = model(**{key: value for key, value in batch.items() if key != TAUGHT})
        log_probs = output.logits.float().log_softmax(-1).masked_fill(~batch["candidate_mask"], 0)
        of_pick, of_all = log_probs.gather(1, batch["labels"][:, None])[:, 0], (batch[TAUGHT] * log_probs).sum(-1)
        # The teacher's probabilities take the place of its pick in the scorer's own loss. Whatever else that loss
        # holds stays, such as the other rows' candidates, which `embedding` takes as wrong answers too.
        return output.loss + (of_pick - of_all).mean()
