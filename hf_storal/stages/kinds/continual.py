"""More pre-training, on unlabelled text."""

from hf_storal.stages.kind import StageKind
from hf_storal.training.continual_config import ContinualConfig
from hf_storal.training.continual_trainer import ContinualTrainer

CONTINUAL = StageKind(
    name="continual",
    summary="continue pre-training on unlabelled text",
    config=ContinualConfig,
    reads="continual",
    trainers={"text": ContinualTrainer},
    card="This stage went on pre-training the whole language model on unlabelled text.",
)
