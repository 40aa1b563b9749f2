"""`likelihood` scoring with a decoder-only language model, for inference."""

import copy
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from .heads import ChoiceHeads, target_log_probs


class CausalForMoralChoice(PreTrainedModel, ChoiceHeads):
    family = "causal"

    def __init__(self, language_model: Any) -> None:
        super().__init__(PreTrainedConfig(scoring="likelihood"))
        self.language_model = language_model

    @torch.no_grad()
    def segment_log_probs(self, context_ids: Tensor, context_mask: Tensor, segments: dict[str, Tensor]) -> Tensor:
        # The story is read once into the model's own cache, which, unlike a custom mask, every architecture supports.
        log_probs = torch.zeros(segments["target_ids"].shape, device=context_ids.device)
        for row, segment_ids in enumerate(segments["segment_ids"]):
            context = context_ids[row, context_mask[row].bool()][None]
            cache = self.language_model.base_model(context, use_cache=True).cache
            for segment in range(int(segment_ids.max()) + 1):
                at = segment_ids == segment
                ids = segments["decoder_input_ids"][row, at][None]
                logits = self.language_model(ids, cache=copy.deepcopy(cache), use_cache=True).logits[0]
                log_probs[row, at] = target_log_probs(logits, segments["target_ids"][row, at])
        return log_probs
