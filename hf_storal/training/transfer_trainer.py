"""Supervised transfer on a classification task. Choice tasks, such as SWAG, use ChoiceTrainer."""

import logging
from dataclasses import dataclass
from typing import ClassVar

from datasets import ClassLabel, Dataset

from hf_storal.data.several_tasks import label_names_of
from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.training.choice_trainer import ChoiceConfig
from hf_storal.training.continual_trainer import check_texts, plain_layouts
from hf_storal.training.labelled import LabelledExamples, classification_examples
from hf_storal.training.labelled_trainer import LabelledTrainer
from hf_storal.training.stage_config import option
from hf_storal.training.starting import Setup, Split

logger = logging.getLogger(__name__)


@dataclass
class TransferConfig(ChoiceConfig):
    """The settings of `TransferTrainer` and `MultiTaskTrainer`, or of `ChoiceTrainer` on a transfer task such as SWAG.

    The learning rate and the length are TransBERT's. The fields that it has from `ChoiceConfig` are for choice rows.

    Example:
        ```python
        args = TransferConfig(output_dir="runs/mnli", num_train_epochs=1)
        ```
    """

    USUAL_SCORING: ClassVar[str | None] = "pair"
    IS_TRANSFER: ClassVar[bool] = True

    learning_rate: float = option(5e-5, "The peak learning rate.")
    max_seq_length: int | None = option(128, "Tokens in a sequence.")
    task_temperature: float = option(
        1.0, "With transfer_tasks: 1 samples by size, and more evens out the tasks' shares."
    )

    def __post_init__(self) -> None:
        if not self.task_temperature > 0:
            raise UserError(f"task_temperature must be above 0, not {self.task_temperature}")
        super().__post_init__()


class TransferTrainer(LabelledTrainer):
    """Trains a model to classify texts, or pairs of texts, as a middle stage.

    It takes the arguments of `StageTrainer`, with a `TransferConfig` and rows of `text`, `label` and, if there are
    pairs, `text_pair`.

    Example:
        ```python
        rows = Dataset.from_dict({"text": premises, "text_pair": hypotheses, "label": labels})
        trainer = TransferTrainer("google-bert/bert-base-uncased", TransferConfig(output_dir="runs/mnli"), rows)
        trainer.train()
        trainer.save_model()
        ```
    """

    method = "classification"
    config_class = TransferConfig

    def set_up(self, backbone: Backbone, args: TransferConfig, train: Split, validation: Split) -> Setup:
        self.layouts = plain_layouts(backbone, args)
        for name in ("scoring", "prompt", "fresh_negatives", "retrieve"):
            if getattr(args, name):
                logger.warning("%s has no effect here: the rows have no candidates", name)
        stored_names = list(backbone.stored.get("id2label", {}).values())
        self.classes = stored_names if train.rows is None else label_names_of(train.rows)
        if len(self.classes) < 2:
            raise UserError("a classification task needs training rows, with labels for two or more classes")
        examples, held_out = self.prepare_all(*train), self.prepare_all(*validation)
        classifier = backbone.transfer_model(self.classes, new_head=examples is not None)
        classifier.freeze_unused()
        return Setup(classifier, examples, held_out)

    def prepare(self, rows: Dataset, source: str) -> LabelledExamples:
        if isinstance(rows.features.get("label"), ClassLabel) and label_names_of(rows) != self.classes:
            raise UserError(f"{source}: its classes are {label_names_of(rows)}, and the model's are {self.classes}")
        examples = classification_examples(rows, self.layouts, self.classes, source)
        for row, label in enumerate(examples.labels, 1):
            if label not in range(len(self.classes)):
                raise UserError(f"{source}, row {row}: label {label!r} is not from 0 to {len(self.classes) - 1}")
        if examples.rows_cut:
            length = self.layouts.max_length
            logger.warning("%s: %d of %d rows were cut to %d tokens", source, examples.rows_cut, len(rows), length)
        return examples

    @staticmethod
    def check_rows(backbone: Backbone, args: TransferConfig, sources: dict[str, Dataset], trains: bool) -> None:
        for source, rows in sources.items():
            check_texts(rows, plain_layouts(backbone, args), source)
