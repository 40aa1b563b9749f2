"""Which tokens the pre-training objectives hide, and what the model must predict."""

import math

import numpy as np

from hf_storal.models.batching import IGNORED

HIDDEN_SHARE = 0.15
MEAN_SPAN = 3
MASKED_SHARE, RANDOM_SHARE = 0.8, 0.1  # of the hidden tokens; BERT leaves the rest as they are


def hidden_count(length: int, random: np.random.Generator) -> int:
    """15% on average at any length, by rounding at random, but never none."""
    return max(1, int(length * HIDDEN_SHARE + random.random()))


def sentinels_needed(length: int) -> int:
    """Enough for all but about one draw in 30,000: four standard deviations over the mean, and the closing one."""
    spans = length * HIDDEN_SHARE / MEAN_SPAN
    return math.ceil(spans + 4 * math.sqrt(spans / MEAN_SPAN)) + 1


def span_lengths(hidden: int, most: int, random: np.random.Generator) -> np.ndarray:
    while True:
        ends = np.maximum(random.poisson(MEAN_SPAN, hidden), 1).cumsum()
        lengths = np.diff([0, *ends[ends < hidden], hidden])
        if len(lengths) <= most:
            return lengths


def infill(tokens: np.ndarray, sentinels: list[int], random: np.random.Generator) -> tuple[list[int], list[int]]:
    """The input, with a sentinel for each span, and the target: sentinel, span, ..., and one more sentinel."""
    hidden = hidden_count(len(tokens), random)
    gaps = len(tokens) - hidden + 1
    lengths = span_lengths(hidden, min(len(sentinels) - 1, gaps), random)
    # Each span takes a gap of its own between the visible tokens, so no two touch.
    starts = np.sort(random.choice(gaps, len(lengths), replace=False)) + lengths.cumsum() - lengths
    ids, inputs, targets, done = tokens.tolist(), [], [], 0
    for sentinel, start, length in zip(sentinels, starts, lengths, strict=False):
        inputs += [*ids[done:start], sentinel]
        done = start + length
        targets += [sentinel, *ids[start:done]]
    return inputs + ids[done:], [*targets, sentinels[len(lengths)]]


def mask(
    tokens: np.ndarray,
    starts_word: np.ndarray,
    may_hide: np.ndarray,
    mask_id: int,
    ordinary_ids: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """BERT's masking, a whole word at a time. With every token marked as a start, it is plain masking."""
    words = np.cumsum(starts_word)
    sizes = np.bincount(words, weights=may_hide)
    order = random.permutation(np.flatnonzero(sizes))
    # A word is taken if at least half of it fits, so long words bias the share neither way.
    fits = sizes[order].cumsum() - sizes[order] / 2 < hidden_count(int(may_hide.sum()), random) + random.uniform(
        -0.5, 0.5
    )
    hidden = np.isin(words, order[: max(int(fits.sum()), 1)]) & may_hide
    fate = random.random(len(sizes))[words]
    inputs = np.where(hidden & (fate < MASKED_SHARE), mask_id, tokens)
    inputs = np.where(hidden & (fate >= 1 - RANDOM_SHARE), random.choice(ordinary_ids, len(tokens)), inputs)
    return inputs, np.where(hidden, tokens, IGNORED)
