"""Linear layers in 8-bit integers, through oneDNN. They need no calibration: each token is scaled by itself."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from hf_storal.models import ModelError

BLOCK = 64
ROTATION = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * 6) / BLOCK**0.5  # Hadamard's
# Without VNNI, two products are added in 16 bits, which hold 2 * 255 * 64 and no more.
WEIGHT_LEVELS, INPUT_LEVELS, ZERO = 64, 127, 128
ROWS_AT_ONCE = 256  # of the weights, so that no layer is ever whole in float32


def rotated(values: Tensor, levels: int) -> tuple[Tensor, Tensor]:
    """Rows that reach `levels`, and their scales.

    A few features are hundreds of times the rest, which rounding would lose. The same rotation of inputs and weights
    spreads each over a block, and leaves their product as it is.
    """
    values = (values.reshape(-1, BLOCK) @ ROTATION).view(-1, values.shape[-1])
    scales = torch.maximum(values.amax(1, keepdim=True), -values.amin(1, keepdim=True)).clamp_(min=1e-30) / levels
    return values.mul_(1 / scales), scales


def quantized(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Kept with the tensor, which the layers for queries, keys and values all read."""
    version = inputs.is_inference() or inputs._version
    if getattr(inputs, "in_8_bits", [None])[0] != version:
        values, scales = rotated(inputs, INPUT_LEVELS)
        inputs.in_8_bits = version, values.add_(ZERO + 0.5).to(torch.uint8), scales
    return inputs.in_8_bits[1:]


class Int8Product(nn.Module):
    """A small model's float weights stay, so it still saves and trains. A large one has `read_weight` instead."""

    weight: Any
    read_weight: Callable[[], Tensor]

    @property
    def rows(self) -> Tensor:
        weight = self.read_weight() if self.weight is None else self.weight
        return weight.T if isinstance(self, Conv1D) else weight

    @cached_property
    def packed(self) -> tuple[Tensor, Tensor, Tensor]:
        rows = self.rows
        values, scales = torch.empty(rows.shape, dtype=torch.int8), torch.empty(len(rows), 1)
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            turned, scales[part] = rotated(rows[part].float(), WEIGHT_LEVELS)
            values[part] = turned.round_()
        self.__dict__.pop("read_weight", None)
        weight = torch.ops.onednn.qlinear_prepack(values, None)
        return weight, scales[:, 0].contiguous(), torch.zeros(len(scales), dtype=torch.long)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.weight is not None and (torch.is_grad_enabled() or not inputs.numel()):
            self.__dict__.pop("packed", None)  # the weights may be about to change
            return super().forward(inputs)
        values, scales = quantized(inputs)
        outputs = torch.ops.onednn.qlinear_pointwise(
            values, 1.0, ZERO, *self.packed, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(scales)
        return (outputs if self.bias is None else outputs.add_(self.bias)).view(*inputs.shape[:-1], -1)

    def exact_outputs(self, inputs: Tensor, places: Tensor) -> Tensor:
        """One output for each row of inputs, from the float weights."""
        products = (inputs * self.rows[places]).sum(1)
        return products if self.bias is None else products + self.bias[places]

    def _save_to_state_dict(self, *args: Any) -> None:
        if self.weight is None:
            raise ModelError("a large model in int8 keeps no float weights to save; open it in another precision")
        super()._save_to_state_dict(*args)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "packed"}


class Int8Linear(Int8Product, nn.Linear):
    pass


class Int8Conv1D(Int8Product, Conv1D):
    """GPT-2's linear layer."""


def is_rounded(model: Any) -> bool:
    return any(isinstance(module, Int8Product) for module in model.modules())
