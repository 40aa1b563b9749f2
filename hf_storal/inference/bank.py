"""A bank of morals in order. Only its best are sorted, so its size costs next to nothing."""

from collections.abc import Sequence

import numpy as np

from hf_storal.inference.pickers.picker import Scores
from hf_storal.models.ranking import Ranking, digest_texts, saying_cut

BANK_SAMPLE = 20  # morals that are checked for their language


def best_places(morals: Sequence[str], scores: np.ndarray, count: int | None) -> list[int]:
    least = -np.inf if count is None or count >= len(scores) else np.partition(scores, -count)[-count]
    leaders = np.flatnonzero(~(scores < least)).tolist()
    return sorted(leaders, key=lambda index: (-scores[index], digest_texts(morals[index])))[:count]


def rank_bank(morals: Sequence[str], scores: Scores, top_k: int | None) -> Ranking:
    """Each score is a share of the whole bank."""
    shares = scores.logits.softmax(-1).numpy()
    best = [
        {"candidate": morals[at], "index": at, "score": float(shares[at])} for at in best_places(morals, shares, top_k)
    ]
    ranking = saying_cut(best, scores.was_cut)
    if scores.threshold is not None:
        confidence = ranking[0]["score"] * scores.chance_of_fit
        ranking[0] |= {"confidence": confidence, "unsure": bool(confidence < scores.threshold)}
    return ranking
