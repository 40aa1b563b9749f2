"""Training a model to write a story's moral, or a moral's story. The result is a stock language model."""

from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import torch
from datasets import Dataset
from transformers.trainer_utils import PredictionOutput

from hf_storal.errors import UserError
from hf_storal.inference.default_writer import DEFAULT_RANKER
from hf_storal.inference.engine.engine import Engine
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.open import load_pipeline, open_picker
from hf_storal.inference.pickers.blend_record import OVERLAP
from hf_storal.inference.writer.drafter import Drafter
from hf_storal.inference.writer.local import Local
from hf_storal.inference.writer.tasks import CONFIG_KEY, Sampling, Writing, check_drafts
from hf_storal.models.batching import Example
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS
from hf_storal.progress import progress_bar
from hf_storal.training.objectives import stock_loss
from hf_storal.training.retrieving import RetrievalConfig, evaluation_index, training_index
from hf_storal.training.stage_config import StageConfig, option
from hf_storal.training.starting import Setup, Split
from hf_storal.training.token_loss_trainer import TokenLossTrainer


@dataclass
class WritingConfig(RetrievalConfig, StageConfig):
    """The settings of `GenerationTrainer`. `GenerationConfig` is transformers' name for something else.

    Example:
        ```python
        args = WritingConfig(output_dir="runs/st2mo", use_peft=True, judge="small")
        ```
    """

    METRICS: ClassVar[tuple[str, ...]] = ("loss",)

    learning_rate: float = option(3e-4, "The peak learning rate.")
    prompt: str | None = option(None, "The words after the source. By default they ask for the moral, or the story.")
    max_target_length: int | None = option(None, "The most tokens to write: by default 100, or 512 for a story.")
    temperature: float | None = option(None, "0 takes the likeliest tokens. By default 0.7, or 1 for a story.")
    top_k: int | None = option(None, "Draw from this many tokens; 0 for all. By default 40, or 0 for a story.")
    top_p: float | None = option(None, "Draw from this much probability. By default 1, or 0.9 for a story.")
    num_samples: int = option(1, "Drafts of each moral that is scored. The best is chosen as `write` chooses it.")
    ranker: str = option(DEFAULT_RANKER, "What ranks those drafts: a blend, MODEL, MODEL:SCORING or overlap.")
    judge: str = option(OVERLAP, "The choice model of the matching score, such as small. By default, shared words.")
    bert_score: str | None = option(None, "The model of BERTScore. Without one there is no such score.")
    # For a trainer that is made with no rows to show its task, as a stage with test rows alone makes it.
    writes: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.max_target_length is not None and self.max_target_length < 1:
            raise UserError(f"max_target_length must be at least 1, not {self.max_target_length}")
        check_drafts(self.num_samples)
        self.sampling(Sampling())
        super().__post_init__()

    def sampling(self, usual: Sampling) -> Sampling:
        return usual.but(temperature=self.temperature, top_k=self.top_k, top_p=self.top_p)


@dataclass
class WritingExamples:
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


