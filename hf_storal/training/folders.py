"""Output folders: whose they are, whether their work is done, and what may be deleted from them."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

from accelerate import PartialState
from filelock import FileLock, Timeout

from hf_storal.data.digests import digest_file, digest_values
from hf_storal.errors import UserError
from hf_storal.hub.checkpoint_files import MODEL_LAYOUT
from hf_storal.hub.results import RESULTS_FILE
from hf_storal.records import STAGE_FILE, read_record, write_record
from hf_storal.training.resuming import checkpoints_in, delete_checkpoint

CLAIM_FILE = ".hf-storal.json"
LOCK_FILE = ".hf-storal.lock"
DIGESTS_FILE = "trained_on.npy"
ANSWERS_FILE = "test_answers.csv"
LOCAL_FILES = (
    DIGESTS_FILE,
    ANSWERS_FILE,
    "trainer_state.json",
    "validation_predictions.jsonl",
    "test_predictions.jsonl",
)
MODEL_PATTERNS = (
    "*.safetensors",
    "pytorch_model*.bin",
    "*config.json",
    "tokenizer.*",
    "*.model",
    "vocab.*",
    "merges.txt",
)


@lru_cache(maxsize=512)
def cached_digest(path: Path, _modified: int, _size: int) -> str:
    return digest_file(path)


def model_digest(name: str) -> str:
    """Of the folder's content, not its path, so that a run folder can be moved."""
    paths = sorted({path.resolve() for pattern in MODEL_PATTERNS for path in Path(name).glob(pattern)})
    return digest_values(sorted(cached_digest(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths))


def refuse_foreign(folder: Path, marker: str) -> None:
    ours = (LOCK_FILE, f".{marker}.partial")
    is_empty = not folder.exists() or (folder.is_dir() and all(path.name in ours for path in folder.iterdir()))
    if not (is_empty or (folder / marker).exists()):
        raise UserError(f"{folder} exists and this command did not make it; choose another output_dir")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Held by the first process. The system releases it if that process is killed."""
    with contextlib.ExitStack() as stack:
        if PartialState().is_main_process:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / LOCK_FILE, timeout=0))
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


@dataclass(frozen=True)
class StageFolder:
    path: Path

    def check(self, model: str, inputs: list[str]) -> None:
        refuse_foreign(self.path, CLAIM_FILE)
        here = self.path.resolve()
        if Path(model).resolve() == here:
            raise UserError(f"{self.path} holds the model that this stage starts from; choose another output_dir")
        for path in (Path(name).resolve() for name in inputs):
            if path.parent == here and self.is_output(path.name):
                raise UserError(f"{path} is an input, and this stage would replace it; choose another output_dir")

    @staticmethod
    def is_output(name: str) -> bool:
        return name in LOCAL_FILES or MODEL_LAYOUT.manages(name)

    @property
    def claim(self) -> Claim | None:
        return Claim(**read_record(self.path / CLAIM_FILE)) if (self.path / CLAIM_FILE).exists() else None

    @property
    def is_finished(self) -> bool:
        return (self.path / STAGE_FILE).exists() and any(self.path.glob("model*.safetensors"))

    def status(self, wanted: Claim) -> str:
        """new, finished, interrupted, or what changed."""
        stored = self.claim
        if stored is None:
            return "new"
        changed = [name for name in ("settings", "data", "model") if getattr(stored, name) != getattr(wanted, name)]
        if changed:
            return f"{' and '.join(changed)} changed".replace("model", "starting model")
        if self.is_finished:
            return "finished"
        if stored.processes != wanted.processes and checkpoints_in(self.path):
            raise UserError(f"{self.path} was begun with {stored.processes} processes; resume it with as many")
        return "interrupted"

    def restart(self, claim: Claim) -> None:
        """Delete what an earlier stage wrote here, and nothing that the user added."""
        if self.claim:  # so that a kill halfway leaves nothing that looks finished or resumable
            write_record(self.path / CLAIM_FILE, asdict(replace(claim, settings="")))
        self.delete_checkpoints()
        (self.path / STAGE_FILE).unlink(missing_ok=True)
        (self.path / RESULTS_FILE).unlink(missing_ok=True)
        for path in self.path.iterdir():
            if self.is_output(path.name):
                path.unlink()
        write_record(self.path / CLAIM_FILE, asdict(claim))

    def delete_checkpoints(self) -> None:
        for path in checkpoints_in(self.path):
            delete_checkpoint(path)
