"""Shared words. Unlike the TF-IDF control, it scores a row whatever rows stand beside it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.pickers.memory import Memory
from hf_storal.inference.pickers.picker import BankScorer, Picker, Question, Result, Scores
from hf_storal.text.words import terms

SCALE = 20.0
CANDIDATE_VECTORS = Memory()  # candidates come again, and stories seldom do

Index = dict[str, tuple[np.ndarray, np.ndarray]]  # for each term, the texts that hold it and its weight in each


@cache
def story_counts() -> tuple[dict[str, int], int]:
    """In how many of its language's bundled fables each term occurs, and how many there are."""
    stories = [pair["story"] for language in ("en", "zh") for pair in sample_pairs(language)]
    return Counter(term for story in stories for term in set(terms(story))), len(stories) // 2


def vector(text: str) -> dict[str, float]:
    counts, total = story_counts()
    weights = {
        term: (1 + math.log(count)) * (1 + math.log((1 + total) / (1 + counts.get(term, 0))))
        for term, count in Counter(terms(text)).items()
    }
    length = math.hypot(*weights.values())
    return {term: weight / length for term, weight in weights.items()}


def borrowed_share(text: str, story: str) -> float:
    """How much of the text's weight is in words that the story has too."""
    known = set(terms(story))
    return sum(weight**2 for term, weight in vector(text).items() if term in known)


def index_of(texts: Sequence[str]) -> Index:
    found: dict[str, dict[int, float]] = defaultdict(dict)
    for place, weights in enumerate(CANDIDATE_VECTORS.recall(texts, lambda new: list(map(vector, new)))):
        for term, weight in weights.items():
            found[term][place] = weight
    return {term: (np.array(list(uses)), np.array(list(uses.values()))) for term, uses in found.items()}


def logits_of(story: str, index: Index, texts: int) -> Tensor:
    cosines = np.zeros(texts)
    for term, weight in vector(story).items():
        if term in index:
            places, weights = index[term]
            cosines[places] += weight * weights
    return SCALE * torch.from_numpy(cosines).float()


class SharedWords(Picker):
    name = identity = "overlap"
    is_quick_on_banks = True

    def score(self, questions: Sequence[Question]) -> list[Result]:
        return [Scores(logits_of(each.story, index_of(each.candidates), len(each.candidates))) for each in questions]

    def for_bank(self, morals: list[str]) -> BankScorer:
        index = cache(lambda: index_of(morals))
        return lambda story: Scores(logits_of(story, index(), len(morals)))
