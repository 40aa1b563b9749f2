"""Supervised transfer on several tasks at once, with a head each."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from datasets import Dataset
from transformers.trainer_utils import PredictionOutput

from hf_storal.data.files.choices import check_choice_rows
from hf_storal.data.several_tasks import join_tasks, label_names_of, split_tasks
from hf_storal.errors import UserError
from hf_storal.hub.usage import SEVERAL
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import MoralChoiceProcessor
from hf_storal.models.batching import Example
from hf_storal.store.records import group_key
from hf_storal.training.labelled import LabelledExamples, choice_examples, classification_examples
from hf_storal.training.labelled_trainer import LabelledTrainer, metrics_of
from hf_storal.training.stage_config import StageConfig
from hf_storal.training.starting import Setup, Split
from hf_storal.training.transfer_trainer import TransferConfig

logger = logging.getLogger(__name__)

SCORING = "pair"  # of a choice task, whose head is one output
Tasks: TypeAlias = Mapping[str, Dataset] | Dataset  # by name, or as `join_tasks` gives them


def by_name(tasks: Tasks) -> dict[str, Dataset]:
    return split_tasks(tasks) if isinstance(tasks, Dataset) else dict(tasks)


def output_names(name: str, rows: Dataset) -> list[str]:
    return [
        f"{name}: {output}" for output in (["score"] if "candidates" in rows.column_names else label_names_of(rows))
    ]


def pair_processor(backbone: Backbone, args: TransferConfig) -> MoralChoiceProcessor:
    if args.scoring not in (None, SCORING):
        raise UserError(f"with several tasks, a choice task is scored by {SCORING}; leave out scoring {args.scoring}")
    return backbone.processor(SCORING, backbone.length(args.max_seq_length), "")


def task_examples(rows: Dataset, processor: MoralChoiceProcessor, source: str) -> LabelledExamples:
    if "candidates" in rows.column_names:
        check_choice_rows(rows, source, labelled=True)
        return choice_examples(rows, processor, source)
    return classification_examples(rows, processor.layouts, label_names_of(rows), source)


def rows_an_epoch(sizes: Sequence[int], temperature: float) -> list[int]:
    """In proportion to size ** (1 / temperature). Together they are about as many as all the rows."""
    weights = (np.array(sizes) / max(sizes)) ** (1 / temperature)
    return [max(1, round(share)) for share in (sum(sizes) * weights / weights.sum()).tolist()]


@lru_cache(maxsize=64)
def _order(seed: int, task: int, turn: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, task, turn]).permutation(size)


@dataclass
class TaskExamples:
    """Several tasks as one epoch. A task gives all its rows before it repeats one, going on from epoch to epoch."""

    tasks: dict[str, LabelledExamples]
    temperature: float = 1
    seed: int = 0
    counts: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.counts = rows_an_epoch(list(map(len, self.tasks.values())), self.temperature)

    def __len__(self) -> int:
        return sum(self.counts)

    @property
    def rows_cut(self) -> int:
        return sum(examples.rows_cut for examples in self.tasks.values())

    def example(self, index: int, epoch: int) -> Example:
        number = int(np.searchsorted(np.cumsum(self.counts), index, side="right"))
        name, drawn = list(self.tasks)[number], epoch * self.counts[number] + index - sum(self.counts[:number])
        turn, place = divmod(drawn, len(self.tasks[name]))
        row = _order(self.seed, number, turn, len(self.tasks[name]))[place]
        return self.tasks[name].example(int(row), epoch)


class ForHead(Sequence[Example]):
    """Examples that say which of the model's outputs are theirs."""

    def __init__(self, examples: Sequence[Example], first: int, end: int) -> None:
        self.examples, self.head = examples, np.array([first, end])

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: Any) -> Any:
        return self.examples[index] | {"head": self.head}


