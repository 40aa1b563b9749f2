"""Inference in fewer bits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from hf_storal.inference.engine.int8_linear import BLOCK, Int8Conv1D, Int8Linear, Int8Product
from hf_storal.inference.engine.speed import OneDnnLinear, is_mkl_slow, product
from hf_storal.models import ModelError

PRECISIONS = ("auto", "float32", "bfloat16", "int8")
MIN_WEIGHTS = 2**16  # smaller layers, such as a head, gain nothing and decide the result
LARGE_MODEL = 10**9  # weights. A smaller model is widened to float32 once, which writes faster
FEW_TOKENS = 256  # under which MKL is faster with the weights on the left
WEIGHTS_AT_ONCE = 2**22  # so that a widened part is still in the processor's cache when it is multiplied


class BFloat16Linear(nn.Linear):
    """Only the product is rounded. Sums, norms and attention stay in float32, where T5's large values need it."""

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs.bfloat16()).float()


class WideningLinear(nn.Linear):
    """float32 products from weights that stay in bfloat16, which loses nothing and takes half the memory."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.is_cpu:
            return nn.functional.linear(inputs, self.weight.float(), self.bias)
        rows = inputs.flatten(0, -2).contiguous()
        parts = (part.float() for part in self.weight.split(max(WEIGHTS_AT_ONCE // self.in_features, 1)))
        if is_mkl_slow() and not torch.is_grad_enabled():
            outputs = torch.cat([product(rows, part) for part in parts], 1)
        elif len(rows) < FEW_TOKENS:
            outputs = torch.cat([part @ rows.T for part in parts]).T.contiguous()
        else:
            outputs = torch.cat([rows @ part.T for part in parts], 1)
        outputs = outputs.view(*inputs.shape[:-1], self.out_features)
        return outputs if self.bias is None else outputs + self.bias


class WideningEmbedding(nn.Embedding):
    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids).float()


def drawing_head(head: nn.Module, precision: str) -> Callable[[Tensor], Tensor]:
    """A head that shares its table stays exact for scores. Drawing needs less, and can't widen it at every step."""
    if precision == "bfloat16" and isinstance(head, WideningLinear) and head.bias is None:
        return lambda states: nn.functional.linear(states.bfloat16(), head.weight)
    return head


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


def is_large_layer(module: nn.Module) -> bool:
    return type(module) in (nn.Linear, OneDnnLinear, Conv1D) and module.weight.numel() >= MIN_WEIGHTS


def use_bfloat16(model: nn.Module) -> None:
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    for module in filter(is_large_layer, model.modules()):
        if isinstance(module, nn.Linear) and module.weight not in tables:
            module.bfloat16().__class__ = BFloat16Linear


def use_int8(model: nn.Module) -> None:
    for module in filter(is_large_layer, model.modules()):
        is_conv = isinstance(module, Conv1D)
        if module.weight.shape[0 if is_conv else 1] % BLOCK == 0:
            module.__class__ = Int8Conv1D if is_conv else Int8Linear


def widen_the_rest(model: nn.Module, is_large: bool) -> None:
    """Of a model that was read in bfloat16. A large one's tables stay in its file, where unused parts cost nothing."""
    kept = set()
    for module in model.modules():
        if is_large and type(module) is nn.Embedding:
            module.__class__ = WideningEmbedding
        elif is_large and is_large_layer(module) and isinstance(module, nn.Linear):
            module.__class__ = WideningLinear
        if isinstance(module, BFloat16Linear):
            kept.update(module.parameters())
        elif is_large and isinstance(module, WideningEmbedding | WideningLinear | Int8Product):
            kept.add(module.weight)
    for weight in set(model.parameters()) - kept:
        weight.data = weight.data.float()


def drop_float_weights(model: Any, stored: Callable[[str], Callable[[], Tensor] | None]) -> None:
    """Of the layers in 8 bits, but the head. Each reads its own from the file when it is first used."""
    for name, module in model.named_modules():
        if isinstance(module, Int8Product) and name not in model.lm_head_names:
            module.read_weight = stored(f"{name}.weight") or partial(Tensor.detach, module.weight)
            module.weight = None


def use_precision(model: Any, precision: str, stored: Callable[[str], Callable[[], Tensor] | None]) -> None:
    """For a precision that is settled. `stored` gives a function that reads the named weight from its file."""
    is_large = model.dtype == torch.bfloat16 and model.num_parameters() >= LARGE_MODEL
    if convert := {"bfloat16": use_bfloat16, "int8": use_int8}.get(precision):
        convert(model)
    widen_the_rest(model, is_large)
    if is_large:
        drop_float_weights(model, stored)
