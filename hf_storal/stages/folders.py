"""Output folders: whose they are, whether their work is done, and what may be deleted from them."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from accelerate import PartialState
from filelock import BaseFileLock, FileLock, Timeout

from hf_storal.errors import UserError
from hf_storal.hub.checkpoint_files import is_checkpoint_file
from hf_storal.inference.blend import BLEND_FILE
from hf_storal.stages.outputs import DIGESTS_FILE, LOCAL_FILES, PREDICTION_FILES, delete_outputs, holds_predictions
from hf_storal.store.inventory import damaged_files
from hf_storal.store.records import STAGE_FILE, reading_record, write_record
from hf_storal.store.replacing import PARTIAL_SUFFIX
from hf_storal.training.resuming import checkpoints_in, delete_checkpoint

logger = logging.getLogger(__name__)

CLAIM_FILE = ".hf-storal.json"
LOCK_FILE = ".hf-storal.lock"
REMADE_FILES = (*PREDICTION_FILES, DIGESTS_FILE, "all_results.json")  # with no training


def refuse_foreign(folder: Path, marker: str) -> None:
    def is_ours(path: Path) -> bool:
        return path.name == LOCK_FILE or path.match(f".{marker}*{PARTIAL_SUFFIX}")

    is_empty = not folder.exists() or (folder.is_dir() and all(map(is_ours, folder.iterdir())))
    if not (is_empty or (folder / marker).exists()):
        raise UserError(f"{folder} exists and this command did not make it; choose another output_dir")


def _acquired(lock: BaseFileLock, patience: float, folder: Path) -> contextlib.AbstractContextManager[object]:
    with contextlib.suppress(Timeout):
        return lock.acquire(min(patience, 5))
    if patience > 5:
        logger.info("%s: waiting for the worker that has this folder", folder)
    return lock.acquire(patience, poll_interval=1)


@contextlib.contextmanager
def locked(folder: Path, patience: float = 0) -> Iterator[None]:
    """Held by the first process, which waits `patience` seconds for it. The system frees it after a kill."""
    with contextlib.ExitStack() as stack:
        if PartialState().is_main_process:
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / LOCK_FILE)
            try:
                stack.enter_context(_acquired(lock, patience, folder))
            except Timeout:
                raise UserError(f"{folder}: another run is using this folder") from None
        PartialState().wait_for_everyone()
        yield


@dataclass(frozen=True)
class Claim:
    """All that a stage's result depends on."""

    settings: str
    data: str
    model: str
    processes: int
    # Stages begun before sentinels followed the tokenizer's `extra_ids` lack this, and resume with their old order.
    follows_extra_ids: bool = False
    # `data` less its test rows. Claims that lack it can tell only that test rows were added.
    training: str = ""
    tests: str = ""  # the further test sets, and the columns to group by
    columns: str = ""  # the user's own, which the predictions carry

    def trains_as(self, wanted: "Claim") -> bool:
        return self.data == wanted.data or (self.training or self.data) == wanted.training

    def scores_as(self, wanted: "Claim") -> bool:
        has_columns = self.columns == wanted.columns or not self.training
        return (self.data, self.tests) == (wanted.data, wanted.tests) and has_columns


@dataclass(frozen=True)
class StageFolder:
    path: Path

    def check(self, model: str, inputs: list[str]) -> None:
        refuse_foreign(self.path, CLAIM_FILE)
        here = self.path.resolve()
        if model and Path(model).resolve() == here:
            raise UserError(f"{self.path} holds the model that this stage starts from; choose another output_dir")
        for path in (Path(name).resolve() for name in inputs):
            if path.parent == here and self.is_output(path.name):
                raise UserError(f"{path} is an input, and this stage would replace it; choose another output_dir")

    @staticmethod
    def is_output(name: str) -> bool:
        return name in LOCAL_FILES or holds_predictions(name) or is_checkpoint_file(name)

    @property
    def claim(self) -> Claim | None:
        if not (self.path / CLAIM_FILE).exists():
            return None
        with reading_record(self.path / CLAIM_FILE) as fields:
            return Claim(**fields)

    @property
    def is_finished(self) -> bool:
        return (self.path / STAGE_FILE).exists() and any(
            [*self.path.glob("model*.safetensors"), *self.path.glob(BLEND_FILE)]
        )

    def status(self, wanted: Claim) -> str:
        """new, finished, interrupted, unscored, or what changed or is damaged."""
        stored = self.claim
        if stored is None:
            return "new"
        same = {"settings": stored.settings == wanted.settings, "data": stored.trains_as(wanted)}
        same["starting model"] = stored.model == wanted.model
        if changed := [name for name, is_same in same.items() if not is_same]:
            return f"{' and '.join(changed)} changed"
        if (self.path / STAGE_FILE).exists():
            damaged = damaged_files(self.path) or ([] if self.is_finished else ["model.safetensors"])
            if not all(name in REMADE_FILES or holds_predictions(name) or name.endswith(".py") for name in damaged):
                return f"{', '.join(damaged)} damaged or missing"
            return "unscored" if damaged or not stored.scores_as(wanted) else "finished"
        if stored.processes != wanted.processes and checkpoints_in(self.path):
            raise UserError(f"{self.path} was begun with {stored.processes} processes; resume it with as many")
        return "interrupted"

    def restart(self, claim: Claim) -> None:
        """Delete what an earlier stage wrote here, and nothing that the user added."""
        # First a claim that matches nothing, so that a kill halfway leaves nothing that looks finished or resumable.
        write_record(self.path / CLAIM_FILE, asdict(replace(claim, settings="")))
        self.delete_checkpoints()
        delete_outputs(self.path)
        write_record(self.path / CLAIM_FILE, asdict(claim))

    def note_scored(self, wanted: Claim) -> None:
        """Its results are now of these rows. How it was trained stays as it was claimed."""
        rows = {name: getattr(wanted, name) for name in ("data", "training", "tests", "columns")}
        write_record(self.path / CLAIM_FILE, asdict(self.claim or wanted) | rows)

    def delete_checkpoints(self) -> None:
        for path in checkpoints_in(self.path):
            delete_checkpoint(path)
