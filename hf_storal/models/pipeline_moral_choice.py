"""The `moral-choice` pipeline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from transformers import Pipeline

from .errors import ModelError
from .inference import score_examples

Ranking = list[dict[str, Any]]

BANK_CHUNK = 32


def rank(candidates: Sequence[str], probabilities: Sequence[float]) -> Ranking:
    order = sorted(range(len(candidates)), key=lambda index: -probabilities[index])
    return [{"candidate": candidates[index], "index": index, "score": probabilities[index]} for index in order]


def check_story(story: Any, row: int) -> None:
    if not isinstance(story, str) or not story.strip():
        raise ModelError(f"input, row {row}: the story is empty")


class MoralChoicePipeline(Pipeline):
    """Takes `{"story", "candidates"}`, or many of them, and ranks each row's candidates, best first."""

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_feature_extractor = False

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        is_one_row = isinstance(inputs, Mapping | str)
        # The rows go through as one item: stock batching can't pad rows that differ in their number of candidates.
        rankings = self.run_single([inputs] if is_one_row else inputs, {}, {}, {})
        return rankings[0] if is_one_row else rankings

    @property
    def can_suggest(self) -> bool:
        return self.processor.scoring in ("likelihood", "pair")

    def suggest(self, story: str, morals: Sequence[str], top_k: int = 5) -> Ranking:
        """The best morals of a bank. Scores are shares of the whole bank."""
        if not self.can_suggest:
            raise ModelError(
                f"{self.processor.scoring!r} scores can't be compared across a bank of morals; "
                "give candidates, or use scoring 'likelihood' or 'pair'"
            )
        check_story(story, 1)
        if not morals:
            raise ModelError("the bank holds no morals")
        examples, cut = [], []
        for start in range(0, len(morals), BANK_CHUNK):
            chunk = morals[start : start + BANK_CHUNK]
            source = f"the bank's morals {start + 1} to {start + len(chunk)}"
            (example,), (was_cut,) = self.processor.encode([story], [chunk], source=source, independent=True)
            examples.append(example)
            cut.append(was_cut)
        self.processor.check_coverage([story], [[]], "input")
        self.processor.report_cut(int(any(cut)), 1)
        logits = torch.cat(score_examples(self.model, examples, self.processor.layouts.pad))
        return rank(morals, logits.softmax(-1).tolist())[:top_k]

    def probabilities(
        self,
        stories: Sequence[str],
        candidates: Sequence[Sequence[str]],
        source: str = "input",
        on_rows_done: Callable[[int], object] | None = None,
    ) -> list[list[float]]:
        """Each row's probabilities, in the candidates' order. An empty story is allowed, as a control."""
        examples, cut = self.processor.encode(stories, candidates, source=source)
        self.processor.check_coverage(stories, candidates, source)
        self.processor.report_cut(sum(cut), len(cut), source)
        logits = score_examples(self.model, examples, self.processor.layouts.pad, on_rows_done=on_rows_done)
        return [row.softmax(-1).tolist() for row in logits]

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {}, {}

    def preprocess(self, rows: Iterable[Any]) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {"stories": [], "candidates": []}
        for number, row in enumerate(rows, 1):
            if not isinstance(row, Mapping) or not {"story", "candidates"} <= row.keys():
                raise ModelError(f'input, row {number}: expected {{"story": ..., "candidates": [...]}}')
            check_story(row["story"], number)
            columns["stories"].append(row["story"])
            columns["candidates"].append(row["candidates"])
        return columns

    def _forward(self, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        return columns | {"probabilities": self.probabilities(columns["stories"], columns["candidates"])}

    def postprocess(self, outputs: dict[str, list[Any]]) -> list[Ranking]:
        return list(map(rank, outputs["candidates"], outputs["probabilities"]))
