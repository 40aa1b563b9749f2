"""A quick likeness of a story and each moral of a large bank, for a model that could not read them all."""

import logging
from collections.abc import Iterable

import torch
from torch import Tensor

from hf_storal.inference.embedder import Embedder
from hf_storal.inference.pickers.shared_words import Overlap
from hf_storal.models import ModelError, MoralChoicePipeline
from hf_storal.models.texts import is_chinese

logger = logging.getLogger(__name__)

# Small ones, since each moral goes through once. The second reads English too.
ENGLISH_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
CHINESE_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
COMMITS = {
    ENGLISH_EMBEDDER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    CHINESE_EMBEDDER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


class Likeness:
    """The sum of an `embedding` model's logits and those of shared words."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.words = device, Overlap()
        self.embedders: dict[str, MoralChoicePipeline] = {}

    def logits(self, story: str, morals: list[str], sample: Iterable[str]) -> Tensor:
        name = CHINESE_EMBEDDER if any(map(is_chinese, [story, *sample])) else ENGLISH_EMBEDDER
        if name not in self.embedders:
            self.embedders[name] = self._open(name)
        words, _ = self.words.score_bank(story, morals)
        try:
            return words + self.embedders[name].score_bank(story, morals)[0]
        except ModelError as error:  # a language or a length that only the user's own model reads
            logger.warning("shortlisting by shared words alone, as %s can't read this (%s)", name, error)
            return words

    def _open(self, name: str) -> MoralChoicePipeline:
        logger.warning("this bank is large, so %s shortlists it; --exhaustive scores it whole", name)
        embedder = Embedder(name, revision=COMMITS.get(name))
        return MoralChoicePipeline(embedder.model, processor=embedder.processor, device=self.device)
