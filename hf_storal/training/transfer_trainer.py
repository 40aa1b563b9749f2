"""Supervised transfer on a classification task. Choice tasks, such as SWAG, use ChoiceTrainer."""

import logging
from typing import Any

from datasets import ClassLabel, Dataset

from hf_storal.data.tasks.several import label_names_of
from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.training.continual_trainer import check_texts, plain_layouts
from hf_storal.training.labelled import LabelledExamples, classification_examples
from hf_storal.training.labelled_trainer import LabelledTrainer
from hf_storal.training.starting import open_backbone
from hf_storal.training.transfer_config import TransferConfig

logger = logging.getLogger(__name__)


class TransferTrainer(LabelledTrainer):
    """Trains a model to classify texts, or pairs of texts, as a middle stage.

    Args:
        model: A folder or Hub id, of a model or a peft adapter, or a loaded model. One that has the right head is
            trained in place.
        args: A `TransferConfig`, or plain `TrainingArguments`.
        train_dataset: A `Dataset` of `text`, optional `text_pair`, and `label`.
        eval_dataset: The same, or a dict of them by name.
        sources: What messages call those two.
        processing_class: A tokenizer or processor. By default the checkpoint's.
        **kwargs: Those of `Trainer`, such as `compute_metrics`, `compute_loss_func` and `callbacks`.

    Example:
        ```python
        rows = Dataset.from_dict({"text": premises, "text_pair": hypotheses, "label": labels})
        trainer = TransferTrainer("google-bert/bert-base-uncased", TransferConfig(output_dir="runs/mnli"), rows)
        trainer.train()
        trainer.save_model()
        ```
    """

    method = "classification"

    def __init__(
        self,
        model: Any,
        args: TransferConfig | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Any = None,
        sources: tuple[str, str] = ("train_dataset", "eval_dataset"),
        processing_class: Any = None,
        **kwargs: Any,
    ) -> None:
        args = TransferConfig.of(args)
        backbone = open_backbone(model, args, processing_class)
        self.layouts = plain_layouts(backbone, args)
        for name in ("scoring", "prompt", "fresh_negatives", "retrieve"):
            if getattr(args, name):
                logger.warning("%s has no effect here: the rows have no candidates", name)
        stored_names = list(backbone.stored.get("id2label", {}).values())
        self.classes = stored_names if train_dataset is None else label_names_of(train_dataset)
        if len(self.classes) < 2:
            raise UserError("a classification task needs training rows, with labels for two or more classes")
        train = self.prepare_all(train_dataset, sources[0])
        validation = self.prepare_all(eval_dataset, sources[1])
        classifier = backbone.transfer_model(self.classes, new_head=train is not None)
        classifier.freeze_unused()
        super().__init__(classifier, args, train, validation, backbone.tokenizer, backbone, model, **kwargs)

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
    def rehearse(backbone: Backbone, args: TransferConfig, sources: dict[str, Dataset], trains: bool) -> None:
        for source, rows in sources.items():
            check_texts(rows, plain_layouts(backbone, args), source)
