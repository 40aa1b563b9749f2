"""T5 blocks that give the same result with less work."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.models.t5.modeling_t5 import T5Block, T5Stack

from hf_storal.models.heads import rows_at


def position_bias_of(attention: Any, length: int) -> Tensor:
    """The bias depends only on distance, so 2L-1 look-ups serve in place of L*L, forward and backward."""
    by_distance = attention.compute_bias(1, 2 * length - 1, past_seen_tokens=length - 1)[0, :, 0]
    return by_distance.contiguous().unfold(1, length, 1).flip(1)[None].contiguous()


class LeanEncoderBlock(T5Block):
    def forward(
        self,
        hidden_states: Tensor,
        attention_mask: Tensor | None = None,
        position_bias: Tensor | None = None,
        *args: Any,
        wanted_positions: Tensor | None = None,
        **kwargs: Any,
    ) -> Any:
        """With `wanted_positions`, the last block computes and returns those positions alone."""
        attending = self.layer[0]
        attention = attending.SelfAttention
        if position_bias is None:
            position_bias = position_bias_of(attention, hidden_states.shape[1])
        if wanted_positions is None or attention.layer_idx < attention.config.num_layers - 1:
            return super().forward(hidden_states, attention_mask, position_bias, *args, **kwargs)

        normed = attending.layer_norm(hidden_states)
        attended = attention(
            rows_at(normed, wanted_positions),
            mask=None if attention_mask is None else attention_mask[:, :, :1],  # the same for every query
            key_value_states=normed,
            position_bias=torch.movedim(position_bias[0][:, wanted_positions], 0, 1),
        )[0]
        states = rows_at(hidden_states, wanted_positions) + attending.dropout(attended)
        return self.layer[-1](states), position_bias, None


def use_lean_blocks(model: nn.Module) -> None:
    # The subclass adds no state, so weights, their names and saved checkpoints stay those of stock T5.
    for stack in model.modules():
        if isinstance(stack, T5Stack) and not stack.config.is_decoder:
            stack.takes_wanted_positions = True
            for block in stack.block:
                block.__class__ = LeanEncoderBlock


def use_fused_gelu(model: nn.Module) -> None:
    """Flan-T5 and GPT-2 spell the same function out in eight passes over their widest activations."""
    for module in list(model.modules()):
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = nn.GELU(approximate="tanh")
