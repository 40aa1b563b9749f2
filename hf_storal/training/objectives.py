"""The table of pre-training objectives. Masks come from (seed, epoch, row): fresh each epoch, and repeatable."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from hf_storal.errors import UserError
from hf_storal.models.batching import IGNORED, Example
from hf_storal.models.family import family_of
from hf_storal.models.layouts import Layouts, array, sequence
from hf_storal.training.token_stream import TokenStream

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


def block_length(layouts: Layouts) -> int:
    before, after, _ = layouts.text_frame
    return layouts.max_length - len(before + after)


class TextExamples:
    """An objective's packed blocks, and then its single texts."""

    def __init__(self, stream: TokenStream, layouts: Layouts, objective: str, seed: int) -> None:
        self.stream, self.layouts, self.objective, self.seed = stream, layouts, OBJECTIVES[objective], seed
        self.blocks = -(-stream.length // block_length(layouts)) if self.objective.from_block else 0
        self.pieces = stream.piece_count if self.objective.continues_texts else 0
        self.tokens_per_epoch = stream.length * (bool(self.blocks) + bool(self.pieces))
        tokenizer = layouts.vocabulary.tokenizer
        self.never_hidden = np.array(list({*layouts.vocabulary.control_ids, tokenizer.unk_token_id} - {None}))
        self.ordinary_ids = np.setdiff1d(np.arange(len(tokenizer)), self.never_hidden)

    def __len__(self) -> int:
        return self.blocks + self.pieces

    def example(self, index: int, epoch: int) -> Example:
        if index >= self.blocks or self.objective.from_block is None:
            return continued(self.layouts, self.stream.piece(index - self.blocks).tolist())
        span = slice(index * self.stream.length // self.blocks, (index + 1) * self.stream.length // self.blocks)
        return self.objective.from_block(self, span, np.random.default_rng([self.seed, epoch, index]))

    def tokens(self, span: slice) -> np.ndarray:
        return np.asarray(self.stream.tokens[span], dtype=np.int64)


def seq2seq(layouts: Layouts, inputs: list[int], targets: list[int]) -> Example:
    def ended(ids: list[int]) -> list[int]:
        return ids if ids[-1:] == layouts.end else ids + layouts.end

    labels = ended(targets)
    decoder_ids = array([layouts.decoder_start_token_id, *labels[:-1]])
    return sequence(ended(inputs)) | {"decoder_input_ids": decoder_ids, "labels": array(labels)}


def continued(layouts: Layouts, ids: list[int]) -> Example:
    half = (len(ids) - (ids[-1:] == layouts.end)) // 2
    return seq2seq(layouts, ids[:half], ids[half:])


def infilled(texts: TextExamples, span: slice, random: np.random.Generator) -> Example:
    return seq2seq(texts.layouts, *infill(texts.tokens(span), texts.layouts.sentinels, random))


def masked(texts: TextExamples, span: slice, random: np.random.Generator) -> Example:
    layouts, tokens, starts_word = texts.layouts, texts.tokens(span), texts.stream.starts_word[span]
    may_hide = ~np.isin(tokens, texts.never_hidden)
    inputs, labels = mask(tokens, starts_word, may_hide, layouts.markers(1)[0], texts.ordinary_ids, random)
    framed = [*[IGNORED] * len(layouts.start), *labels, *[IGNORED] * len(layouts.end)]
    return layouts.two_segments(inputs.tolist(), None) | {"labels": array(framed)}


def left_to_right(texts: TextExamples, span: slice, random: np.random.Generator) -> Example:
    tokens = texts.tokens(span).tolist()
    return sequence(texts.layouts.text_frame[0] + tokens) | {"labels": array([IGNORED, *tokens])}


def stock_loss(model: Any, network: Any, batch: dict[str, Tensor]) -> Tensor:
    return model(**batch, use_cache=False).loss


def loss_at_masks(model: Any, network: Any, batch: dict[str, Tensor]) -> Tensor:
    """The vocabulary projection is wasted on the 85% of positions that have no label."""
    is_hidden = batch["labels"] != IGNORED

    def keep_hidden(module: Any, inputs: Any, output: Any) -> None:
        output.last_hidden_state = output.last_hidden_state[is_hidden][None]

    with network.base_model.register_forward_hook(keep_hidden):
        output = model(**batch | {"labels": batch["labels"][is_hidden][None]})
    return output.loss if is_hidden.any() else output.logits.sum()


@dataclass(frozen=True)
class Objective:
    from_block: Callable[[TextExamples, slice, np.random.Generator], Example] | None
    # Of the model as Trainer wraps it, the bare network, and a batch.
    mean_loss: Callable[[Any, Any, dict[str, Tensor]], Tensor] = stock_loss
    continues_texts: bool = False
    by_word: bool = False


OBJECTIVES = {
    "infilling": Objective(infilled),
    "continuation": Objective(None, continues_texts=True),
    "mix": Objective(infilled, continues_texts=True),
    "mlm": Objective(masked, loss_at_masks),
    "wwm": Objective(masked, loss_at_masks, by_word=True),
    "clm": Objective(left_to_right),
}


def choose_objective(wanted: str | None, layouts: Layouts) -> str:
    objectives = family_of(layouts.backbone_type).objectives
    objective = wanted or objectives[0]
    if objective not in objectives:
        raise UserError(f"objective {objective!r} does not suit this model; choose from {', '.join(objectives)}")
    needed = sentinels_needed(block_length(layouts))
    if OBJECTIVES[objective].from_block is infilled and needed > len(layouts.sentinels):
        raise UserError(
            f"infilling at max_seq_length {layouts.max_length} needs up to {needed} sentinels, "
            f"and the model has {len(layouts.sentinels)}; lower max_seq_length"
        )
    return objective
