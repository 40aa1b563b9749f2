"""A token stream as pre-training examples. Masks come from (seed, epoch, row): fresh each epoch, and repeatable."""

import numpy as np

from hf_storal.errors import UserError
from hf_storal.models.batching import IGNORED, Example
from hf_storal.models.layouts import Layouts, array, sequence
from hf_storal.training.corruption import infill, mask, sentinels_needed
from hf_storal.training.token_stream import TokenStream

T5_OBJECTIVES = ("infilling", "continuation", "mix")
ENCODER_OBJECTIVES = ("mlm", "wwm")


def block_length(layouts: Layouts) -> int:
    return layouts.max_length - len(layouts.start + layouts.end)


def choose_objective(wanted: str | None, layouts: Layouts) -> str:
    objectives = T5_OBJECTIVES if layouts.is_t5 else ENCODER_OBJECTIVES
    objective = wanted or objectives[0]
    if objective not in objectives:
        raise UserError(f"objective {objective!r} does not suit this model; choose from {', '.join(objectives)}")
    needed = sentinels_needed(block_length(layouts))
    if objective in ("infilling", "mix") and needed > len(layouts.sentinels):
        raise UserError(
            f"infilling at max_seq_length {layouts.max_length} needs up to {needed} sentinels, "
            f"and the model has {len(layouts.sentinels)}; lower max_seq_length"
        )
    return objective


class TextExamples:
    """Packed blocks for infilling and masking, and single texts for continuation. `mix` has both, in that order."""

    def __init__(self, stream: TokenStream, layouts: Layouts, objective: str, seed: int) -> None:
        self.stream, self.layouts, self.objective, self.seed = stream, layouts, objective, seed
        self.blocks = 0 if objective == "continuation" else -(-stream.length // block_length(layouts))
        self.pieces = stream.piece_count if objective in ("continuation", "mix") else 0
        self.tokens_per_epoch = stream.length * (2 if objective == "mix" else 1)
        tokenizer = layouts.vocabulary.tokenizer
        self.never_hidden = np.array([*layouts.vocabulary.control_ids, tokenizer.unk_token_id])
        self.ordinary_ids = np.setdiff1d(np.arange(len(tokenizer)), self.never_hidden)

    def __len__(self) -> int:
        return self.blocks + self.pieces

    def example(self, index: int, epoch: int) -> Example:
        if index >= self.blocks:
            return self._continuation(self.stream.piece(index - self.blocks).tolist())
        random = np.random.default_rng([self.seed, epoch, index])
        span = slice(index * self.stream.length // self.blocks, (index + 1) * self.stream.length // self.blocks)
        tokens = np.asarray(self.stream.tokens[span], dtype=np.int64)
        if self.layouts.is_t5:
            inputs, targets = infill(tokens, self.layouts.sentinels, random)
            return self._seq2seq(inputs, targets)
        mask_id = self.layouts.vocabulary.tokenizer.mask_token_id
        may_hide = ~np.isin(tokens, self.never_hidden)
        masked, labels = mask(tokens, self.stream.starts_word[span], may_hide, mask_id, self.ordinary_ids, random)
        return self.layouts.two_segments(masked.tolist(), None) | {"labels": array([IGNORED, *labels, IGNORED])}

    def _continuation(self, ids: list[int]) -> Example:
        half = (len(ids) - (ids[-1:] == self.layouts.end)) // 2
        return self._seq2seq(ids[:half], ids[half:])

    def _seq2seq(self, inputs: list[int], targets: list[int]) -> Example:
        def ended(ids: list[int]) -> list[int]:
            return ids if ids[-1:] == self.layouts.end else ids + self.layouts.end

        labels = ended(targets)
        decoder_ids = array([self.layouts.decoder_start_token_id, *labels[:-1]])
        return sequence(ended(inputs)) | {"decoder_input_ids": decoder_ids, "labels": array(labels)}
