"""The `moral-choice` pipeline."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import Pipeline

from .errors import ModelError
from .heads import UNTRAINED_KEY
from .inference import score_examples
from .lists import to_rank
from .ranking import Ranking, rank, rank_bank, saying_cut
from .reference_stories import CHINESE, ENGLISH
from .scorers import SCORERS
from .texts import SURROGATE, as_list, is_chinese

BANK_SAMPLE = 20  # morals that are checked for the model's language


class Scored(NamedTuple):
    logits: list[Tensor]  # each row's, in the candidates' order
    cut: list[bool]  # whether part of each story went unread

    @property
    def probabilities(self) -> list[list[float]]:
        return [row.softmax(-1).tolist() for row in self.logits]


def check_story(story: Any, row: int) -> None:
    if not isinstance(story, str):
        raise ModelError(f"input, row {row}: the story must be a text, not {type(story).__name__}")
    if not story.strip():
        raise ModelError(f"input, row {row}: the story is empty")
    if SURROGATE.search(story):
        raise ModelError(f"input, row {row}: the story holds bytes that are not UTF-8")


def check_top_k(top_k: Any) -> None:
    if top_k is not None and not (isinstance(top_k, Integral) and int(top_k) >= 1):
        raise ModelError(f"top_k must be a whole number from 1, not {top_k!r}")


def bank_scorings() -> str:
    return " or ".join(repr(name) for name, scorer in SCORERS.items() if scorer.compares_across_rows)


def is_row(value: Any) -> bool:
    """A dict, or one row of a pandas table."""
    return isinstance(value, Mapping) or (hasattr(value, "keys") and value.ndim == 1 and "story" in value)


def as_given(ranking: Ranking, given: list[str], places: Sequence[int]) -> Ranking:
    """A ranking of a list's items, with each one's index and text in the caller's own list."""
    return [item | {"candidate": given[places[item["index"]]], "index": places[item["index"]]} for item in ranking]


