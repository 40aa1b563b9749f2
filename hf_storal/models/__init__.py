"""Models, their processor and their pipeline. Importing this registers them with the Auto classes.

The modeling files and all that they import are copied into checkpoints. So they import only torch, transformers and,
as `from .sibling import name`, each other.
"""

import transformers
from transformers.pipelines import PIPELINE_REGISTRY

from hf_storal.moves import moved_names

from .configuration_moral_choice import EncoderMoralChoiceConfig, T5MoralChoiceConfig
from .errors import ModelError
from .modeling_encoder_moral_choice import EncoderForMoralChoice, EncoderForTransfer
from .modeling_t5_moral_choice import T5ForMoralChoice, T5ForTransfer
from .pipeline_moral_choice import MoralChoicePipeline
from .processing_moral_choice import MoralChoiceProcessor

__all__ = [
    "EncoderForMoralChoice",
    "EncoderForTransfer",
    "EncoderMoralChoiceConfig",
    "ModelError",
    "MoralChoicePipeline",
    "MoralChoiceProcessor",
    "T5ForMoralChoice",
    "T5ForTransfer",
    "T5MoralChoiceConfig",
    "load_pipeline",  # noqa: F822 - found through the table of moves
]

__getattr__ = moved_names(__name__)

for _model in (T5ForMoralChoice, EncoderForMoralChoice, T5ForTransfer, EncoderForTransfer):
    transformers.AutoConfig.register(_model.config_class.model_type, _model.config_class)
    for _auto_class in _model.auto_classes:
        getattr(transformers, _auto_class).register(_model.config_class, _model)
for _config in (T5MoralChoiceConfig, EncoderMoralChoiceConfig):
    transformers.AutoProcessor.register(_config, MoralChoiceProcessor)
PIPELINE_REGISTRY.register_pipeline(
    "moral-choice", pipeline_class=MoralChoicePipeline, pt_model=transformers.AutoModelForMultipleChoice, type="text"
)
