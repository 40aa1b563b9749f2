"""T5 with a choice or classification head. Weights keep their stock names, so any stage can follow any other."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import T5ForConditionalGeneration, T5PreTrainedModel

from .checkpoints import CheckpointMixin
from .configuration_moral_choice import T5MoralChoiceConfig, T5TransferConfig
from .heads import ChoiceHeads, ClassificationHead, Heads, rows_at, token_log_probs
from .t5_blocks import use_fused_gelu, use_lean_blocks


class T5Backbone(CheckpointMixin, T5PreTrainedModel, Heads):
    family = "t5"
    _tied_weights_keys = T5ForConditionalGeneration._tied_weights_keys
    _input_embed_layer = "shared"

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        stock = T5ForConditionalGeneration(config)
        self.shared, self.encoder, self.decoder, self.lm_head = (
            stock.shared,
            stock.encoder,
            stock.decoder,
            stock.lm_head,
        )
        use_lean_blocks(self.encoder)
        use_fused_gelu(self)
        self.add_head()
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module in self.head_modules():
            self.reset_head()

    def marker_states(self, positions: Tensor, **inputs: Tensor) -> Tensor:
        if self.config.scoring == "marker":
            return self.encoder(**inputs, wanted_positions=positions).last_hidden_state
        states = self._decode(inputs["input_ids"], inputs["attention_mask"], inputs["decoder_input_ids"])
        return rows_at(states, positions)

    def pooled(self, **inputs: Tensor) -> Tensor:
        mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))
        states = self.encoder(inputs["input_ids"], mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        # Positions are relative, so candidates laid end to end under this mask score as if each stood alone.
        owners = inputs["target_owners"]
        is_hidden = ~(owners[:, :, None] == owners[:, None]).tril()[:, None]
        mask, is_real = is_hidden.to(self.dtype) * torch.finfo(self.dtype).min, owners >= 0
        story_ids, story_mask = inputs[f"{context}input_ids"], inputs[f"{context}attention_mask"]
        states = self._decode(story_ids, story_mask, inputs["decoder_input_ids"], mask)[is_real]
        if self.config.scale_decoder_outputs:
            states = states * self.config.d_model**-0.5
        log_probs = token_log_probs(self.lm_head(states), inputs["target_ids"][is_real])
        sums = log_probs.new_zeros(inputs["prior_groups"].shape[:2])
        return sums.index_put((is_real.nonzero()[:, 0], owners[is_real]), log_probs, accumulate=True)

    def unused_modules(self, scoring: str) -> list[nn.Module]:
        return {"likelihood": [], "marker_decoder": [self.lm_head]}.get(scoring, [self.decoder, self.lm_head])

    def _decode(self, ids: Tensor, mask: Tensor, decoder_ids: Tensor, decoder_mask: Tensor | None = None) -> Tensor:
        encoded = self.encoder(ids, mask).last_hidden_state
        return self.decoder(decoder_ids, decoder_mask, encoded, mask, use_cache=False).last_hidden_state


class T5ForMoralChoice(T5Backbone, ChoiceHeads):
    """Scores a story's candidates with a T5-family backbone, in the way that `config.scoring` names."""

    config: T5MoralChoiceConfig
    config_class = T5MoralChoiceConfig


class T5ForTransfer(T5Backbone, ClassificationHead):
    """Classifies a text, or a pair of texts, from the mean of the encoder's states."""

    config: T5TransferConfig
    config_class = T5TransferConfig