class MoralChoicePipeline(Pipeline):
    """Takes `{"story", "candidates"}`, or many of them, and ranks each row's candidates, best first.

    A list's numbers, bullets and tags are not scored, and its repeats and ruled lines are left out. The best one also
    says whether the story was `cut`.

    Args:
        model: A choice model.
        processor: Its `MoralChoiceProcessor`.
        top_k: How many candidates to keep of each row, here or in a call. By default all.
        **kwargs: Those of `transformers.Pipeline`, such as `device`.

    Example:
        ```python
        choose = pipeline("moral-choice", model="runs/cpt", trust_remote_code=True)
        choose({"story": "A hare slept, and lost the race.", "candidates": ["Keep going.", "Share."]})
        ```
    """

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_feature_extractor = False

    top_k: int | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if getattr(self.model.config, UNTRAINED_KEY, False) and self.model.scorer.needs_training:
            raise ModelError(f"this model was not trained with scoring {self.model.config.scoring!r}; train it first")
        # Among several processes, Pipeline ignores `device` and leaves the model on the CPU.
        if isinstance(device := kwargs.get("device"), str) and self.device != torch.device(device):
            self.device: torch.device = torch.device(device)
            self.model.to(device)
        self.top_k = kwargs.get("top_k")
        self.banks: dict[tuple[str, ...], Any] = {}  # the last one in each language, worked out once

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        is_one_row = is_row(inputs) or not isinstance(inputs, Iterable) or isinstance(inputs, str)
        rows = [inputs] if is_one_row else inputs.to_dict("records") if hasattr(inputs, "iterrows") else inputs
        # The rows go through as one item: stock batching can't pad rows that differ in their number of candidates.
        rankings = self.run_single(rows, {}, {}, {"top_k": self.top_k} | self._sanitize_parameters(**kwargs)[2])
        return rankings[0] if is_one_row else rankings

    @property
    def reader(self) -> Any:
        """What scores the examples. hf-storal's own pipeline has a quicker stand-in for the model."""
        return self.model

    @property
    def can_suggest(self) -> bool:
        return bool(self.processor.scorer.compares_across_rows)

    def suggest(self, story: Any, morals: Iterable[str], top_k: int | None = 5) -> Any:
        """The best morals of a bank, for one story or for each of many. Scores are shares of the whole bank."""
        if not self.can_suggest:
            raise ModelError(
                "this model's scores can't be compared across a bank of morals; "
                f"give candidates, or use scoring {bank_scorings()}"
            )
        check_top_k(top_k)
        bank, stories = as_list(morals), as_list(story)
        if not bank:
            raise ModelError("the bank holds no morals" if bank == [] else "the bank must be a list of texts")
        for number, text in enumerate([story] if stories is None else stories, 1):
            check_story(text, number)
        places, texts = to_rank(bank, least=1)
        if stories is None:
            return as_given(self._rank_bank(story, texts, top_k), bank, places)
        return [as_given(self._rank_bank(text, texts, top_k), bank, places) for text in stories]

    def score_bank(self, story: str, morals: list[str]) -> tuple[Tensor, bool]:
        """Each moral's logit, and whether the story was cut.

        A logit is less its mean on the reference stories, or some morals would win whatever the story.
        """
        self.processor.check_coverage([story], [morals[:BANK_SAMPLE]], "input")
        references = CHINESE if is_chinese(story) else ENGLISH
        banks = self.banks
        if references not in banks or banks[references][0] != morals:
            score = self.processor.scorer.for_bank(self.reader, self.processor, morals)
            banks[references] = list(morals), score, torch.stack([score(other)[0] for other in references]).mean(0)
        _, score, advantages = banks[references]
        logits, was_cut = score(story)
        self.processor.report_cut(int(was_cut), 1)
        return logits - advantages, was_cut

    def thresholds(self, stories: Sequence[str]) -> list[float | None]:
        """For each story, the confidence below which a calibrated model is unsure."""
        return [None] * len(stories)

    def cuts(self, story: str, candidates: list[str]) -> bool:
        """Whether the model would read only part of the story. It scores nothing."""
        return bool(self.processor.encode([story], [candidates], independent=len(candidates) < 2)[1][0])

    def _rank_bank(self, story: str, morals: list[str], top_k: int | None) -> Ranking:
        logits, was_cut = self.score_bank(story, morals)
        return saying_cut(rank_bank(morals, logits.softmax(-1).numpy(), top_k), was_cut)

    def probabilities(self, *args: Any) -> list[list[float]]:
        return self.score(*args).probabilities

    def logits(self, *args: Any) -> list[Tensor]:
        return self.score(*args).logits

    def score(
        self,
        stories: Sequence[str],
        candidates: Sequence[Sequence[str]],
        source: str = "input",
        on_rows_done: Callable[[int], object] | None = None,
    ) -> Scored:
        """An empty story is allowed, as a control."""
        examples, cut = self.processor.encode(stories, candidates, source=source)
        self.processor.check_coverage(stories, candidates, source)
        self.processor.report_cut(sum(cut), len(cut), source)
        return Scored(score_examples(self.reader, examples, self.processor.layouts.pad, on_rows_done=on_rows_done), cut)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        # The last two are every pipeline's. Here batches are cut by their tokens, which changes no score.
        if unknown := kwargs.keys() - {"top_k", "batch_size", "num_workers"}:
            raise ModelError(f"the pipeline takes top_k, and has no argument {min(unknown)!r}")
        check_top_k(kwargs.get("top_k"))
        return {}, {}, {"top_k": kwargs["top_k"]} if "top_k" in kwargs else {}

    def preprocess(self, rows: Iterable[Any]) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {"stories": [], "candidates": [], "given": [], "places": []}
        for number, row in enumerate(rows, 1):
            if not is_row(row) or not {"story", "candidates"} <= set(row.keys()):
                raise ModelError(f'input, row {number}: expected {{"story": ..., "candidates": [...]}}')
            check_story(row["story"], number)
            given = None if isinstance(row["candidates"], Set) else as_list(row["candidates"])
            places, texts = to_rank(given, least=2) if given else ((), given)
            for column, value in zip(columns.values(), (row["story"], texts, given, places), strict=True):
                column.append(value)
        return columns

    def _forward(self, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        scored = self.score(columns["stories"], columns["candidates"])
        return columns | {"probabilities": scored.probabilities, "cut": scored.cut}

    def postprocess(self, outputs: dict[str, list[Any]], top_k: int | None = None) -> list[Ranking]:
        rankings = map(saying_cut, map(rank, outputs["candidates"], outputs["probabilities"]), outputs["cut"])
        return [ranking[:top_k] for ranking in map(as_given, rankings, outputs["given"], outputs["places"])]
