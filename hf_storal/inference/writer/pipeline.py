"""The `moral-writing` pipeline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from transformers import Pipeline

from hf_storal.inference.default_writer import DEFAULT_RANKER, DEFAULT_WRITER, MEGABYTES, TASK, WRITER_COMMIT
from hf_storal.inference.engine.engine import Engine, open_engine
from hf_storal.inference.engine.precision import device_for
from hf_storal.inference.engine.sampling import Sampling
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.description import family_and_type
from hf_storal.inference.loading.tokenizer import load_tokenizer
from hf_storal.inference.open import announce, open_picker
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.picker import Options
from hf_storal.inference.pipeline import report_cut
from hf_storal.inference.writer.drafter import Drafter
from hf_storal.inference.writer.generator import Generator, Local
from hf_storal.inference.writer.tasks import CONFIG_KEY, Writing, Written, check_drafts
from hf_storal.models import SCORERS, ModelError
from hf_storal.models.processing_moral_choice import naming_row
from hf_storal.models.ranking import saying_cut
from hf_storal.models.rows import INPUT, check_story, check_top_k
from hf_storal.models.scorer_likelihood import Likelihood
from hf_storal.models.texts import is_chinese

CALL_OPTIONS = ("seed", "top_k", "num_samples", "temperature")
DEFAULT_MEMBER = Member(DEFAULT_WRITER, megabytes=MEGABYTES, commit=WRITER_COMMIT)
FOR_CHINESE = "name one that does, such as Qwen/Qwen2.5-1.5B-Instruct (untested)"


class CannotWrite(ModelError):
    """The model can't write a story's language. A bank can still suggest a moral."""


def check_default_writes(source: str) -> None:
    if is_chinese(source):
        raise CannotWrite(f"the default model does not write Chinese; {FOR_CHINESE}", "cannot_write")


def check_drawing(options: Mapping[str, Any]) -> None:
    if not isinstance(options.get("seed", 0), Integral):
        raise ModelError(f"seed must be a whole number, not {options['seed']!r}")
    check_top_k(options.get("top_k"))
    check_drafts(options.get("num_samples"))
    Sampling().but(temperature=options.get("temperature"))


class MoralWritingPipeline(Pipeline):
    """Takes a story, or many, and gives for each `[{"moral", "score"}, ...]`, best first.

    For `mo2st` it takes a moral, or `{"moral", "beginning", "outline"}`, and gives `[{"story"}, ...]`.

    Args:
        model: An encoder-decoder or decoder-only language model.
        tokenizer: One, or its checkpoint's name. By default that of the model's checkpoint.
        ranker: What ranks the drafts: any model that `load_pipeline` takes.
        writes: `st2mo` or `mo2st`. By default the task that the model learnt, or else the first.
        prompt: The words after the source, in place of those that the model learnt.
        max_seq_length: By default the length that the model was trained with.
        **kwargs: Those of `transformers.Pipeline`; and, here or in a call, `seed`, `num_samples` (drafts for each
            row), `top_k` (how many of them to give) and `temperature` (0 takes the likeliest tokens).

    Example:
        ```python
        write = pipeline("moral-writing")
        write("A hare slept, and lost the race to a tortoise.", seed=1, top_k=3)
        ```
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        ranker: str = DEFAULT_RANKER,
        writes: str | None = None,
        prompt: str | None = None,
        max_seq_length: int | None = None,
        opened: tuple[Backbone, Engine] | None = None,
        **kwargs: Any,
    ) -> None:
        if isinstance(tokenizer, str | Path):
            stored = model.config.to_dict()
            tokenizer = load_tokenizer(str(tokenizer), family_and_type(stored)[0].reads_sentencepiece, {}, stored)
        commit = WRITER_COMMIT if model.name_or_path == DEFAULT_WRITER else None
        backbone = opened[0] if opened else Backbone(model, commit, processing=tokenizer)
        writing = Writing.of(backbone.stored, writes, prompt=prompt, max_seq_length=max_seq_length)
        self.drafter, self.name = Drafter(backbone, writing), backbone.name
        super().__init__(model, backbone.tokenizer, **{"task": TASK} | kwargs)
        self.drafter.use_stored_index(backbone, self.device)
        if not opened and self.device.type == "cpu" and kwargs.get("dtype") in (None, "auto"):
            self.model.float()  # most are stored in bfloat16, which most processors only emulate
        engine = opened[1] if opened else Engine(self.model)
        self.generator: Generator = Local(engine, self.drafter)
        shared = engine.precision if Member.parse(ranker).model == self.name else None  # so that it is not loaded twice
        self.ranker = cache(partial(open_picker, ranker, options=Options(self.device, shared)))

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        is_one_row = isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable)
        rows = [inputs] if is_one_row else inputs.to_dict("records") if hasattr(inputs, "iterrows") else inputs
        written = self.run_single(rows, {}, self._forward_params | self._sanitize_parameters(**kwargs)[1], {})
        return written[0] if is_one_row else written

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> None:
        """With its task, prompt and index, so that it writes the same when it is opened again."""
        setattr(self.model.config, CONFIG_KEY, asdict(self.drafter.writing))
        super().save_pretrained(save_directory, **kwargs)
        if self.drafter.index:
            self.drafter.index.save(save_directory)

    def check_language(self, source: str) -> None:
        language = "Chinese" if is_chinese(source) else "this language"
        if self.name == DEFAULT_WRITER and not self.drafter.writing.is_trained:
            check_default_writes(source)
        try:
            self.drafter.layouts.vocabulary.check_coverage([source], self.name)
        except ModelError:
            cause = f"{self.name} has no vocabulary for {language}; name a model that has"
            raise CannotWrite(cause, "cannot_write") from None

    def write(
        self,
        sources: Sequence[str],
        seed: int = 0,
        top_k: int | None = None,
        num_samples: int | None = None,
        temperature: float | None = None,
        on_rows_done: Callable[[int], object] | None = None,
    ) -> list[Written]:
        """For texts that are already checked."""
        task = self.drafter.task
        self.model.eval()  # one that comes from a trainer would still have its dropout
        sampling = task.sampling.but(temperature=temperature)
        drafts = self.generator.generate(sources, num_samples or task.drafts, seed, sampling, on_rows_done)
        finished = zip(task.finish(sources, drafts, self.ranker), self.generator.cuts(sources), strict=True)
        return [written and saying_cut(written[:top_k], was_cut) for written, was_cut in finished]

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := kwargs.keys() - {*CALL_OPTIONS, "batch_size", "num_workers"}:
            raise ModelError(f"the pipeline takes {', '.join(CALL_OPTIONS)}, and has no argument {min(unknown)!r}")
        check_drawing(kwargs)
        return {}, {name: kwargs[name] for name in CALL_OPTIONS if name in kwargs}, {}

    def preprocess(self, rows: Iterable[Any]) -> list[str]:
        task, sources = self.drafter.task, []
        for number, row in enumerate(rows, 1):
            with naming_row(INPUT, number):
                source = task.source_of(row if isinstance(row, Mapping) else {task.reads: row})
            check_story(source, number)
            try:
                self.check_language(source)
            except CannotWrite as error:
                raise CannotWrite(f"{error}, or suggest a moral from the bank", error.code, INPUT, number) from None
            sources.append(source)
        return sources

    def forward(self, sources: list[str], **options: Any) -> list[Written]:
        return self._forward(sources, **options)

    def _forward(self, sources: list[str], **options: Any) -> list[Written]:
        written = self.write(sources, **options)
        report_cut(INPUT, sum(own[0]["cut"] for own in written if own), len(written))
        return written

    def postprocess(self, written: list[Written]) -> list[Written]:
        return written


