"""The settings of a blend stage. It trains no network, so they are not TrainingArguments."""

import contextlib
from dataclasses import dataclass
from typing import Any, ClassVar

from accelerate import PartialState

from hf_storal.errors import UserError
from hf_storal.inference.engine.precision import PRECISIONS
from hf_storal.stages.blend_fitting import CASCADE_LOSS
from hf_storal.training.stage_config import PRIVATE_HELP, option


@dataclass
class BlendConfig:
    members: list[str] | None = option(None, "Each is MODEL, MODEL:SCORING, or overlap for shared words.")
    output_dir: str | None = option(None, "The folder to write.")
    target_accuracy: float = option(0.9, "How often it should be right on the rows that it does not call unsure.")
    cheap_members: list[int] | None = option(None, "Their numbers, from 1. The rest run only where these are unsure.")
    cascade_loss: float = option(CASCADE_LOSS, "With cheap_members: the validation accuracy that this may cost.")
    precision: str = option("auto", "What the members compute in, now and when the blend is used.", PRECISIONS)
    scores_dir: str | None = option(None, "Keep the members' scores here, so that another blend reuses them.")
    seed: int = option(42, "Only names the stage in a recipe with seeds: fitting draws nothing at random.")
    push_to_hub: bool = option(False, "Upload the blend. Its members must be on the Hub.")
    hub_model_id: str | None = option(None, "The repository; the folder's name by default.")
    hub_private_repo: bool | None = option(None, PRIVATE_HELP)
    hub_token: str | None = option(None, "A token with write access, instead of the saved one.")

    # What every stage is asked.
    num_train_epochs: ClassVar[int] = 0

    def __post_init__(self) -> None:
        if not self.members:
            raise UserError("members is required")
        if not 0 < self.target_accuracy <= 1:
            raise UserError(f"target_accuracy is a share, above 0 and up to 1, not {self.target_accuracy}")
        if self.cheap_members and not set(self.cheap_members) < set(range(1, len(self.members) + 1)):
            raise UserError(f"cheap_members are numbers from 1 to {len(self.members)}, and leave out the costly ones")
        if not 0 <= self.cascade_loss < 1:
            raise UserError(f"cascade_loss is a share, from 0 and under 1, not {self.cascade_loss}")
        if self.cascade_loss != CASCADE_LOSS and not self.cheap_members:
            raise UserError("cascade_loss has no effect without cheap_members")

    @property
    def process_index(self) -> int:
        return int(PartialState().process_index)

    @property
    def world_size(self) -> int:
        return int(PartialState().num_processes)

    def main_process_first(self) -> contextlib.AbstractContextManager[Any]:
        return PartialState().main_process_first()
