"""Candidates that a row lists more than once. Copies of a text are one answer, as they are in a pasted list."""

from collections.abc import Sequence

from hf_storal.models.lists import first_places


def right_places(candidates: Sequence[str], label: int) -> list[int]:
    """The indices of the labelled text and its copies, in order."""
    firsts = first_places(candidates)
    return [at for at, first in enumerate(firsts) if first == firsts[label]]


def counted_once(candidates: Sequence[str], probabilities: Sequence[float]) -> list[float]:
    """With each text's probability on its first copy, and 0 on the others. Without copies, nothing changes."""
    firsts = first_places(candidates)
    if len(set(firsts)) == len(firsts):
        return list(probabilities)
    # Not their sum: most models score each candidate alone, so a text would gain just by being listed twice.
    best = [0.0] * len(firsts)
    for first, probability in zip(firsts, probabilities, strict=True):
        best[first] = max(best[first], probability)
    total = sum(best)
    return [probability / total for probability in best]
