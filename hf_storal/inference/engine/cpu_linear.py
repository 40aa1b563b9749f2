"""Float32 linear layers through oneDNN. PyTorch sends them to MKL, which runs at half speed on AMD processors."""

from typing import Any

import torch
from torch import Tensor, nn

# Below this many multiply-adds, preparing a kernel for a new shape costs more than it saves.
MIN_PRODUCT_SIZE = 2**22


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
    def forward(self, inputs: Tensor) -> Tensor:
        is_large = inputs.numel() * self.out_features >= MIN_PRODUCT_SIZE
        if is_large and inputs.is_cpu and inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu"):
            return OneDnnProduct.apply(inputs.contiguous(), self.weight, self.bias)
        return super().forward(inputs)


def is_mkl_slow() -> bool:
    # On Intel's processors MKL is the faster one, most of all for the backward pass's transposed products.
    is_intel = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and not is_intel


def use_onednn(model: nn.Module) -> None:
    if torch.backends.mkldnn.is_available() and is_mkl_slow():
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = OneDnnLinear
