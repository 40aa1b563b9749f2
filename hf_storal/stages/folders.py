"""A stage's folder: whose it is, whether its work is done, and how a new result takes the old one's place."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from accelerate import PartialState

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.evaluation.report import delete_report
from hf_storal.hub.cards import RESULTS_FILE, write_card
from hf_storal.hub.checkpoint_files import is_checkpoint_file
from hf_storal.inference.pickers.blend_record import BLEND_FILE
from hf_storal.stages.outputs import (
    DIGESTS_FILE,
    EVENTS,
    LOCAL_FILES,
    LOGS_FOLDER,
    PREDICTION_FILES,
    holds_predictions,
    stage_output,
)
from hf_storal.store.inventory import damaged_files
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.records import ALL_RESULTS_FILE, RUN_FILE, STAGE_FILE, StageRecord
from hf_storal.store.replacing import write_text
from hf_storal.store.stage_inputs import INPUTS_FILE, StageInputs
from hf_storal.training.resuming import checkpoints_in, delete_checkpoint

logger = logging.getLogger(__name__)

NEXT_INPUTS_FILE = ".hf-storal-next.json"  # of the training that is to replace a finished result
REMADE_FILES = (*PREDICTION_FILES, DIGESTS_FILE, ALL_RESULTS_FILE)  # with no training


@contextlib.contextmanager
def locked(output: OutputFolder, patience: float = 0) -> Iterator[None]:
    """Held by the first process, which waits `patience` seconds for it."""
    with output.locked(patience, stays=True) if PartialState().is_main_process else contextlib.nullcontext():
        PartialState().wait_for_everyone()
        yield


@dataclass(frozen=True)
class StageFolder:
    path: Path

    @property
    def output(self) -> OutputFolder:
        return stage_output(self.path)

    def check(self, model: str, files: list[str]) -> None:
        self.output.refuse_foreign(INPUTS_FILE)
        here = self.path.resolve()
        if model and Path(model).resolve() == here:
            raise UserError(f"{self.path} holds the model that this stage starts from; choose another output_dir")
        for path in (Path(name).resolve() for name in files):
            if path.parent == here and self.is_output(path.name):
                raise UserError(f"{path} is an input, and this stage would replace it; choose another output_dir")

    def refuse_untraining(self, data: StageData) -> None:
        if "train" in data.splits or not self.is_finished or STAGE_FILE in damaged_files(self.path):
            return
        if "train" in StageRecord.load(self.path).rows:
            evaluate = "" if data.kind == "generation" else f"use `hf-storal evaluate {self.path} FILE`, "
            raise UserError(
                f"{self.path} holds a trained model, which this stage would replace without training; "
                f"{evaluate}choose another output_dir, or remove the folder"
            )

    @staticmethod
    def is_output(name: str) -> bool:
        return name in LOCAL_FILES or holds_predictions(name) or is_checkpoint_file(name)

    @property
    def inputs(self) -> StageInputs | None:
        """Of its result or, until it has one, of its training."""
        return StageInputs.load(self.path / INPUTS_FILE)

    @property
    def _training_inputs_file(self) -> Path:
        has_next = (self.path / NEXT_INPUTS_FILE).exists() or (self.path / STAGE_FILE).exists()
        return self.path / (NEXT_INPUTS_FILE if has_next else INPUTS_FILE)

    @property
    def is_finished(self) -> bool:
        return (self.path / STAGE_FILE).exists() and any(
            [*self.path.glob("model*.safetensors"), *self.path.glob(BLEND_FILE)]
        )

    def status(self, wanted: StageInputs) -> str:
        """new, finished, interrupted, unscored, or what changed or is damaged."""
        stored = self.inputs
        if stored is None:
            return "new"
        if changed := stored.changes(wanted):
            return f"{' and '.join(changed)} changed"
        if not (self.path / STAGE_FILE).exists():
            return "interrupted"
        damaged = damaged_files(self.path) or ([] if self.is_finished else ["model.safetensors"])
        if not all(name in REMADE_FILES or holds_predictions(name) or name.endswith(".py") for name in damaged):
            return f"{', '.join(damaged)} damaged or missing"
        return "unscored" if damaged or not stored.scores_as(wanted) else "finished"

    def resumable(self, wanted: StageInputs) -> StageInputs | None:
        """The inputs of the points to resume from, if they lead to the wanted result."""
        begun = StageInputs.load(self._training_inputs_file)
        if not begun or begun.changes(wanted) or not checkpoints_in(self.path):
            return None
        if begun.processes != wanted.processes:
            raise UserError(f"{self.path} was begun with {begun.processes} processes; resume it with as many")
        return begun

    def begin(self, inputs: StageInputs) -> None:
        """Training starts afresh. What an unfinished one left goes, and a finished result stays."""
        self._delete_checkpoints()
        events = {path.relative_to(self.path).as_posix() for path in (self.path / LOGS_FOLDER).rglob(EVENTS)}
        if (self.path / STAGE_FILE).exists() and not (self.path / NEXT_INPUTS_FILE).exists():
            self.output.adopt(events)  # so that they go with their result
        for name in events - self.output.written().keys():
            (self.path / name).unlink()
        inputs.save(self._training_inputs_file)

    @contextlib.contextmanager
    def drafting(self, inputs: StageInputs, keeps_model: bool) -> Iterator["Draft"]:
        """What is written to the draft takes the old result's place if the block succeeds."""
        begun = None if keeps_model else self.resumable(inputs)
        if begun:
            inputs = replace(inputs, follows_extra_ids=begun.follows_extra_ids)
        with contextlib.ExitStack() as stack:
            yield Draft(self, inputs, keeps_model, bool(begun), stack)

    @contextlib.contextmanager
    def writing(self, inputs: StageInputs, keeps_model: bool) -> Iterator[Path]:
        """A scratch folder: for a whole new result or, beside the same model, for new predictions and figures."""
        stored, is_unasked = self.inputs, False
        if stored and keeps_model:
            inputs = stored.scored_as(inputs)
        elif stored and self.is_finished and not stored.user_changed(inputs):
            is_unasked, inputs = bool(stored.changes(inputs)), inputs.after(stored)

        def keeps(name: str) -> bool:
            is_outdated = name == RESULTS_FILE and (scratch / STAGE_FILE).exists()  # a new record may have none
            return keeps_model and not (holds_predictions(name) or is_outdated)

        with self.output.writing(keeps, spare=is_unasked) as scratch:
            yield scratch
            inputs.save(scratch / INPUTS_FILE)
            if is_unasked:
                logger.warning("%s: the earlier result is kept, since you may have changed nothing yourself", self.path)

    def tidy(self, wanted: StageInputs) -> None:
        """Once it is finished. An interrupted training with other settings can still be resumed."""
        begun, stored = StageInputs.load(self.path / NEXT_INPUTS_FILE), self.inputs
        if not (begun and begun.changes(wanted)):
            self._delete_checkpoints()
            (self.path / NEXT_INPUTS_FILE).unlink(missing_ok=True)
        if stored and stored.requests and stored.user_changed(wanted):  # such as a file saved again with the same rows
            stored.scored_as(wanted).save(self.path / INPUTS_FILE)

    def delete_reports(self) -> None:
        """The stage's own and its run's, which would pass for current."""
        delete_report(self.path)
        if (self.path.parent / RUN_FILE).is_file():
            delete_report(self.path.parent)

    def _delete_checkpoints(self) -> None:
        for path in checkpoints_in(self.path):
            delete_checkpoint(path)


