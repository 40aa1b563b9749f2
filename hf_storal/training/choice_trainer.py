"""Fine-tuning on a choice task."""

import logging
from dataclasses import dataclass
from typing import ClassVar

from datasets import Dataset

from hf_storal.data.files.choices import check_choice_rows
from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.retrieval import RetrievalIndex, stored_index
from hf_storal.models import SCORERS, MoralChoiceProcessor
from hf_storal.models.heads import UNTRAINED_KEY
from hf_storal.training.labelled import LabelledExamples, choice_examples
from hf_storal.training.labelled_trainer import LabelledTrainer
from hf_storal.training.negatives import RedrawnExamples
from hf_storal.training.retrieving import RetrievalConfig, evaluation_index, training_index
from hf_storal.training.stage_config import StageConfig, option
from hf_storal.training.starting import Setup, Split

logger = logging.getLogger(__name__)


SUMMARIES = "; ".join(f"{name}: {scorer.summary}" for name, scorer in SCORERS.items())


@dataclass
class ChoiceConfig(RetrievalConfig, StageConfig):
    """The settings of `ChoiceTrainer`.

    Example:
        ```python
        args = ChoiceConfig(output_dir="runs/cpt", scoring="likelihood", learning_rate=3e-4)
        ```
    """

    USUAL_SCORING: ClassVar[str | None] = None  # in place of the family's
    IS_TRANSFER: ClassVar[bool] = False

    scoring: str | None = option(None, f"By default a choice checkpoint's own. {SUMMARIES}.", SCORERS)
    prompt: str | None = option(None, "The words between story and candidate. By default, they ask for a moral.")
    fresh_negatives: bool = option(
        False, "Each epoch, shuffle the candidates and draw the wrong ones from other training rows."
    )
    hard_negatives: int = option(0, "How many of a row's fresh negatives share words with its story.")

    def __post_init__(self) -> None:
        if self.hard_negatives < 0 or (self.hard_negatives and not self.fresh_negatives):
            raise UserError("hard_negatives is a count from 0, and needs fresh_negatives")
        super().__post_init__()


def follows_transfer(backbone: Backbone) -> bool:
    return bool(backbone.record and backbone.record.kind == "transfer")


def starts_afresh(backbone: Backbone, args: ChoiceConfig) -> bool:
    """A head, with its scoring, length and prompt, goes on only from one choice stage to the next."""
    has_borrowed_head = backbone.scoring in SCORERS and SCORERS[backbone.scoring].borrows_head
    return args.IS_TRANSFER or has_borrowed_head or follows_transfer(backbone)


def choice_processor(backbone: Backbone, args: ChoiceConfig, afresh: bool) -> MoralChoiceProcessor:
    asked = args.scoring or getattr(backbone.given_processor, "scoring", None)
    usual = args.USUAL_SCORING or backbone.traits.usual_scoring
    if afresh:
        return backbone.processor(asked or usual, backbone.length(args.max_seq_length), args.prompt or "")
    # Even a stage that only evaluates has another task than the transfer stage before it.
    prompt = args.prompt or ("" if not args.IS_TRANSFER and follows_transfer(backbone) else None)
    return backbone.processor(asked or backbone.scoring or usual, args.max_seq_length, prompt)


class ChoiceTrainer(LabelledTrainer):
    """Trains a model to pick a story's candidate. With validation rows, it ends with the most accurate weights.

    It takes the arguments of `StageTrainer`, with a `ChoiceConfig` and rows of `story`, `candidates` and `label`.

    Example:
        ```python
        args = ChoiceConfig(output_dir="runs/cpt", learning_rate=3e-4)
        trainer = ChoiceTrainer("google-t5/t5-small", args, read_choices("train.csv"), read_choices("valid.csv"))
        trainer.train()
        trainer.save_model()
        ```
    """

    config_class = ChoiceConfig

    def set_up(self, backbone: Backbone, args: ChoiceConfig, train: Split, validation: Split) -> Setup:
        afresh = train.rows is not None and starts_afresh(backbone, args)
        self.processor = choice_processor(backbone, args, afresh)
        self.layouts, self.method, scorer = self.processor.layouts, self.processor.scoring, self.processor.scorer
        if args.prompt and not scorer.takes_prompt:
            logger.warning("prompt has no effect here: scoring %r takes none", self.method)
        self.index = self._index(backbone, args, *train)
        self.processor.index, self.processor.uses_retrieval = self.index, self.index is not None
        examples = self.prepare_all(*train, labelled=True)
        if examples and args.fresh_negatives:
            examples = RedrawnExamples(examples, train.rows, self.processor, args.hard_negatives, args.seed)
        held_out = self.prepare_all(*validation, labelled=True)
        if args.dropout is None and (rate := scorer.usual_dropout(self.layouts)) is not None:
            backbone.set_dropout(rate)
        network = backbone.choice_model(self.method, new_head=afresh)
        network.freeze_unused()
        if scorer.needs_training and (afresh or self.method != backbone.scoring or backbone.is_untrained):
            setattr(network.config, UNTRAINED_KEY, True)
        markers = scorer.marker_ids(self.layouts)
        return Setup(network, examples, held_out, self.processor, markers, scorer.needs_whole_batch)

    def _index(
        self, backbone: Backbone, args: ChoiceConfig, train: Dataset | None, source: str
    ) -> RetrievalIndex | None:
        if train is None:
            return evaluation_index(args, stored_index(backbone))
        stories, answers = [], []
        if args.retrieve:
            check_choice_rows(train, source, labelled=True)
            choice_examples(train, self.processor, source)  # a bad row is named before the slow part
            stories, answers = train["story"][:], [row["candidates"][row["label"]] for row in train.to_list()]
        elif backbone.was_trained_with_retrieval:
            logger.warning("%s was trained with retrieval, and goes on without it; see retrieve", backbone.name)
        return training_index(args, stories, answers, self.layouts.max_length)

    def prepare(self, rows: Dataset, source: str, labelled: bool = False) -> LabelledExamples:
        check_choice_rows(rows, source, labelled=labelled)
        examples = choice_examples(rows, self.processor, source)
        self.processor.report_cut(examples.rows_cut, len(rows), source)
        return examples

    @staticmethod
    def check_rows(backbone: Backbone, args: ChoiceConfig, sources: dict[str, Dataset], trains: bool) -> None:
        processor = choice_processor(backbone, args, trains and starts_afresh(backbone, args))
        processor.scorer.check_start(backbone.stored)
        if trains and args.retrieve and args.retriever:
            Backbone(args.retriever, token=args.hub_token)
        for source, rows in sources.items():
            choice_examples(rows, processor, source)
