"""Training a model to write a story's moral, or a moral's story. The result is a stock language model."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import torch
from datasets import Dataset
from transformers.trainer_utils import PredictionOutput

from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.writer.choosing import open_chooser
from hf_storal.inference.writer.drafter import Drafter
from hf_storal.inference.writer.tasks import CONFIG_KEY, Writing
from hf_storal.models.batching import Example
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS
from hf_storal.training.generation_config import WritingConfig
from hf_storal.training.objectives import stock_loss
from hf_storal.training.progress import progress_bar
from hf_storal.training.retrieving import evaluation_index, training_index
from hf_storal.training.starting import open_backbone
from hf_storal.training.token_loss_trainer import TokenLossTrainer


@dataclass
class Lessons:
    examples: list[Example]
    sources: list[str]
    rows_cut: int

    def __len__(self) -> int:
        return len(self.examples)

    def example(self, index: int, epoch: int) -> Example:
        return self.examples[index]


def task_of(rows: Any) -> str | None:
    """Of one Dataset, or of the first of several."""
    rows = next(iter(rows.values())) if isinstance(rows, dict) else rows
    return None if rows is None else "mo2st" if "outline" in rows.column_names else "st2mo"


def drafter_for(backbone: Backbone, args: WritingConfig, task: str | None) -> Drafter:
    given = {name: getattr(args, name) for name in ("prompt", "max_seq_length", "max_target_length")}
    return Drafter(backbone, Writing.of(backbone.stored, task, **given))


def check_rows(rows: Dataset, drafter: Drafter, source: str) -> None:
    for column in ("source", "target"):
        if column not in rows.column_names:
            raise UserError(f"{source}: generation rows need the columns source and target")
        for number, text in enumerate(rows[column][:], 1):
            if not (isinstance(text, str) and text.strip()):
                raise UserError(f"{source}, row {number}: the {column} is empty")
        texts = rows[column][:: len(rows) // COVERAGE_ROWS + 1]
        drafter.layouts.vocabulary.check_coverage([text[:2000] for text in texts], source)
    drafter.context(rows[0]["source"])  # the prompt may leave no room


def open_judge(args: WritingConfig) -> Any:
    judge = open_chooser(args.judge)
    if not judge.can_suggest:
        raise UserError(f"the scores of judge {args.judge} can't be compared across stories; name another")
    return judge


class GenerationTrainer(TokenLossTrainer):
    """Trains an encoder-decoder or decoder-only model to write, and keeps the weights with the lowest validation loss.

    Args:
        model: A folder or Hub id, of a model or a peft adapter, or a loaded model. One that has the right head is
            trained in place.
        args: A `WritingConfig`, or plain `TrainingArguments`.
        train_dataset: A `Dataset` of `source` and `target`. One that also has `outline` is of `mo2st`.
        eval_dataset: The same, or a dict of them by name.
        sources: What messages call those two.
        processing_class: A tokenizer or processor. By default the checkpoint's.
        **kwargs: Those of `Trainer`, such as `compute_metrics`, `compute_loss_func` and `callbacks`.

    Example:
        ```python
        rows = Dataset.from_dict({"source": stories, "target": morals})
        trainer = GenerationTrainer("google/flan-t5-small", WritingConfig(output_dir="runs/st2mo"), rows)
        trainer.train()
        trainer.save_model()
        ```
    """

    def __init__(
        self,
        model: Any,
        args: WritingConfig | None = None,
        train_dataset: Dataset | None = None,
        eval_dataset: Any = None,
        sources: tuple[str, str] = ("train_dataset", "eval_dataset"),
        processing_class: Any = None,
        **kwargs: Any,
    ) -> None:
        args = WritingConfig.of(args)
        backbone = open_backbone(model, args, processing_class)
        task = task_of(train_dataset) or task_of(eval_dataset) or args.writes
        self.drafter = drafter = drafter_for(backbone, args, task)
        self.layouts, self.method = drafter.layouts, drafter.writing.task
        if train_dataset is None:
            drafter.use_stored_index(backbone, args.device)
            self.index = drafter.index = evaluation_index(args, drafter.index)
        else:
            check_rows(train_dataset, drafter, sources[0])
            self.index = drafter.index = self._index(args, train_dataset)
            drafter.writing = replace(drafter.writing, is_trained=True, uses_retrieval=self.index is not None)
        train, validation = self.prepare_all(train_dataset, sources[0]), self.prepare_all(eval_dataset, sources[1])
        network = backbone.language_model()
        setattr(network.config, CONFIG_KEY, asdict(drafter.writing))
        super().__init__(network, args, train, validation, backbone.tokenizer, backbone, model, **kwargs)

    def _index(self, args: WritingConfig, train: Dataset) -> Any:
        task, rows = self.drafter.task, train.to_list() if args.retrieve else []
        keys, hints = [task.key_of(row["source"]) for row in rows], list(map(task.hint_of, rows))
        return training_index(args, keys, hints, self.layouts.max_length, list(map(task.story_of, rows)))

    def prepare(self, rows: Dataset, source: str) -> Lessons:
        if task_of(rows) != self.method:
            raise UserError(f"{source}: these rows are of {task_of(rows)}, and the model is set up for {self.method}")
        check_rows(rows, self.drafter, source)
        sources = rows["source"][:]
        lessons = list(map(self.drafter.lesson, self.drafter.with_hints(sources), rows["target"][:]))
        return Lessons([example for example, _ in lessons], sources, sum(was_cut for _, was_cut in lessons))

    def mean_loss(self, model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return stock_loss(model, self.model, batch)

    def write(self, sources: list[str]) -> list[str]:
        """What should follow each source, written by one process."""
        args, task, rows = self.args, self.drafter.task, self.own_rows(len(sources))
        own, count = [sources[row] for row in rows], args.num_samples if task.is_one_line else 1
        hidden = args.disable_tqdm or not self.is_world_process_zero()
        with self.evaluating(), progress_bar("writing", len(own), hidden) as bar:
            drafts, _ = self.drafter.write(self.model, own, count, args.seed, args.sampling(task.sampling), bar.update)
        if count > 1:
            best = task.finish(own, drafts, partial(open_chooser, args.ranker))
            drafts = [[written[0][task.writes] if written else ""] for written in best]
        by_row = dict(self.from_all_processes([(row, texts[0]) for row, texts in zip(rows, drafts, strict=True)]))
        return [by_row[row] for row in range(len(sources))]

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        """Its predictions and labels are texts."""
        lessons = self.prepare(test_dataset, metric_key_prefix)
        metrics = {f"{metric_key_prefix}_{key}": value for key, value in self.measure(lessons).items()}
        self.control = self.callback_handler.on_predict(self.args, self.state, self.control, metrics)
        return PredictionOutput(self.write(lessons.sources), test_dataset["target"][:], metrics)

    @staticmethod
    def rehearse(backbone: Backbone, args: WritingConfig, sources: dict[str, Dataset], trains: bool) -> None:
        drafter = drafter_for(backbone, args, task_of(sources))
        for source, rows in sources.items():
            check_rows(rows, drafter, source)