@dataclass(frozen=True)
class Draft:
    """A stage's next result, while its kind makes it."""

    home: StageFolder
    inputs: StageInputs
    keeps_model: bool  # the model in `home` is still the wanted one, and at most its scores are out of date
    resumes: bool
    stack: contextlib.ExitStack

    @cached_property
    def scratch(self) -> Path | None:
        """Where the first process writes. Ask only when ready to: from then on, an OSError is a failure to write."""
        if not PartialState().is_main_process:
            return None
        return self.stack.enter_context(self.home.writing(self.inputs, self.keeps_model))

    @property
    def has_new_rows(self) -> bool:
        """Or new judges: whether the stored figures are of something else."""
        stored = self.home.inputs
        return not (stored and stored.scores_as(self.inputs))

    def begin_training(self) -> None:
        """Unless it resumes, this deletes the points that another training left."""
        processes = PartialState()
        processes.wait_for_everyone()
        if processes.is_main_process and not self.resumes:
            self.home.begin(self.inputs)
        processes.wait_for_everyone()

    def write_record(self, record: StageRecord) -> None:
        """A result that was only mended keeps its card, which the user may have edited, and its reports."""
        if not self.scratch:
            return
        write_text(self.scratch / ALL_RESULTS_FILE, record.results_text())
        if not self.keeps_model or self.has_new_rows or record != StageRecord.load(self.home.path):
            write_card(self.scratch, record)
            record.save(self.scratch)
            self.home.delete_reports()
