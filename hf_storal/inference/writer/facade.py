"""Rows in any shape in, and written morals or stories out, from any generator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from numbers import Integral
from typing import Any

from hf_storal.errors import UserError
from hf_storal.inference.engine.sampling import Sampling
from hf_storal.inference.pickers.picker import Picker, raise_first
from hf_storal.inference.pipeline import report_cut
from hf_storal.inference.writer.choosing import NothingWritten
from hf_storal.inference.writer.generator import Brief, CannotWrite, Drafts, Generator
from hf_storal.inference.writer.tasks import TASKS, StoryToMoral, Writing, Written, check_drafts
from hf_storal.models import ModelError
from hf_storal.models.processing_moral_choice import naming_row
from hf_storal.models.ranking import saying_cut
from hf_storal.models.rows import INPUT, check_story, check_top_k
from hf_storal.models.texts import tidy

CALL_OPTIONS = ("seed", "top_k", "num_samples", "temperature")


def check_drawing(options: Mapping[str, Any]) -> None:
    if unknown := options.keys() - {*CALL_OPTIONS, "batch_size", "num_workers"}:
        raise ModelError(f"the pipeline takes {', '.join(CALL_OPTIONS)}, and has no argument {min(unknown)!r}")
    if not isinstance(options.get("seed", 0), Integral):
        raise ModelError(f"seed must be a whole number, not {options['seed']!r}")
    check_top_k(options.get("top_k"))
    check_drafts(options.get("num_samples"))
    Sampling().but(temperature=options.get("temperature"))


class Writer:
    """Takes a story, or many, and gives for each `[{"moral", "score"}, ...]`, best first, or `[]` if none is sound.

    `open_ranker` is not called until there are drafts to rank.
    """

    def __init__(self, generator: Generator, writing: Writing, open_ranker: Callable[[], Picker]) -> None:
        self.generator, self.writing, self.ranker = generator, writing, cache(open_ranker)
        self.writing_task = TASKS[writing.task]

    def __call__(self, inputs: Any, **options: Any) -> Any:
        check_drawing(options)
        is_one_row = isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable)
        rows = [inputs] if is_one_row else inputs.to_dict("records") if hasattr(inputs, "iterrows") else inputs
        drawing = {name: options[name] for name in CALL_OPTIONS if name in options}
        found: list[Any] = self.write(self.sources_of(rows), **drawing)
        written: list[Any] = [[] if isinstance(own, NothingWritten) else own for own in found]
        raise_first(written, INPUT)
        report_cut(INPUT, sum(own[0]["cut"] for own in written if own), len(written))
        return written[0] if is_one_row else written

    def sources_of(self, rows: Iterable[Any]) -> list[str]:
        task, sources = self.writing_task, []
        for number, row in enumerate(rows, 1):
            with naming_row(INPUT, number):
                source = task.source_of(row if isinstance(row, Mapping) else {task.reads: row})
            check_story(source, number)
            try:
                self.generator.check_language(source)
            except CannotWrite as error:
                raise CannotWrite(f"{error}, or suggest a moral from the bank", error.code, INPUT, number) from None
            sources.append(source)
        return sources

    @property
    def _task(self) -> StoryToMoral:
        return self.writing_task.asked_of(self.generator, self.writing)

    def with_hints(self, sources: Sequence[str]) -> list[str]:
        return list(map(tidy, sources))

    def write(
        self,
        sources: Sequence[str],
        seed: int = 0,
        top_k: int | None = None,
        num_samples: int | None = None,
        temperature: float | None = None,
        on_rows_done: Callable[[int], object] | None = None,
        are_stories: bool = False,
    ) -> list[Written | UserError]:
        """For texts that are already checked. One with no sound draft gets `NothingWritten`.

        With `are_stories`, a chat model is not first asked what kind of text each one is.
        """
        task = self._task
        found: list[Any] = [None] * len(sources) if are_stories else task.refusals(self.generator, sources)
        rows, sampling = [row for row, own in enumerate(found) if not own], task.sampling.but(temperature=temperature)
        if on_rows_done and len(rows) < len(sources):
            on_rows_done(len(sources) - len(rows))
        wanted = [sources[row] for row in rows]
        briefs = task.briefs(wanted, self.with_hints(wanted), self.writing)
        drafted = self._drafts(briefs, num_samples or task.drafts, seed, sampling, on_rows_done)
        for row, drafts in zip(rows, drafted, strict=True):
            found[row] = drafts
        rows = [row for row in rows if isinstance(found[row], Drafts)]
        finished = task.finish([sources[row] for row in rows], [found[row].texts for row in rows], self.ranker)
        for row, written in zip(rows, finished, strict=True):
            if isinstance(written, NothingWritten):
                written.was_cut = found[row].was_cut
            found[row] = written if isinstance(written, UserError) else saying_cut(written[:top_k], found[row].was_cut)
        return found

    def gists(self, sources: Sequence[str]) -> list[str | UserError]:
        """The likeliest text for each, neither checked nor ranked."""
        briefs = [self._task.gist(source, self.writing) for source in self.with_hints(sources)]
        drafted = self._drafts(briefs, 1, 0, Sampling(temperature=0))
        return [own.texts[0] if isinstance(own, Drafts) else own for own in drafted]

    def _drafts(
        self,
        briefs: Sequence[Brief],
        count: int,
        seed: int,
        sampling: Sampling,
        on_rows_done: Callable[[int], object] | None = None,
    ) -> list[Drafts | UserError]:
        found = self.generator.generate(briefs, count, seed, sampling, on_rows_done)
        cleaned = partial(self._task.cleaned, writing=self.writing)
        return [
            replace(own, texts=[cleaned(text, brief) for text in own.texts]) if isinstance(own, Drafts) else own
            for own, brief in zip(found, briefs, strict=True)
        ]
