"""Pick a story's moral or ending. Importing this package registers its models with the Auto classes."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from hf_storal.errors import UserError
from hf_storal.registration import register_with_transformers

if TYPE_CHECKING:
    from hf_storal.inference.export.exporting import export_onnx as export_onnx
    from hf_storal.inference.open import load_pipeline as load_pipeline
    from hf_storal.inference.pickers.picker import Picker as Picker
    from hf_storal.inference.pickers.picker import Question as Question
    from hf_storal.inference.pickers.picker import Scores as Scores
    from hf_storal.inference.writer import load_writer as load_writer
    from hf_storal.models import CausalLMForMoralChoice as CausalLMForMoralChoice
    from hf_storal.models import EncoderForMoralChoice as EncoderForMoralChoice
    from hf_storal.models import ModelError as ModelError
    from hf_storal.models import MoralChoiceProcessor as MoralChoiceProcessor
    from hf_storal.models import Scorer as Scorer
    from hf_storal.models import T5ForMoralChoice as T5ForMoralChoice

# Imported on first use, so that `--help` doesn't wait for torch, nor picking a moral for the training libraries.
_LAZY = {
    "CausalLMForMoralChoice": "models",
    "EncoderForMoralChoice": "models",
    "ModelError": "models",
    "MoralChoiceProcessor": "models",
    "Scorer": "models",
    "T5ForMoralChoice": "models",
    "export_onnx": "inference.export.exporting",
    "load_pipeline": "inference.open",
    "Picker": "inference.pickers.picker",
    "Question": "inference.pickers.picker",
    "Scores": "inference.pickers.picker",
    "predict_file": "evaluation.predicting",
    "load_tagger": "inference.teaching.tagger",
    "load_quizzer": "inference.teaching.quizzer",
    "load_writer": "inference.writer",
    "MoralWritingPipeline": "inference.writer",
    "read_choices": "data.files.reading",
    "read_stories": "data.files.reading",
    "ChoiceConfig": "training.choice_trainer",
    "ContinualConfig": "training.continual_trainer",
    "TransferConfig": "training.transfer_trainer",
    "WritingConfig": "training.generation_trainer",
    "ChoiceTrainer": "training.choice_trainer",
    "ContinualTrainer": "training.continual_trainer",
    "GenerationTrainer": "training.generation_trainer",
    "MultiTaskTrainer": "training.multi_task_trainer",
    "TransferTrainer": "training.transfer_trainer",
}

__all__ = ["UserError"]
__all__ += list(_LAZY)


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    if name.isalpha() and importlib.util.find_spec(f"{__name__}.{name}"):  # such as hf_storal.models
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


register_with_transformers()
