"""Scores that count runs of words: BLEU, repetition, distinct, and how much is copied."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import rjieba
from sacrebleu.metrics import BLEU
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from hf_storal.text.words import HAN, fold, has_chinese, words

ORDERS = (1, 2, 3, 4)
COPIED_RUN = 3  # words; shorter runs are shared by chance

_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_SPACE_IN_CHINESE = re.compile(f"(?<=[{HAN}])\\s+(?=[{HAN}])")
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
