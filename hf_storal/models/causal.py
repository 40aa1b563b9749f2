"""`likelihood` scoring with a decoder-only language model, for inference."""

import copy
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from .heads import ChoiceHeads, token_log_probs


class CausalForMoralChoice(PreTrainedModel, ChoiceHeads):
    family = "causal"

    def __init__(self, language_model: Any) -> None:
        super().__init__(PreTrainedConfig(scoring="likelihood"))
        self.language_model = language_model

    @torch.no_grad()
    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        # The story is read once into the model's own cache, which, unlike a custom mask, every architecture supports.
        sums = torch.zeros(inputs["prior_groups"].shape[:2], device=self.device)
        for row, owners in enumerate(inputs["target_owners"]):
            story = inputs[f"{context}input_ids"][row, inputs[f"{context}attention_mask"][row].bool()]
            cache = self.language_model.base_model(story[None], use_cache=True).cache
            for candidate in range(int(owners.max()) + 1):
                ids, targets = (inputs[key][row, owners == candidate] for key in ("decoder_input_ids", "target_ids"))
                logits = self.language_model(ids[None], cache=copy.deepcopy(cache), use_cache=True).logits[0]
                sums[row, candidate] = token_log_probs(logits, targets).sum()
        return sums
