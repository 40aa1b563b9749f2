"""The `moral-choice` pipeline that a checkpoint carries. `hf_storal.load_pipeline` is faster, and does more."""

from typing import Any

from transformers import Pipeline

from .batching import score_examples
from .errors import ModelError
from .heads import UNTRAINED_KEY
from .ranking import Ranking, rank, saying_cut
from .rows import INPUT, GivenRow, check_call, given_rows, is_one_row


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
        self.top_k = kwargs.get("top_k")

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        # The rows go through as one item: stock batching can't pad rows that differ in their number of candidates.
        rankings = self.run_single(inputs, {}, {}, {"top_k": self.top_k} | self._sanitize_parameters(**kwargs)[2])
        return rankings[0] if is_one_row(inputs) else rankings

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        check_call(kwargs)
        return {}, {}, {"top_k": kwargs["top_k"]} if "top_k" in kwargs else {}

    def preprocess(self, inputs: Any) -> list[GivenRow]:
        return given_rows(inputs)

    def forward(self, rows: list[GivenRow]) -> list[Ranking]:
        """The stock one would take the rows apart, looking for tensors to move."""
        return self._forward(rows)

    def _forward(self, rows: list[GivenRow]) -> list[Ranking]:
        stories, candidates = [row.story for row in rows], [row.texts for row in rows]
        examples, cut = self.processor.encode(stories, candidates)
        self.processor.check_coverage(stories, candidates, INPUT)
        self.processor.report_cut(sum(cut), len(cut))
        logits = score_examples(self.model, examples, self.processor.layouts.pad)
        return [
            row.as_given(saying_cut(rank(row.texts, own.softmax(-1).tolist()), was_cut))
            for row, own, was_cut in zip(rows, logits, cut, strict=True)
        ]

    def postprocess(self, rankings: list[Ranking], top_k: int | None = None) -> list[Ranking]:
        return [ranking[:top_k] for ranking in rankings]