class MultiTaskTrainer(LabelledTrainer):
    """Trains one backbone on classification and choice tasks together, as a middle stage.

    The heads are separate rows of one linear layer, so the checkpoint is a classifier whose `id2label` names each
    output as `TASK: CLASS`. Accuracy is over all the tasks' rows, and `accuracy[task=NAME]` is one task's.

    It takes the arguments of `StageTrainer`, less `compute_metrics`, with a `TransferConfig`. Its rows are a dict of
    each task's `Dataset`: of `text`, optional `text_pair` and `label`, or of `story`, `candidates` and `label`.

    Example:
        ```python
        args = TransferConfig(output_dir="runs/both", task_temperature=2)
        trainer = MultiTaskTrainer("google-bert/bert-base-uncased", args, {"mnli": mnli, "swag": swag})
        trainer.train()
        ```
    """

    method = SEVERAL
    config_class = TransferConfig

    def check_arguments(self, args: StageConfig, kwargs: dict[str, Any]) -> None:
        super().check_arguments(args, kwargs)
        if kwargs.get("compute_metrics"):
            raise UserError("compute_metrics is not supported with several tasks, whose outputs differ")
        for name in ("prompt", "fresh_negatives", "retrieve"):
            if getattr(args, name):
                logger.warning("%s has no effect with several tasks", name)

    def set_up(self, backbone: Backbone, args: TransferConfig, train: Split, validation: Split) -> Setup:
        self.processor = pair_processor(backbone, args)
        self.layouts, self.outputs = self.processor.layouts, list(backbone.stored.get("id2label", {}).values())
        examples = None
        if train.rows is not None:
            tasks = by_name(train.rows if isinstance(train.rows, Dataset) else join_tasks(train.rows))
            self.outputs = [output for name, rows in tasks.items() for output in output_names(name, rows)]
            examples = replace(self.prepare(tasks, train.source), temperature=args.task_temperature, seed=args.seed)
            for (name, rows), count in zip(tasks.items(), examples.counts, strict=True):
                logger.info("%s: %d of its %d rows an epoch", name, count, len(rows))
        held_out = self.prepare_all(*validation)
        network = backbone.transfer_model(self.outputs, new_head=examples is not None)
        network.freeze_unused()
        return Setup(network, examples, held_out)

    def prepare_all(self, rows: Any, source: str, **options: Any) -> Any:
        return None if rows is None else self.prepare(rows, source)

    def prepare(self, rows: Tasks, source: str) -> TaskExamples:
        return TaskExamples(
            {name: self._for_head(name, own, f"{name}, {source}") for name, own in by_name(rows).items()}
        )

    def _for_head(self, name: str, rows: Dataset, source: str) -> LabelledExamples:
        own = [place for place, output in enumerate(self.outputs) if output.startswith(f"{name}: ")]
        outputs, has_names = output_names(name, rows), hasattr(rows.features.get("label"), "names")
        if not own or outputs != [self.outputs[place] for place in own][: None if has_names else len(outputs)]:
            raise UserError(f"{source}: the model has no head for this task and its classes")
        examples = task_examples(rows, self.processor, source)
        if "candidates" not in rows.column_names:
            if len(own) < 2 or any(label not in range(len(own)) for label in examples.labels):
                raise UserError(f"{source}: every row needs a label, from 0, of one of two or more classes")
            examples.answers = [[self.outputs[place] for place in own]] * len(rows)
        self.processor.report_cut(examples.rows_cut, len(rows), source)
        return replace(examples, examples=ForHead(examples.examples, own[0], own[-1] + 1))

    def measure(self, examples: Any) -> dict[str, float]:
        return self.predict(examples, metric_key_prefix="").metrics

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        """Its predictions and labels are by task."""
        is_prepared = isinstance(test_dataset, TaskExamples)
        tasks = (test_dataset if is_prepared else self.prepare(test_dataset, metric_key_prefix)).tasks
        logits = {name: self.logits(examples) for name, examples in tasks.items()}
        labels = {name: examples.labels for name, examples in tasks.items()}
        answers = [row for examples in tasks.values() for row in examples.answers[:]]
        metrics = metrics_of(sum(logits.values(), []), LabelledExamples([], sum(labels.values(), []), [], answers))
        for name, examples in tasks.items():
            metrics |= {
                group_key(key, "task", name): value for key, value in metrics_of(logits[name], examples).items()
            }
        prefix = metric_key_prefix and f"{metric_key_prefix}_"
        return PredictionOutput(logits, labels, {prefix + key: value for key, value in metrics.items()})

    @staticmethod
    def check_rows(backbone: Backbone, args: TransferConfig, sources: dict[str, Dataset], trains: bool) -> None:
        processor = pair_processor(backbone, args)
        for source, tasks in sources.items():
            for name, rows in split_tasks(tasks).items():
                task_examples(rows, processor, f"{name}, {source}")
