"""Training and evaluating on stories with candidates."""

from hf_storal.stages.kind import StageKind
from hf_storal.training.choice_config import ChoiceConfig
from hf_storal.training.choice_trainer import ChoiceTrainer

CHOICE = StageKind(
    name="choice",
    summary="train and evaluate on a choice task",
    config=ChoiceConfig,
    reads="choice",
    trainers={"choice": ChoiceTrainer},
    card="This stage's task is to pick one of a story's candidates.",
)
