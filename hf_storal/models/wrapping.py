"""Any stock architecture under one of our heads, with its own settings and weight names."""

import dataclasses
from typing import Any

from torch import Tensor, nn
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel

from .checkpoints import CheckpointMixin
from .heads import Heads

OWN_TYPE_ENDINGS = ("_moral_choice", "_transfer")
LOADING_KEYS = ("name_or_path", "attn_implementation", "output_attentions", "num_labels", "torch_dtype")


class WrappingConfig(PreTrainedConfig):
    """Flat: the settings of the architecture that `backbone_type` names stand beside ours."""

    backbone_type: str = ""
    has_lm_head: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        stored_type = kwargs.pop("model_type", None)
        if stored_type and not stored_type.endswith(OWN_TYPE_ENDINGS):
            self.backbone_type = stored_type
        loading = {key: kwargs.pop(key) for key in LOADING_KEYS if key in kwargs}
        stock = AutoConfig.for_model(self.backbone_type, **kwargs)
        settings = {"hidden_size": stock.get_text_config().hidden_size} | self._without_own(stock.to_dict())
        super().__post_init__(**settings, **loading)

    def stock(self) -> PreTrainedConfig:
        return AutoConfig.for_model(self.backbone_type, **self._without_own(self.to_dict()))

    def _without_own(self, settings: dict[str, Any]) -> dict[str, Any]:
        own = {"model_type", *LOADING_KEYS, *(field.name for field in dataclasses.fields(self))}  # type: ignore[arg-type]
        return {key: value for key, value in settings.items() if key not in own and not key.startswith("_")}


class WrappingBackbone(CheckpointMixin, PreTrainedModel, Heads):
    """The stock language model's modules become this model's own. It is kept for its `forward` alone."""

    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_attention_backend = True

    def __init__(self, config: Any) -> None:
        # Unless another kind is asked for, the architecture picks its own attention: not all have the fused one.
        asked = getattr(config, "_attn_implementation", None)
        super().__init__(config)
        stock = self.build(config.stock(), {} if asked in (None, "sdpa") else {"attn_implementation": asked})
        self.base_model_prefix = stock.base_model_prefix
        if stock.base_model is stock:
            self.base_model_prefix, config.has_lm_head = stock.base_model_prefix or "model", False
            self.add_module(self.base_model_prefix, stock)
            self.lm_head_names = []
        else:
            self._tied_weights_keys = stock.get_expanded_tied_weights_keys()
            for name, module in stock.named_children():
                self.add_module(name, module)
            self.lm_head_names = [name for name, _ in stock.named_children() if name != self.base_model_prefix]
        object.__setattr__(self, "stock", stock)  # not as a module, or each weight would have two names
        self.add_head()
        self.post_init()

    def build(self, config: PreTrainedConfig, options: dict[str, Any]) -> PreTrainedModel:
        raise NotImplementedError

    def language_model(self, base_model: nn.Module) -> PreTrainedModel:
        """With today's modules, since resizing or quantising replaces some."""
        for name in self.lm_head_names:
            setattr(self.stock, name, getattr(self, name))
        setattr(self.stock, self.base_model_prefix, base_model)
        return self.stock

    def lm_head_modules(self) -> list[nn.Module]:
        return [getattr(self, name) for name in self.lm_head_names]

    def get_input_embeddings(self) -> nn.Module:
        return self.base_model.get_input_embeddings()

    def hidden_states(self, **inputs: Tensor) -> Tensor:
        return self.base_model(**inputs).last_hidden_state

    def parts(self) -> list[tuple[nn.Module, set[str]]]:
        return [(module, {"log_likelihoods"}) for module in self.lm_head_modules()]
