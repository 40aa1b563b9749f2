"""What a trainer is given, and what it makes of that before it trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from transformers import set_seed

from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.training.loader import Examples
from hf_storal.training.stage_config import STATED_IDS, StageConfig


class Split(NamedTuple):
    rows: Any  # None, one Dataset, or several by name
    source: str  # what messages call them


@dataclass(frozen=True)
class Setup:
    """What a trainer makes of a backbone and its rows."""

    network: Any
    train: Examples | None
    validation: Any
    processor: Any = None  # saved in place of the bare tokenizer
    marker_ids: Sequence[int] = ()  # tokens whose embeddings train under LoRA too
    needs_whole_batch: bool = False


def is_peft(model: Any) -> bool:
    return hasattr(model, "get_base_model")


def check_optimizer(optimizer: Any, network: Any) -> None:
    own = set(network.parameters())
    if any(weight not in own for group in getattr(optimizer, "param_groups", []) for weight in group["params"]):
        raise UserError(
            f"the optimizer's weights are not those of the {type(network).__name__} that is trained; "
            "give a model of that class, or optimizer_cls_and_kwargs"
        )


def open_backbone(
    model: Any, args: StageConfig, processing_class: Any = None, commit: str | None = None, **stated: Any
) -> Backbone:
    """Also sets the seed, since a new head comes next."""
    set_seed(args.seed)
    if isinstance(model, Backbone):
        return model
    if model is None:
        raise UserError("give a model, or its name; model_init is not supported")
    stated |= {name: getattr(args, name) for name in (*STATED_IDS, "sentinel_order")}
    source = model.get_base_model() if is_peft(model) else model
    backbone = Backbone(source, commit or args.model_revision, args.hub_token, processing_class, **stated)
    if not backbone.traits.suits_fp16 and (args.fp16 or args.fp16_full_eval):
        raise UserError(f"{backbone.traits.title} overflows in fp16; use bf16")
    if args.dropout is not None:
        backbone.set_dropout(args.dropout)
    return backbone
