"""BERT and RoBERTa with a choice or classification head. Weights keep their stock names."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import BertForMaskedLM, PreTrainedModel, RobertaForMaskedLM
from transformers.models.bert.modeling_bert import BertPooler

from .batching import IGNORED
from .checkpoints import CheckpointMixin
from .configuration_moral_choice import EncoderMoralChoiceConfig, EncoderTransferConfig
from .heads import ChoiceHeads, ClassificationHead, Heads, rows_at, target_log_probs


def masked_lm_head_name(backbone_type: str) -> str:
    return "cls" if backbone_type == "bert" else "lm_head"


class EncoderBackbone(CheckpointMixin, PreTrainedModel, Heads):
    family = "encoder"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_attention_backend = True

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        stock = (BertForMaskedLM if config.backbone_type == "bert" else RobertaForMaskedLM)(config)
        self.base_model_prefix = stock.base_model_prefix
        self._tied_weights_keys = stock._tied_weights_keys
        for name, module in stock.named_children():
            self.add_module(name, module)
        if getattr(config, "scoring", "pair") in ("pair", "nli"):
            self.base_model.pooler = BertPooler(config)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.add_head()
        self.post_init()

    @property
    def masked_lm_head(self) -> nn.Module:
        return getattr(self, masked_lm_head_name(self.config.backbone_type))

    def _init_weights(self, module: nn.Module) -> None:
        self.base_model._init_weights(module)

    def marker_states(self, positions: Tensor, **inputs: Tensor) -> Tensor:
        return rows_at(self.base_model(**inputs).last_hidden_state, positions)

    def pooled(self, **inputs: Tensor) -> Tensor:
        return self.dropout(self.base_model(**inputs).pooler_output)

    def segment_log_probs(self, context_ids: Tensor, context_mask: Tensor, segments: dict[str, Tensor]) -> Tensor:
        # One sequence: the context sees itself alone, and each masked copy of a candidate sees the context and itself.
        groups = torch.cat([torch.where(context_mask.bool(), -2, -1), segments["segment_ids"]], 1)
        visible = (groups[:, :, None] == groups[:, None]) | (groups == -2)[:, None]
        positions = torch.cat(
            [context_mask.cumsum(1) - 1, context_mask.sum(1, keepdim=True) + segments["segment_offsets"]], 1
        )
        states = self.base_model(
            input_ids=torch.cat([context_ids, segments["decoder_input_ids"]], 1),
            attention_mask=(~visible)[:, None].to(self.dtype) * torch.finfo(self.dtype).min,
            position_ids=positions + (0 if self.config.backbone_type == "bert" else self.config.pad_token_id + 1),
        ).last_hidden_state[:, context_ids.shape[1] :]
        targets = segments["target_ids"]
        return target_log_probs(self.masked_lm_head(states[targets != IGNORED]), targets)

    def head_modules(self) -> list[nn.Module]:
        return [*super().head_modules(), *filter(None, [self.base_model.pooler])]

    def unused_modules(self, scoring: str) -> list[nn.Module]:
        return [] if scoring == "likelihood" else [self.masked_lm_head]


class EncoderForMoralChoice(EncoderBackbone, ChoiceHeads):
    """Scores a story's candidates with BERT or RoBERTa, in the way that `config.scoring` names."""

    config: EncoderMoralChoiceConfig
    config_class = EncoderMoralChoiceConfig


class EncoderForTransfer(EncoderBackbone, ClassificationHead):
    """Classifies a text, or a pair of texts, from the pooled output."""

    config: EncoderTransferConfig
    config_class = EncoderTransferConfig
