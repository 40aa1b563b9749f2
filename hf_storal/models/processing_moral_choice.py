"""Stories and candidates to a model's inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import BatchEncoding, ProcessorMixin
from transformers.utils import logging

from .batching import Example, collate
from .errors import ModelError
from .layouts import Layouts
from .likelihood_layout import LikelihoodLayout
from .texts import as_list, is_chinese, tidy
from .vocabulary import Vocabulary

logger = logging.get_logger("transformers.moral_choice")

MAX_CANDIDATES = 64
MAX_CHARACTERS = 1_000_000
COVERAGE_ROWS = 200
CHINESE_PROMPT = "这个故事告诉我们："
ENGLISH_PROMPTS = {"t5": "What is the moral of this story?", "other": "The moral of the story is:"}


def clean_row(story: Any, given: Any) -> tuple[str, list[str]]:
    candidates = None if isinstance(given, set | frozenset) else as_list(given)  # a set has no order for a label
    if candidates is None or not all(isinstance(text, str) for text in (story, *candidates)):
        raise ModelError("the story must be a text, and the candidates a list of texts")
    if len(candidates) > MAX_CANDIDATES:
        raise ModelError(f"{len(candidates)} candidates, and the limit is {MAX_CANDIDATES}")
    if max(map(len, (story, *candidates))) > MAX_CHARACTERS:
        raise ModelError(f"a text is longer than the limit of {MAX_CHARACTERS:,} characters")
    return tidy(story), list(map(tidy, candidates))


class MoralChoiceProcessor(ProcessorMixin):
    """`model(**processor(story, candidates))` scores one row. Lists of both score a batch."""

    def __init__(
        self,
        tokenizer: Any,
        scoring: str = "marker",
        backbone_type: str = "t5",
        max_length: int = 512,
        first_sentinel: int = 0,
        decoder_start_token_id: int = 0,
        prompt: str | None = None,
    ) -> None:
        super().__init__(tokenizer)
        self.scoring = scoring
        self.backbone_type = backbone_type
        self.max_length = max_length
        self.first_sentinel = first_sentinel
        self.decoder_start_token_id = decoder_start_token_id
        self.prompt = prompt
        self.auto_map = {"AutoProcessor": "processing_moral_choice.MoralChoiceProcessor"}
        self.vocabulary = Vocabulary(tokenizer)

    @property
    def layouts(self) -> Layouts:
        return Layouts(
            self.vocabulary, self.backbone_type, self.max_length, self.first_sentinel, self.decoder_start_token_id
        )

    def __call__(
        self, story: Any, candidates: Any, labels: int | Sequence[int] | None = None, return_tensors: str = "pt"
    ) -> BatchEncoding:
        if return_tensors != "pt":
            raise ModelError("the processor makes PyTorch tensors only")
        if isinstance(story, str):
            story, candidates = [story], [candidates]
        examples, cut = self.encode(story, candidates)
        self.check_coverage(story, candidates, "input")
        self.report_cut(sum(cut), len(cut))
        if labels is not None:
            for example, label in zip(examples, np.atleast_1d(labels), strict=True):
                example["labels"] = np.array(label, dtype=np.int64)
        return BatchEncoding(collate(examples, self.layouts.pad))

    def encode(
        self,
        stories: Sequence[str],
        candidates: Sequence[Sequence[str]],
        *,
        source: str = "input",
        independent: bool = False,
    ) -> tuple[list[Example], list[bool]]:
        """Unpadded examples, and whether each one's story was cut. Errors name `source` and the row."""
        layouts, examples, cut = self.layouts, [], []
        for row, (story, texts) in enumerate(zip(stories, candidates, strict=True), 1):
            try:
                story, texts = clean_row(story, texts)
                if len(texts) < 2 and not independent:
                    raise ModelError("a choice needs two or more candidates")
                example, was_cut = self._lay_out(layouts, story, texts, independent)
            except ModelError as error:
                raise ModelError(f"{source}: {error}" if independent else f"{source}, row {row}: {error}") from None
            examples.append(example | {"candidate_mask": np.ones(len(texts), dtype=bool)})
            cut.append(was_cut)
        return examples, cut

    def check_coverage(self, stories: Sequence[str], candidates: Sequence[Sequence[str]], source: str) -> None:
        rows = list(zip(stories, candidates, strict=True))[:: len(stories) // COVERAGE_ROWS + 1]
        self.vocabulary.check_coverage([text for story, texts in rows for text in (story, *texts)], source)

    def report_cut(self, cut: int, rows: int, source: str = "input") -> None:
        if cut:
            logger.warning(f"{source}: {cut} of {rows} rows were cut to {self.max_length} tokens, keeping the ending")

    def _lay_out(self, layouts: Layouts, story: str, texts: Sequence[str], independent: bool) -> tuple[Example, bool]:
        if self.scoring == "likelihood":
            # Byte-level vocabularies spell a word differently after a space.
            space = "" if is_chinese(story or " ".join(texts)) else " "
            english = ENGLISH_PROMPTS["t5" if layouts.is_t5 else "other"]
            prompt = (self.prompt or "").strip() or (english if space else CHINESE_PROMPT)
            (full_stop,) = self.vocabulary.encode(["." if space else "。"])
            story_ids, prompt_ids, *encoded = self.vocabulary.encode([story, *(space + t for t in (prompt, *texts))])
        else:
            story_ids, *encoded = self.vocabulary.encode([story, *texts])
        for number, (text, ids) in enumerate(zip(texts, encoded, strict=True), 1):
            if not ids or not text.strip():
                raise ModelError(f"candidate {number} is empty")
        if self.scoring == "likelihood":
            return LikelihoodLayout(layouts, story_ids, encoded, prompt_ids, full_stop, independent).lay_out()
        lay_out = {"marker": layouts.marker, "marker_decoder": layouts.marker_decoder}.get(self.scoring, layouts.pair)
        return lay_out(story_ids, encoded)
