"""The rows of a recipe's stages, and how far each stage has come."""

import contextlib
from collections.abc import Mapping

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.recipes.steps import Step
from hf_storal.stages.inputs import inputs_of
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.running import folder_of, stage_data

FINISHED, TO_SCORE, TO_RUN = "finished", "to score", "to run"


class Rows(dict[str, StageData | None]):
    """By folder. Stages with the same data flags, as a grid's cells and seeds have, share one reading."""

    def __init__(self) -> None:
        self.readings: dict[str, StageData] = {}
        self.checked: set[str] = set()  # the names of the stages whose models have been checked

    def load(self, step: Step) -> StageData:
        stage = step.stage
        key = repr([stage.data, KINDS[stage.kind].reads, stage.config.num_train_epochs == 0])
        if key not in self.readings:
            self.readings[key] = stage_data(stage)
        self[step.entry.folder] = self.readings[key]
        return self.readings[key]

    def load_if_finished(self, step: Step) -> StageData | None:
        """They may be gone, and the stage's result still stands."""
        with contextlib.suppress(UserError, OSError):
            return self.load(step) if folder_of(step.stage).is_finished else None
        return None


def state_of(step: Step, rows: Mapping[str, StageData | None]) -> str:
    """A stage that is only to be scored keeps its weights, and so do those that start from it."""
    folder, data = folder_of(step.stage), rows.get(step.entry.folder)
    stored = folder.inputs
    if not (stored and folder.is_finished) or any(state_of(earlier, rows) == TO_RUN for earlier in step.needs):
        return TO_RUN
    try:
        status = folder.status(inputs_of(step.stage, data, stored))
    except FileNotFoundError:  # another worker is redoing it, or its parent
        return TO_RUN
    return {"finished": FINISHED, "unscored": TO_SCORE}.get(status, TO_RUN)


def is_current(step: Step, rows: Mapping[str, StageData | None]) -> bool:
    """Whether the step is finished, with these settings and rows (by folder), from a parent that is trained."""
    return state_of(step, rows) == FINISHED
