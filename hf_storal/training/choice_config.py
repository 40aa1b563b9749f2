"""The settings of training on a choice task."""

from dataclasses import dataclass
from typing import ClassVar

from hf_storal.errors import UserError
from hf_storal.models import SCORERS
from hf_storal.training.retrieval_config import RetrievalConfig
from hf_storal.training.stage_config import StageConfig, option

SUMMARIES = "; ".join(f"{name}: {scorer.summary}" for name, scorer in SCORERS.items())


@dataclass
class ChoiceConfig(RetrievalConfig, StageConfig):
    """The settings of `ChoiceTrainer`.

    Args:
        scoring: A name in `SCORERS`. By default a choice checkpoint's own, and else its family's usual one.
        prompt: The words between story and candidate, for a scoring that takes them.
        fresh_negatives: Each epoch, shuffle the candidates and draw the wrong ones from other training rows.
        hard_negatives: How many of a row's fresh negatives share words with its story.
        **kwargs: The fields of `RetrievalConfig` and `StageConfig`.

    Example:
        ```python
        args = ChoiceConfig(output_dir="runs/cpt", scoring="likelihood", learning_rate=3e-4)
        ```
    """

    USUAL_SCORING: ClassVar[str | None] = None  # in place of the family's
    IS_TRANSFER: ClassVar[bool] = False

    scoring: str | None = option(None, f"By default a choice checkpoint's own. {SUMMARIES}.", SCORERS)
    prompt: str | None = option(None, "The words between story and candidate. By default, they ask for a moral.")
    fresh_negatives: bool = option(
        False, "Each epoch, shuffle the candidates and draw the wrong ones from other training rows."
    )
    hard_negatives: int = option(0, "How many of a row's fresh negatives share words with its story.")

    def __post_init__(self) -> None:
        if self.hard_negatives < 0 or (self.hard_negatives and not self.fresh_negatives):
            raise UserError("hard_negatives is a count from 0, and needs fresh_negatives")
        super().__post_init__()
