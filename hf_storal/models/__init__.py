"""What travels with a checkpoint: families, scorers, the processor and the pipeline.

These files are copied into checkpoints, which must outlive today's libraries. So they import only public names of
torch, transformers and numpy and, as `from .sibling import name`, each other. Importing this registers them.

An ONNX export holds the scorers' files too, with all that they import, and runs them without torch. So those import
torch only inside the functions that need it.
"""

import transformers
from transformers import AutoConfig, AutoModelForMultipleChoice, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from .errors import ModelError
from .family import FAMILIES, Family
from .layouts import Layouts, Row
from .modeling_causal_moral_choice import CausalLMForMoralChoice, CausalLMForTransfer, CausalLMMoralChoiceConfig
from .modeling_encoder_moral_choice import EncoderForMoralChoice, EncoderForTransfer, EncoderMoralChoiceConfig
from .modeling_t5_moral_choice import T5ForMoralChoice, T5ForTransfer, T5MoralChoiceConfig
from .pipeline_moral_choice import MoralChoicePipeline
from .processing_moral_choice import MoralChoiceProcessor
from .scorer import SCORERS, Scorer

__all__ = [
    "FAMILIES",
    "SCORERS",
    "CausalLMForMoralChoice",
    "CausalLMForTransfer",
    "CausalLMMoralChoiceConfig",
    "EncoderForMoralChoice",
    "EncoderForTransfer",
    "EncoderMoralChoiceConfig",
    "Family",
    "Layouts",
    "ModelError",
    "MoralChoicePipeline",
    "MoralChoiceProcessor",
    "Row",
    "Scorer",
    "T5ForMoralChoice",
    "T5ForTransfer",
    "T5MoralChoiceConfig",
]

for _family in FAMILIES.values():
    for _model in (_family.choice_class, _family.transfer_class):
        AutoConfig.register(_model.config_class.model_type, _model.config_class)
        for _auto_class in _model.auto_classes:
            getattr(transformers, _auto_class).register(_model.config_class, _model)
    AutoProcessor.register(_family.choice_class.config_class, MoralChoiceProcessor)
PIPELINE_REGISTRY.register_pipeline(
    "moral-choice", pipeline_class=MoralChoicePipeline, pt_model=AutoModelForMultipleChoice, type="text"
)
