"""Supervised transfer on a classification task. Choice tasks, such as SWAG, use ChoiceTrainer."""

import logging
from pathlib import Path
from typing import Any

from datasets import ClassLabel, Dataset

from hf_storal.errors import UserError
from hf_storal.inference.backbone import Backbone
from hf_storal.training.base_trainer import open_backbone
from hf_storal.training.configs import TransferConfig
from hf_storal.training.labelled import LabelledExamples, classification_examples, labels_of
from hf_storal.training.labelled_trainer import LabelledTrainer

logger = logging.getLogger(__name__)


def label_names_of(rows: Dataset) -> list[str]:
    feature = rows.features.get("label")
    if isinstance(feature, ClassLabel):
        return list(feature.names)
    return [str(label) for label in range(max((x for x in labels_of(rows) if isinstance(x, int)), default=0) + 1)]


class TransferTrainer(LabelledTrainer):
    """Takes a model's name or folder, and Datasets of `text`, optional `text_pair`, and `label`."""

    method = "classification"

    def __init__(
        self,
        model: str | Path | Backbone,
        args: TransferConfig | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Dataset | None = None,
        sources: tuple[str, str] = ("train_dataset", "eval_dataset"),
        **kwargs: Any,
    ) -> None:
        args = args or TransferConfig()
        backbone = open_backbone(model, args)
        self.layouts = backbone.processor("pair", args.max_seq_length).layouts
        stored_names = list(backbone.stored.get("id2label", {}).values())
        self.classes = stored_names if train_dataset is None else label_names_of(train_dataset)
        if len(self.classes) < 2:
            raise UserError("a classification task needs training rows, with labels for two or more classes")
        train = None if train_dataset is None else self.prepare(train_dataset, sources[0])
        validation = None if eval_dataset is None else self.prepare(eval_dataset, sources[1])
        classifier = backbone.transfer_model(self.classes, new_head=train is not None)
        classifier.freeze_unused()
        super().__init__(classifier, args, train, validation, backbone.tokenizer, **kwargs)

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
