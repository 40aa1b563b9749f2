"""Supervised training on another task, whose head the next stage drops."""

from hf_storal.stages.kind import StageKind
from hf_storal.training.choice_trainer import ChoiceTrainer
from hf_storal.training.multi_task_trainer import MultiTaskTrainer
from hf_storal.training.transfer_config import TransferConfig
from hf_storal.training.transfer_trainer import TransferTrainer

TRANSFER = StageKind(
    name="transfer",
    summary="train on one or several supervised transfer tasks",
    config=TransferConfig,
    reads="transfer",
    trainers={"classification": TransferTrainer, "choice": ChoiceTrainer, "tasks": MultiTaskTrainer},
    card="This stage trained on a supervised task. A stage after it keeps the backbone and starts a new head.",
)
