"""LoRA that lives inside the model while it trains, and leaves an ordinary model behind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from hf_storal.errors import UserError
from hf_storal.inference.loading.merging import check_mergeable, merge_adapters
from hf_storal.training.fast_path import embedding_readers


class MarkerOffsets(nn.Module):
    """Trains the markers' embeddings alone. peft's own way of doing so alters an untied T5's output."""

    def __init__(self, model: Any, marker_ids: Sequence[int]) -> None:
        super().__init__()
        table = model.get_input_embeddings().weight
        self.offsets = nn.Parameter(table.new_zeros(len(marker_ids), table.shape[1]))
        self.register_buffer("ids", torch.tensor(marker_ids, device=table.device), persistent=False)
        self.hooks = [module.register_forward_hook(self.add_offsets) for module in embedding_readers(model)]

    def add_offsets(self, _: nn.Module, inputs: tuple[Tensor], embedded: Tensor) -> Tensor:
        return embedded + (inputs[0][..., None] == self.ids).to(embedded.dtype) @ self.offsets

    @torch.no_grad()
    def merge_into(self, model: Any) -> None:
        model.get_input_embeddings().weight[self.ids] += self.offsets
        for hook in self.hooks:
            hook.remove()


@dataclass
class Lora:
    model: Any
    tuner: Any  # peft's, whose layers are already inside the model
    frozen: set[str]  # the weights that were frozen before peft froze the rest, and stay so once it is merged

    @classmethod
    def of(cls, adapted: Any) -> Self:
        """A caller's `PeftModel`."""
        check_mergeable(adapted)
        return cls(adapted.get_base_model(), adapted.base_model, set())

    def merge(self) -> None:
        merge_adapters(self.tuner)
        for name, weight in self.model.named_parameters():
            weight.requires_grad_(name not in self.frozen)
        if hasattr(self.model, "marker_offsets"):
            self.model.marker_offsets.merge_into(self.model)
            del self.model.marker_offsets


def add_lora(model: Any, targets: list[str], rank: int, alpha: int, marker_ids: Sequence[int]) -> Lora:
    from peft import LoraConfig, LoraModel  # slow to import, and most runs don't need it

    frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
    is_transposed = not isinstance(model.get_submodule(targets[0]), nn.Linear)
    config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=targets, fan_in_fan_out=is_transposed)
    try:
        tuner = LoraModel(model, config, "default")
    except ValueError as error:
        raise UserError(f"LoRA does not suit this model ({error})") from error
    if hasattr(model, "head_modules"):
        for head in model.head_modules():
            head.requires_grad_(True)
        model.freeze_unused()
    if marker_ids:
        model.marker_offsets = MarkerOffsets(model, marker_ids)
    return Lora(model, tuner, frozen)
