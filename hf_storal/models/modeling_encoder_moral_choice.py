"""The encoder family: BERT, RoBERTa, DistilBERT, ELECTRA, and any other that `AutoModel` loads."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_MAPPING,
    AutoModel,
    AutoModelForMaskedLM,
    PreTrainedConfig,
    PreTrainedModel,
)

from .batching import IGNORED
from .family import Family
from .family_layouts import EncoderLayouts
from .heads import ChoiceHeads, ClassificationHead, rows_at
from .processing_moral_choice import MoralChoiceProcessor  # noqa: F401 - a checkpoint's auto_map finds it here
from .wrapping import WrappingBackbone, WrappingConfig


class EncoderConfig(WrappingConfig):
    backbone_type: str = "bert"


class EncoderMoralChoiceConfig(EncoderConfig):
    """An encoder's settings, and how its candidates are scored.

    Args:
        scoring: A name in `SCORERS`.
        backbone_type: The `model_type` of the architecture.
        has_lm_head: Whether its language-model head is pre-trained.
        **kwargs: That architecture's own settings.
    """

    model_type = "encoder_moral_choice"

    scoring: str = "marker"


class EncoderTransferConfig(EncoderConfig):
    model_type = "encoder_transfer"


class GivenStates(tuple[Tensor]):
    """An encoder's output that holds only its last states."""

    def __getattr__(self, name: str) -> Tensor | None:
        return self[0] if name == "last_hidden_state" else None


class Passthrough(nn.Module):
    """Stands in for the encoder, so that the stock model applies its own head, whatever that is made of."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.embeddings = getattr(encoder, "embeddings", None)  # DeBERTa's head reads them

    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> GivenStates:
        return GivenStates([inputs_embeds])


class EncoderBackbone(WrappingBackbone):
    family = "encoder"

    def build(self, config: PreTrainedConfig, options: dict[str, Any]) -> PreTrainedModel:
        if type(config) not in MODEL_FOR_MASKED_LM_MAPPING:
            return AutoModel.from_config(config, **options)
        stock = AutoModelForMaskedLM.from_config(config, **options)
        if "pooled" in self.needs and hasattr(stock.base_model, "pooler"):  # a masked language model leaves it out
            setattr(stock, stock.base_model_prefix, AutoModel.from_config(config, **options))
        return stock

    @property
    def poolers(self) -> list[nn.Module]:
        return list(filter(None, [getattr(self.base_model, "pooler", None)]))

    @property
    def masked_lm_head(self) -> Any:
        """A function from hidden states to logits."""
        return lambda states: self.language_model(Passthrough(self.base_model))(inputs_embeds=states).logits

    def pooled(self, **inputs: Tensor) -> Tensor:
        output = self.base_model(**inputs)
        pooled = output.pooler_output if self.poolers else output.last_hidden_state[:, 0]
        return self.dropout(pooled)

    def add_head(self) -> None:
        self.dropout = nn.Dropout(getattr(self.config, "hidden_dropout_prob", getattr(self.config, "dropout", 0.0)))
        super().add_head()

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        """Means over tokens, since masks say nothing of how long a candidate should be."""
        ids, attention, positions = (inputs[context + key] for key in ("input_ids", "attention_mask", "mask_positions"))
        sources, reads, is_token = inputs["target_sequences"], inputs["target_masks"], inputs["target_ids"] != IGNORED
        if context:  # one sequence, all of whose masks predict every token
            ids, attention, positions, sources = ids[:, None], attention[:, None], positions[:, None], sources * 0
            reads = reads.new_ones(1, 1, 1, positions.shape[-1])
        is_real = attention.any(-1).bool()
        states = self.hidden_states(input_ids=ids[is_real], attention_mask=attention[is_real])
        log_probs = self.masked_lm_head(rows_at(states, positions[is_real])).float().log_softmax(-1)
        sequences = (is_real.flatten().long().cumsum(0).view_as(is_real) - 1).gather(1, sources)
        at_masks = log_probs[sequences[..., None], :, inputs["target_ids"].clamp(min=0)]
        reads = reads | ~is_token[..., None]  # keeps the padding's terms finite
        tokens = at_masks.masked_fill(~reads, -torch.inf).logsumexp(-1) - reads.sum(-1).float().log()
        return (tokens * is_token).sum(-1) / is_token.sum(-1).clamp(min=1)

    def head_modules(self) -> list[nn.Module]:
        return [*super().head_modules(), *self.poolers]

    def parts(self) -> list[tuple[nn.Module, set[str]]]:
        return [*super().parts(), *((pooler, {"pooled"}) for pooler in self.poolers)]


class EncoderForMoralChoice(EncoderBackbone, ChoiceHeads):
    """Scores a story's candidates with an encoder, in the way that `config.scoring` names.

    Args:
        config: A `EncoderMoralChoiceConfig`. `from_pretrained` also takes a plain checkpoint, with `scoring=`.

    Example:
        ```python
        model = EncoderForMoralChoice.from_pretrained("runs/cloze")
        processor = AutoProcessor.from_pretrained("runs/cloze")
        logits = model(**processor("A hare slept, and lost the race.", ["Keep going.", "Share."])).logits
        ```
    """

    config: EncoderMoralChoiceConfig
    config_class = EncoderMoralChoiceConfig


class EncoderForTransfer(EncoderBackbone, ClassificationHead):
    """Classifies a text, or a pair of texts, from the pooled output.

    Args:
        config: The backbone's settings, with the classes in `id2label`.
    """

    config: EncoderTransferConfig
    config_class = EncoderTransferConfig


class EncoderFamily(Family):
    name, title = "encoder", "encoders"
    primitives = {"hidden_states", "pooled", "log_likelihoods"}
    layouts = EncoderLayouts
    choice_class, transfer_class, language_model_class = EncoderForMoralChoice, EncoderForTransfer, AutoModelForMaskedLM
    objectives = ("mlm", "wwm")

    def claims(self, config: PreTrainedConfig) -> bool:
        kind = type(config)
        is_bare = kind in MODEL_MAPPING and kind not in MODEL_FOR_CAUSAL_LM_MAPPING and hasattr(config, "vocab_size")
        return not config.is_encoder_decoder and (kind in MODEL_FOR_MASKED_LM_MAPPING or is_bare)

    def backbone_type(self, model_type: str) -> str:
        return model_type

    def position_limit(self, config: PreTrainedConfig) -> int | None:
        """RoBERTa and its like count positions from after their padding's."""
        limit = super().position_limit(config)
        with torch.device("meta"):
            tables = [table for name, table in AutoModel.from_config(config).named_modules() if "position_emb" in name]
        skipped = [table.padding_idx + 1 for table in tables if getattr(table, "padding_idx", None) is not None]
        return limit and limit - max(skipped, default=0)
