"""Cheaper training on the CPU, with the same mathematics. Nothing here changes a weight or a checkpoint."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import create_position_bias_mask, sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from hf_storal.inference.engine.speed import speed_up

ATTENTION = "storal_cpu"
LEVELS = 2**16


def keep_mask(shape: torch.Size, rate: float) -> tuple[Tensor, float]:
    """Which values survive, and their scale. One random word serves four values, where PyTorch draws one for each."""
    dropped = min(round(rate * LEVELS), LEVELS - 1)
    # Seeded from PyTorch's generator, whose state Trainer saves, so runs repeat and resume exactly.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(shape.numel() // 4 + 1)
    keep = words.view(np.uint16)[: shape.numel()] >= dropped
    return torch.from_numpy(keep.view(np.uint8)).view(shape), LEVELS / (LEVELS - dropped)


class FastDropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and values.is_cpu):
            return super().forward(values)
        keep, scale = keep_mask(values.shape, self.p)
        return (values * keep).mul_(scale)


def cpu_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    position_bias: Tensor | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    """PyTorch's fused kernel takes neither dropout nor a trained bias on the CPU, and its fallback is slow."""
    trains_bias = position_bias is not None and position_bias.requires_grad
    # Shared key heads and a cached story are left to the stock kernel.
    is_plain = query.shape[1] == key.shape[1] and not (module.is_causal and query.shape[2] != key.shape[2])
    if not (query.is_cpu and is_plain and (dropout or trains_bias)):
        return sdpa_attention_forward(
            module, query, key, value, attention_mask, dropout, scaling, position_bias=position_bias, **kwargs
        )
    scaling = query.shape[-1] ** -0.5 if scaling is None else scaling
    scores = (query if scaling == 1 else query * scaling) @ key.mT
    bias = scores.new_zeros(1, 1, 1, 1) if position_bias is None else position_bias.to(scores.dtype)
    scores += create_position_bias_mask(bias, attention_mask, module.is_causal, query, key)
    weights = scores.softmax(-1)
    if dropout:
        keep, scale = keep_mask(weights.shape, dropout)
        weights, value = weights * keep, value * scale
    return (weights @ value).transpose(1, 2).contiguous(), None


AttentionInterface.register(ATTENTION, cpu_attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)


def embedding_readers(model: Any) -> list[nn.Embedding]:
    table = model.get_input_embeddings().weight
    return [module for module in model.modules() if isinstance(module, nn.Embedding) and module.weight is table]


@contextlib.contextmanager
def sparse_embedding_gradients(model: Any) -> Iterator[None]:
    """Spares a micro-batch a gradient the size of the vocabulary. The step's last one makes the sum dense again."""
    is_trained = model.get_input_embeddings().weight.requires_grad  # an adapter on a frozen one can't be sparse
    readers = embedding_readers(model) if model.device.type == "cpu" and is_trained else []
    for module in readers:
        module.sparse = True
    try:
        yield
    finally:
        for module in readers:
            module.sparse = False


def use_fast_path(model: Any, device: torch.device) -> None:
    speed_up(model)
    for module in model.modules() if device.type == "cpu" else ():
        if type(module) is nn.Dropout:
            module.__class__ = FastDropout
        elif isinstance(module, PreTrainedModel) and takes_other_attention(module):
            module.config._attn_implementation = ATTENTION


def takes_other_attention(model: Any) -> bool:
    return bool(model.config._attn_implementation == "sdpa" and model._can_set_attn_implementation())
