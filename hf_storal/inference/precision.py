"""Inference in fewer bits."""

import torch
from torch import Tensor, nn

from hf_storal.models import ModelError

PRECISIONS = ("auto", "float32", "bfloat16")
MIN_WEIGHTS = 2**16  # smaller layers, such as a head, gain nothing and decide the result


class BFloat16Linear(nn.Linear):
    """Only the product is rounded. Sums, norms and attention stay in float32, where T5's large values need it."""

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs.bfloat16()).float()


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise ModelError(f"precision is one of {', '.join(PRECISIONS)}, not {precision!r}")


def settle_precision(precision: str, device: torch.device) -> str:
    """`auto` is bfloat16 only where the hardware has it, since emulating it is slower than float32."""
    if precision != "auto":
        return precision
    on_cpu = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if on_cpu or (device.type == "cuda" and torch.cuda.is_bf16_supported(False)) else "float32"


def use_bfloat16(model: nn.Module) -> None:
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    for module in model.modules():
        if isinstance(module, nn.Linear) and module.weight.numel() >= MIN_WEIGHTS and module.weight not in tables:
            module.bfloat16().__class__ = BFloat16Linear
