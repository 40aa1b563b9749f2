"""BERT and RoBERTa with a choice or classification head. Weights keep their stock names."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import BertForMaskedLM, PreTrainedModel, RobertaForMaskedLM
from transformers.models.bert.modeling_bert import BertPooler

from .batching import IGNORED
from .checkpoints import CheckpointMixin
from .configuration_moral_choice import EncoderMoralChoiceConfig, EncoderTransferConfig
from .heads import ChoiceHeads, ClassificationHead, Heads, rows_at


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

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        """Means over tokens, since masks say nothing of how long a candidate should be."""
        ids, attention, positions = (inputs[context + key] for key in ("input_ids", "attention_mask", "mask_positions"))
        sources, reads, is_token = inputs["target_sequences"], inputs["target_masks"], inputs["target_ids"] != IGNORED
        if context:  # one sequence, all of whose masks predict every token
            ids, attention, positions, sources = ids[:, None], attention[:, None], positions[:, None], sources * 0
            reads = reads.new_ones(1, 1, 1, positions.shape[-1])
        is_real = attention.any(-1).bool()
        states = self.base_model(ids[is_real], attention[is_real]).last_hidden_state
        log_probs = self.masked_lm_head(rows_at(states, positions[is_real])).float().log_softmax(-1)
        sequences = (is_real.flatten().cumsum(0).view_as(is_real) - 1).gather(1, sources)
        at_masks = log_probs[sequences[..., None], :, inputs["target_ids"].clamp(min=0)]
        reads = reads | ~is_token[..., None]  # keeps the padding's terms finite
        tokens = at_masks.masked_fill(~reads, -torch.inf).logsumexp(-1) - reads.sum(-1).log()
        return (tokens * is_token).sum(-1) / is_token.sum(-1).clamp(min=1)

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
