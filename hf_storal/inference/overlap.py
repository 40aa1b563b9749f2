"""Shared words, as a member of a blend. Unlike the TF-IDF control, it scores a row whatever rows stand beside it."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor

from hf_storal.data.bundled import sample_pairs
from hf_storal.data.text.words import content_words, has_chinese

SCALE = 20.0


def terms(text: str) -> list[str]:
    """Content words, and the characters of Chinese ones, which relate 贪心 to 贪婪."""
    words = content_words(text)
    return words + [character for word in words if len(word) > 1 and has_chinese(word) for character in word]


@cache
def story_counts() -> tuple[dict[str, int], int]:
    """In how many of its language's bundled fables each term occurs, and how many there are."""
    stories = [pair["story"] for language in ("en", "zh") for pair in sample_pairs(language)]
    return Counter(term for story in stories for term in set(terms(story))), len(stories) // 2


@lru_cache(maxsize=20_000)
def vector(text: str) -> dict[str, float]:
    counts, total = story_counts()
    weights = {
        term: (1 + math.log(count)) * (1 + math.log((1 + total) / (1 + counts.get(term, 0))))
        for term, count in Counter(terms(text)).items()
    }
    length = math.hypot(*weights.values())
    return {term: weight / length for term, weight in weights.items()}


class Overlap:
    """It answers the calls that a blend makes of a pipeline."""

    can_suggest = True

    def logits(self, stories: Sequence[str], candidates: Sequence[Sequence[str]], *_: Any) -> list[Tensor]:
        return [self.bank_logits(story, texts) for story, texts in zip(stories, candidates, strict=True)]

    def bank_logits(self, story: str, morals: Sequence[str]) -> Tensor:
        told = vector(story)
        cosines = [sum(weight * told.get(term, 0.0) for term, weight in vector(text).items()) for text in morals]
        return SCALE * torch.tensor(cosines, dtype=torch.float32)

    def cuts(self, story: str, candidates: list[str]) -> bool:
        return False
