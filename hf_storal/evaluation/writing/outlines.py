"""Whether a written story has its outline's phrases, and has them in the reference's order."""

import math
import re
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from hf_storal.evaluation.writing.ngrams import as_compared
from hf_storal.text.words import HAN

# Chinese goes by characters, because a phrase alone is cut into other words than it is in a sentence.
_UNIT = re.compile(f"[{HAN}]|[^\\W_{HAN}]+")


def units(text: str) -> list[str]:
    return _UNIT.findall(as_compared(text))


def common_length(phrase: Sequence[str], text: Sequence[str]) -> int:
    """Of their longest common subsequence."""
    lengths = [0] * (len(phrase) + 1)
    for unit in filter(set(phrase).__contains__, text):
        before = lengths.copy()
        for at, wanted in enumerate(phrase):
            lengths[at + 1] = before[at] + 1 if unit == wanted else max(before[at + 1], lengths[at])
    return lengths[-1]


def position(phrase: Sequence[str], text: Sequence[str]) -> int | None:
    """The start of the first stretch, as long as the phrase, that holds most of it."""
    starts = [at for at, unit in enumerate(text) if unit in phrase]
    return max(starts, key=lambda at: common_length(phrase, text[at : at + len(phrase)]), default=None)


def coverage(outline: Sequence[str], output: str) -> float:
    """The phrases' mean ROUGE-L recall; NaN with no phrase."""
    written = units(output)
    recalls = [common_length(phrase, written) / len(phrase) for phrase in map(units, outline) if phrase]
    return fmean(recalls) if recalls else math.nan


def order(outline: Sequence[str], output: str, reference: str) -> float:
    """One minus the share of pairs of phrases that are reversed; NaN if the reference orders no pair.

    A pair with a missing phrase counts as reversed, or an empty story would be in perfect order.
    """
    written, told = units(output), units(reference)
    places = [
        (at, position(phrase, written)) for phrase in map(units, outline) if (at := position(phrase, told)) is not None
    ]
    kept = [
        first is not None and second is not None and first <= second
        for (earlier, first), (later, second) in combinations(sorted(places, key=lambda place: place[0]), 2)
        if earlier < later
    ]
    return fmean(kept) if kept else math.nan
