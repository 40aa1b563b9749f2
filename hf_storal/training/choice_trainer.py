"""Fine-tuning on a choice task."""

from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_storal.data.files.reading import check_choice_rows
from hf_storal.inference.backbone import Backbone
from hf_storal.models import MoralChoiceProcessor
from hf_storal.models.processing_moral_choice import MAX_CANDIDATES
from hf_storal.stages.lineage import parent_record
from hf_storal.training.base_trainer import open_backbone
from hf_storal.training.configs import ChoiceConfig, TransferConfig
from hf_storal.training.labelled import LabelledExamples, choice_examples
from hf_storal.training.labelled_trainer import LabelledTrainer
from hf_storal.training.negatives import RedrawnExamples


def follows_transfer(backbone: Backbone) -> bool:
    parent = parent_record(backbone)
    return bool(parent and parent.kind == "transfer")


def starts_afresh(backbone: Backbone, args: ChoiceConfig) -> bool:
    """A head, with its scoring, length and prompt, goes on only from one choice stage to the next."""
    return isinstance(args, TransferConfig) or backbone.scoring == "nli" or follows_transfer(backbone)


def choice_processor(backbone: Backbone, args: ChoiceConfig, afresh: bool) -> MoralChoiceProcessor:
    is_transfer = isinstance(args, TransferConfig)
    usual = "pair" if is_transfer else "marker"
    if afresh:
        return backbone.processor(args.scoring or usual, backbone.length(args.max_seq_length), args.prompt or "")
    # Even a stage that only evaluates has another task than the transfer stage before it.
    prompt = args.prompt or ("" if not is_transfer and follows_transfer(backbone) else None)
    return backbone.processor(args.scoring or backbone.scoring or usual, args.max_seq_length, prompt)


class ChoiceTrainer(LabelledTrainer):
    """Takes a model's name or folder, and Datasets of `story`, `candidates` and `label`.

    With validation rows, `train()` ends with the weights of the best validation accuracy.
    """

    def __init__(
        self,
        model: str | Path | Backbone,
        args: ChoiceConfig | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Dataset | None = None,
        sources: tuple[str, str] = ("train_dataset", "eval_dataset"),
        **kwargs: Any,
    ) -> None:
        args = args or ChoiceConfig()
        backbone = open_backbone(model, args)
        afresh = train_dataset is not None and starts_afresh(backbone, args)
        self.processor = choice_processor(backbone, args, afresh)
        self.layouts, self.method = self.processor.layouts, self.processor.scoring
        train = None if train_dataset is None else self.prepare(train_dataset, sources[0], labelled=True)
        if train and args.fresh_negatives:
            train = RedrawnExamples(train, train_dataset, self.processor, args.hard_negatives, args.seed)
        validation = None if eval_dataset is None else self.prepare(eval_dataset, sources[1], labelled=True)
        scorer = backbone.choice_model(self.processor.scoring, new_head=afresh)
        scorer.freeze_unused()
        markers: list[int] = []
        if self.processor.scoring.startswith("marker"):
            markers = self.layouts.sentinels[: MAX_CANDIDATES + 1] if self.layouts.is_t5 else self.layouts.markers(1)
        super().__init__(scorer, args, train, validation, self.processor, markers, **kwargs)

    def prepare(self, rows: Dataset, source: str, labelled: bool = False) -> LabelledExamples:
        check_choice_rows(rows, source, labelled=labelled)
        examples = choice_examples(rows, self.processor, source)
        self.processor.report_cut(examples.rows_cut, len(rows), source)
        return examples
