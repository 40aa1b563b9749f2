"""The settings of supervised transfer."""

from dataclasses import dataclass
from typing import ClassVar

from hf_storal.errors import UserError
from hf_storal.training.choice_config import ChoiceConfig
from hf_storal.training.stage_config import option


@dataclass
class TransferConfig(ChoiceConfig):
    """The settings of `TransferTrainer` and `MultiTaskTrainer`, or of `ChoiceTrainer` on a transfer task such as SWAG.

    Args:
        learning_rate: The peak learning rate, TransBERT's by default.
        max_seq_length: Tokens in a sequence, TransBERT's by default.
        task_temperature: With several tasks, each one's share of an epoch is as its size ** (1 / this).
        **kwargs: The fields of `ChoiceConfig`, whose own, and those of retrieval, are for choice rows alone.

    Example:
        ```python
        args = TransferConfig(output_dir="runs/mnli", num_train_epochs=1)
        ```
    """

    USUAL_SCORING: ClassVar[str | None] = "pair"
    IS_TRANSFER: ClassVar[bool] = True

    learning_rate: float = option(5e-5, "The peak learning rate.")
    max_seq_length: int | None = option(128, "Tokens in a sequence.")
    task_temperature: float = option(
        1.0, "With transfer_tasks: 1 samples by size, and more evens out the tasks' shares."
    )

    def __post_init__(self) -> None:
        if not self.task_temperature > 0:
            raise UserError(f"task_temperature must be above 0, not {self.task_temperature}")
        super().__post_init__()
