"""Scores that count words: BLEU, repetition, distinct, how much is copied, and an outline's coverage and order."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

import numpy as np
import rjieba
from sacrebleu.metrics import BLEU
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from hf_storal.text.words import HAN, fold, has_chinese, words

ORDERS = (1, 2, 3, 4)
COPIED_RUN = 3  # words; shorter runs are shared by chance

_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_SPACE_IN_CHINESE = re.compile(f"(?<=[{HAN}])\\s+(?=[{HAN}])")
# Chinese goes by characters, because a phrase alone is cut into other words than it is in a sentence.
_UNIT = re.compile(f"[{HAN}]|[^\\W_{HAN}]+")
_TOKENIZER = Tokenizer13a()
_COUNTER = BLEU(tokenize="none", effective_order=True, force=True)


def as_compared(text: str) -> str:
    """Without what a model's tokenizer may change: case, width, curly quotes, spaces between Chinese characters."""
    return _SPACE_IN_CHINESE.sub("", fold(text).translate(_PLAIN_QUOTES))


def tokens(text: str) -> list[str]:
    """Words and punctuation marks."""
    text = as_compared(text)
    return _TOKENIZER(" ".join(rjieba.cut(text)) if has_chinese(text) else text).split()


def ngrams(sequence: Sequence[str], n: int) -> list[tuple[str, ...]]:
    return list(zip(*(sequence[start:] for start in range(n)), strict=False))


def bleu(output: Sequence[str], reference: Sequence[str]) -> list[float]:
    """One sentence's BLEU at each of ORDERS, unsmoothed."""
    found = _COUNTER.sentence_score(" ".join(output), [" ".join(reference)])
    scores = (
        BLEU.compute_bleu(found.counts, found.totals, len(output), len(reference), max_ngram_order=n) for n in ORDERS
    )
    return [min(1.0, score.score / 100) for score in scores]


def repeats(output: Sequence[str], n: int) -> bool:
    runs = ngrams(output, n)
    return len(set(runs)) < len(runs)


def distinct(outputs: Sequence[Sequence[str]], n: int) -> np.ndarray:
    """A value for each output, whose mean is the share of all their n-grams that differ.

    Drawing an output twice would itself lower that share, so a bootstrap draws these instead: the jackknife's
    pseudo-values, centred on the share.
    """
    runs = [ngrams(output, n) for output in outputs]
    holders = Counter(run for own in runs for run in set(own))
    sizes = np.array([len(own) for own in runs])
    unshared = np.array([sum(holders[run] == 1 for run in set(own)) for own in runs])
    without = (len(holders) - unshared) / np.maximum(sizes.sum() - sizes, 1)
    return len(holders) / max(sizes.sum(), 1) + (len(runs) - 1) * (without.mean() - without)


def length(text: str) -> int:
    return len(words(as_compared(text)))


def copied(output: str, source: str) -> float:
    """The share of the output's words that lie in a run which the source has too."""
    written = words(as_compared(output))
    if not written:
        return 0.0
    n = min(COPIED_RUN, len(written))
    given = set(ngrams(words(as_compared(source)), n))
    places = {start + step for start, run in enumerate(ngrams(written, n)) if run in given for step in range(n)}
    return len(places) / len(written)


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
