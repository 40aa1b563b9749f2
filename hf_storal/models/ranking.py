"""The one rule that orders scored candidates. Ties go by a digest of the texts: position may give the label away."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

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
