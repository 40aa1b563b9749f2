"""Pick a story's moral or ending. Importing this package registers its models with the Auto classes."""

import importlib
from typing import Any

from hf_storal.errors import UserError
from hf_storal.inference.loading import load_pipeline
from hf_storal.models import (
    CausalLMForMoralChoice,
    EncoderForMoralChoice,
    ModelError,
    MoralChoiceProcessor,
    Scorer,
    T5ForMoralChoice,
)

# Imported on first use, so that picking a moral doesn't wait for the data and training libraries.
_LAZY = {
    "read_choices": "data.files.reading",
    "ChoiceConfig": "training.choice_config",
    "ContinualConfig": "training.continual_config",
    "TransferConfig": "training.transfer_config",
    "ChoiceTrainer": "training.choice_trainer",
    "ContinualTrainer": "training.continual_trainer",
    "TransferTrainer": "training.transfer_trainer",
}

__all__ = [
    "CausalLMForMoralChoice",
    "EncoderForMoralChoice",
    "ModelError",
    "MoralChoiceProcessor",
    "Scorer",
    "T5ForMoralChoice",
    "UserError",
    "load_pipeline",
]
__all__ += list(_LAZY)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
