"""Inference in fewer bits."""

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from hf_storal.inference.engine.int8_linear import BLOCK, Int8Conv1D, Int8Linear
from hf_storal.inference.engine.speed import OneDnnLinear
from hf_storal.models import ModelError

PRECISIONS = ("auto", "float32", "bfloat16", "int8")
MIN_WEIGHTS = 2**16  # smaller layers, such as a head, gain nothing and decide the result


class BFloat16Linear(nn.Linear):
    """Only the product is rounded. Sums, norms and attention stay in float32, where T5's large values need it."""

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs.bfloat16()).float()


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise ModelError(f"precision is one of {', '.join(PRECISIONS)}, not {precision!r}")


def device_for(precision: str, device: str | torch.device | None) -> torch.device:
    """None is a GPU, if there is one."""
    check_precision(precision)
    if precision != "int8":
        return torch.device(device or torch.accelerator.current_accelerator(True) or "cpu")
    if torch.device(device or "cpu").type != "cpu" or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        raise ModelError("precision int8 runs only on an x86 processor with AVX2; here, use auto")
    return torch.device("cpu")


def cpu_has_bfloat16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())  # PyTorch has no public name for it


def settle_precision(precision: str, device: torch.device) -> str:
    """`auto` is bfloat16 only where the hardware has it, since emulating it is slower than float32.

    It is never int8, which changes too many picks to be sure of losing under a point.
    """
    if precision != "auto":
        return precision
    on_cpu = device.type == "cpu" and cpu_has_bfloat16()
    return "bfloat16" if on_cpu or (device.type == "cuda" and torch.cuda.is_bf16_supported(False)) else "float32"


def use_bfloat16(model: nn.Module) -> None:
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    for module in model.modules():
        if isinstance(module, nn.Linear) and module.weight.numel() >= MIN_WEIGHTS and module.weight not in tables:
            module.bfloat16().__class__ = BFloat16Linear
        else:  # it may have been read in bfloat16
            for weight in module.parameters(recurse=False):
                weight.data = weight.data.float()


def use_int8(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) in (nn.Linear, OneDnnLinear, Conv1D) and module.weight.numel() >= MIN_WEIGHTS:
            is_conv = isinstance(module, Conv1D)
            if module.weight.shape[0 if is_conv else 1] % BLOCK == 0:
                module.__class__ = Int8Conv1D if is_conv else Int8Linear


def use_precision(model: nn.Module, precision: str) -> None:
    """For a precision that is settled."""
    if convert := {"bfloat16": use_bfloat16, "int8": use_int8}.get(precision):
        convert(model)
