"""Configurations: a backbone's own, plus how its candidates are scored."""

from typing import Any

from transformers import BertConfig, T5Config

from .errors import ModelError

T5_TYPES = ("t5", "mt5")
ENCODER_TYPES = ("bert", "roberta", "xlm-roberta")
SCORINGS = {
    "t5": ("marker", "marker_decoder", "pair", "likelihood", "nli"),
    "encoder": ("marker", "pair", "likelihood", "nli"),
    "causal": ("likelihood",),
}


def check_scoring(family: str, scoring: str) -> None:
    if scoring not in SCORINGS[family]:
        raise ModelError(f"scoring {scoring!r} does not suit this model; choose from {', '.join(SCORINGS[family])}")


def entailment_index(id2label: dict[Any, str] | None) -> int:
    for index, name in (id2label or {}).items():
        if name.lower() == "entailment":
            return int(index)
    raise ModelError("scoring 'nli' needs a model from a transfer stage that has the class 'entailment'")


class T5MoralChoiceConfig(T5Config):
    model_type = "t5_moral_choice"

    scoring: str = "marker"


class T5TransferConfig(T5Config):
    model_type = "t5_transfer"


class EncoderConfig(BertConfig):
    """BERT and RoBERTa share their settings, so one flat configuration serves both."""

    backbone_type: str = "bert"
    has_lm_head: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        stored_type = kwargs.pop("model_type", None)
        if stored_type in ENCODER_TYPES:
            self.backbone_type = stored_type
        super().__post_init__(**kwargs)


class EncoderMoralChoiceConfig(EncoderConfig):
    model_type = "encoder_moral_choice"

    scoring: str = "marker"


class EncoderTransferConfig(EncoderConfig):
    model_type = "encoder_transfer"