def writing_backbone(model: str | Path | None) -> Backbone:
    member = Member.parse(str(model)) if model else DEFAULT_MEMBER
    if member.scoring or member.is_registered:
        raise ModelError(f"{model} ranks candidates, and can't write; name a language model, with no scoring")
    return Backbone(member.model, member.commit)


def load_writer(
    model: str | Path | None = None,
    *,
    ranker: str = DEFAULT_RANKER,
    task: str | None = None,
    prompt: str | None = None,
    max_seq_length: int | None = None,
    device: str | torch.device | None = None,
    precision: str | None = None,
) -> MoralWritingPipeline:
    """A `moral-writing` pipeline, from any stage's checkpoint that has a decoder.

    Args:
        model: A folder or Hub id, of a model or a peft adapter. By default one that writes English.
        ranker: What ranks the drafts: any model that `load_pipeline` takes.
        task: `st2mo` or `mo2st`. By default the one that the model learnt, or else the first.
        prompt: The words after the source, in place of those that the model learnt.
        max_seq_length: By default the length that the model was trained with.
        device: By default a GPU, if there is one.
        precision: As for `load_pipeline`. By default `float32`.

    Example:
        ```python
        write = load_writer()
        print(write("A hare slept, and lost the race to a tortoise.")[0]["moral"])
        ```
    """
    precision = precision or "float32"
    device = device_for(precision, device)
    if model is None:
        announce([DEFAULT_MEMBER])
    backbone = writing_backbone(model)
    # These two refuse a model that can't write before its weights load.
    Drafter(backbone, Writing.of(backbone.stored, task))
    backbone.empty_language_model()
    engine = open_engine(backbone, SCORERS[Likelihood.name], precision, device)
    engine.language_model = engine.language_model or backbone.language_model_around(engine.network)
    opened = backbone, engine
    return MoralWritingPipeline(
        engine.language_model, None, ranker, task, prompt, max_seq_length, opened, device=device
    )
