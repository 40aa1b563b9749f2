"""Layers that give the same result with less work. They reach into the libraries, and so are never saved."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.models.t5.modeling_t5 import T5Block, T5Stack

from hf_storal.models.heads import rows_at

# Below this many multiply-adds, preparing a kernel for a new shape costs more than it saves.
MIN_PRODUCT_SIZE = 2**22


def speed_up(model: nn.Module) -> None:
    use_lean_blocks(model)
    use_fused_gelu(model)
    use_onednn(model)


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


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right.T + bias"""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


class OneDnnProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        for_inputs, for_weight, for_bias = context.needs_input_grad
        rows = gradient.reshape(-1, gradient.shape[-1]).contiguous()
        return (
            product(rows, weight.T).view(inputs.shape) if for_inputs else None,
            product(rows.T, inputs.reshape(len(rows), -1).T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


class OneDnnLinear(nn.Linear):
    """PyTorch sends float32 products to MKL, which runs at half speed on AMD processors."""

    def forward(self, inputs: Tensor) -> Tensor:
        is_large = inputs.numel() * self.out_features >= MIN_PRODUCT_SIZE
        if is_large and inputs.is_cpu and inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu"):
            return OneDnnProduct.apply(inputs.contiguous(), self.weight, self.bias)
        return super().forward(inputs)


@cache
def is_mkl_slow() -> bool:
    # On Intel's processors MKL is the faster one, most of all for the backward pass's transposed products.
    is_intel = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512" and not is_intel


def use_onednn(model: nn.Module) -> None:
    if is_mkl_slow():
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = OneDnnLinear
