"""The settings of continual pre-training."""

from dataclasses import dataclass
from typing import ClassVar

from hf_storal.errors import UserError
from hf_storal.models import FAMILIES
from hf_storal.training.objectives import OBJECTIVES
from hf_storal.training.stage_config import StageConfig, option

USUAL_OBJECTIVES = ", ".join(f"{family.objectives[0]} for {family.title}" for family in FAMILIES.values())


@dataclass
class ContinualConfig(StageConfig):
    """The settings of `ContinualTrainer`.

    Args:
        objective: A name in `OBJECTIVES`. By default the first that suits the model's family.
        validation_split_percentage: The share of text held out when no validation data is given.
        shuffle_texts: Shuffle the texts before they are joined into blocks, as ATOMIC needs.
        **kwargs: The fields of `StageConfig`.

    Example:
        ```python
        args = ContinualConfig(output_dir="runs/t", objective="mix", max_seq_length=256)
        ```
    """

    METRICS: ClassVar[tuple[str, ...]] = ("loss",)

    objective: str | None = option(None, f"By default {USUAL_OBJECTIVES}.", OBJECTIVES)
    validation_split_percentage: float = option(5, "The share of text held out when no validation data is given.")
    shuffle_texts: bool = option(False, "Shuffle the texts before they are joined into blocks, as ATOMIC needs.")

    def __post_init__(self) -> None:
        if not 0 <= self.validation_split_percentage <= 50:
            raise UserError(f"validation_split_percentage is from 0 to 50, not {self.validation_split_percentage}")
        super().__post_init__()
