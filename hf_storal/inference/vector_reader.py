"""The vectors of `embedding`: texts of like length go together whatever their rows, and a candidate goes once."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from hf_storal.inference.reader import Reader, in_turn
from hf_storal.models import FAMILIES
from hf_storal.models.batching import group_by_tokens
from hf_storal.models.scorer_embedding import Embedding

Text = tuple[list[int], list[float]]  # its tokens, and each one's share in its vector

WIDTH_STEP = 8


class VectorReader(Reader):
    @staticmethod
    def serves(model: Any) -> bool:
        return isinstance(model.scorer, Embedding)

    def weighted_states(self, ids: Tensor, mask: Tensor, weights: Tensor, may_recur: bool) -> Tensor:
        lengths = mask.sum(1)
        rows = zip(ids.tolist(), weights.tolist(), lengths.tolist(), strict=True)
        texts = [(tokens[:length], shares[:length]) for tokens, shares, length in rows if length]
        found = torch.stack(self.memory.recall(texts, self.read) if may_recur else self.read(texts))
        return found.new_zeros(len(ids), found.shape[1]).index_put((lengths > 0,), found)

    @cached_property
    def position_limit(self) -> int | None:
        return FAMILIES[self.model.family].position_limit(self.model.base_model.config)

    def batches(self, lengths: list[int]) -> Iterator[tuple[list[int], int]]:
        """Each batch's texts and width."""
        if not self.is_rounded:
            yield from ((group, lengths[group[0]]) for group in group_by_tokens(lengths, self.pass_tokens))
            return
        # A text's padding depends on its length alone.
        widths = [min(length + -length % WIDTH_STEP, self.position_limit or length + WIDTH_STEP) for length in lengths]
        for width in set(widths):
            own = [index for index, each in enumerate(widths) if each == width]
            for group in in_turn([width] * len(own), self.pass_tokens):
                yield [own[place] for place in group], width

    def read(self, texts: list[Text]) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        pad = getattr(self.model.config, "pad_token_id", None) or 0
        for group, width in self.batches([len(tokens) for tokens, _ in texts]):
            own = [texts[index] for index in group]
            ids, mask, weights = (
                torch.tensor([values + [fill] * (width - len(values)) for values in rows], device=self.device)
                for rows, fill in (
                    ([tokens for tokens, _ in own], pad),
                    ([[1] * len(tokens) for tokens, _ in own], 0),
                    ([shares for _, shares in own], 0.0),
                )
            )
            states = self.model.hidden_states(input_ids=ids, attention_mask=mask).float()
            # Copies, or one remembered vector would keep its whole batch alive.
            found.update(zip(group, map(torch.clone, (weights[..., None] * states).sum(1)), strict=True))
        return [found[index] for index in range(len(texts))]