def check_sources(rows: Dataset, drafter: Drafter, source: str) -> None:
    for column in ("source", "target"):
        if column not in rows.column_names:
            raise UserError(f"{source}: generation rows need the columns source and target")
        for number, text in enumerate(rows[column][:], 1):
            if not (isinstance(text, str) and text.strip()):
                raise UserError(f"{source}, row {number}: the {column} is empty")
        texts = rows[column][:: len(rows) // COVERAGE_ROWS + 1]
        drafter.layouts.vocabulary.check_coverage([text[:2000] for text in texts], source)
    drafter.context(drafter.task.brief(rows[0]["source"], drafter.writing))  # the prompt may leave no room


def open_judge(args: WritingConfig) -> Any:
    judge = load_pipeline(args.judge)
    if not judge.can_suggest:
        raise UserError(f"the scores of judge {args.judge} can't be compared across stories; name another")
    return judge


class GenerationTrainer(TokenLossTrainer):
    """Trains an encoder-decoder or decoder-only model to write, and keeps the weights with the lowest validation loss.

    It takes the arguments of `StageTrainer`, with a `WritingConfig` and rows of `source` and `target`. Rows that also
    have `outline` are of `mo2st`.

    Example:
        ```python
        rows = Dataset.from_dict({"source": stories, "target": morals})
        trainer = GenerationTrainer("google/flan-t5-small", WritingConfig(output_dir="runs/st2mo"), rows)
        trainer.train()
        trainer.save_model()
        ```
    """

    config_class = WritingConfig

    def set_up(self, backbone: Backbone, args: WritingConfig, train: Split, validation: Split) -> Setup:
        task = task_of(train.rows) or task_of(validation.rows) or args.writes
        self.drafter = drafter = drafter_for(backbone, args, task)
        self.layouts, self.method = drafter.layouts, drafter.writing.task
        if train.rows is None:
            drafter.use_stored_index(backbone, args.device)
            self.index = drafter.index = evaluation_index(args, drafter.index)
        else:
            check_sources(train.rows, drafter, train.source)
            self.index = drafter.index = self._index(args, train.rows)
            drafter.writing = replace(drafter.writing, is_trained=True, uses_retrieval=self.index is not None)
        examples, held_out = self.prepare_all(*train), self.prepare_all(*validation)
        network = backbone.language_model()
        setattr(network.config, CONFIG_KEY, asdict(drafter.writing))
        return Setup(network, examples, held_out)

    def _index(self, args: WritingConfig, train: Dataset) -> Any:
        task, rows = self.drafter.task, train.to_list() if args.retrieve else []
        keys, hints = [task.key_of(row["source"]) for row in rows], list(map(task.hint_of, rows))
        return training_index(args, keys, hints, self.layouts.max_length, list(map(task.story_of, rows)))

    def prepare(self, rows: Dataset, source: str) -> WritingExamples:
        if task_of(rows) != self.method:
            raise UserError(f"{source}: these rows are of {task_of(rows)}, and the model is set up for {self.method}")
        check_sources(rows, self.drafter, source)
        sources = rows["source"][:]
        lessons = list(map(self.drafter.lesson, self.drafter.briefs(sources), rows["target"][:]))
        return WritingExamples([example for example, _ in lessons], sources, sum(was_cut for _, was_cut in lessons))

    def mean_loss(self, model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return stock_loss(model, self.model, batch)

    def write(self, sources: list[str]) -> list[str]:
        """What should follow each source, written by one process."""
        args, task, rows = self.args, self.drafter.task, self.own_rows(len(sources))
        own, count = [sources[row] for row in rows], args.num_samples if task.is_one_line else 1
        hidden = args.disable_tqdm or not self.is_world_process_zero()
        with self.evaluating(), progress_bar("writing", len(own), hidden) as bar:
            generator, briefs = Local(Engine(self.model), self.drafter), self.drafter.briefs(own)
            found: list[Any] = generator.generate(briefs, count, args.seed, args.sampling(task.sampling), bar.update)
        cleaned = partial(task.cleaned, writing=self.drafter.writing)
        drafts = [[cleaned(text, brief) for text in each.texts] for brief, each in zip(briefs, found, strict=True)]
        if count > 1:
            best = task.finish(own, drafts, partial(open_picker, args.ranker))
            drafts = [["" if isinstance(written, UserError) else written[0][task.writes]] for written in best]
        by_row = dict(self.from_all_processes([(row, texts[0]) for row, texts in zip(rows, drafts, strict=True)]))
        return [by_row[row] for row in range(len(sources))]

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        """Its predictions and labels are texts."""
        lessons = self.prepare(test_dataset, metric_key_prefix)
        metrics = {f"{metric_key_prefix}_{key}": value for key, value in self.measure(lessons).items()}
        self.control = self.callback_handler.on_predict(self.args, self.state, self.control, metrics)
        return PredictionOutput(self.write(lessons.sources), test_dataset["target"][:], metrics)

    @staticmethod
    def check_rows(backbone: Backbone, args: WritingConfig, sources: dict[str, Dataset], trains: bool) -> None:
        drafter = drafter_for(backbone, args, task_of(sources))
        for source, rows in sources.items():
            check_sources(rows, drafter, source)
