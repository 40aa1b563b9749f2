"""The one rule that orders scored candidates. Ties go by a digest of the texts: position may give the label away."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

Ranking = list[dict[str, Any]]

# Scores this close differ only by the order in which their terms were added.
TIE_TOLERANCE = 1e-12


def digest_texts(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


def pick(candidates: Sequence[str], scores: Sequence[float]) -> int:
    """The best candidate's index."""
    best, everyone = max(scores), sorted(candidates)
    tied = [index for index, score in enumerate(scores) if not best - score > TIE_TOLERANCE]
    # Copies of one text differ only in their place, so that is drawn by a digest too.
    return min(tied, key=lambda i: (digest_texts(candidates[i], *everyone), digest_texts(str(i), *everyone)))


def rank(candidates: Sequence[str], probabilities: Sequence[float]) -> Ranking:
    best = pick(candidates, probabilities)
    order = sorted(range(len(candidates)), key=lambda i: (i != best, -probabilities[i], digest_texts(candidates[i])))
    return [{"candidate": candidates[index], "index": index, "score": probabilities[index]} for index in order]


def saying_cut(ranking: Ranking, was_cut: bool) -> Ranking:
    """What holds for the whole answer goes on its best item."""
    return [ranking[0] | {"cut": bool(was_cut)}, *ranking[1:]]


def best_places(morals: Sequence[str], scores: np.ndarray, count: int | None) -> list[int]:
    """The indices of a bank's best, in order. Only they are sorted, so the bank's size costs next to nothing."""
    least = -np.inf if count is None or count >= len(scores) else np.partition(scores, -count)[-count]
    leaders = np.flatnonzero(~(scores < least)).tolist()
    return sorted(leaders, key=lambda index: (-scores[index], digest_texts(morals[index])))[:count]


def rank_bank(morals: Sequence[str], shares: np.ndarray, top_k: int | None) -> Ranking:
    places = best_places(morals, shares, top_k)
    return [{"candidate": morals[index], "index": index, "score": float(shares[index])} for index in places]
