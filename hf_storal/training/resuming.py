"""When to validate and save, so that a run killed at any moment resumes to the same weights."""

import json
import logging
import shutil
import time
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import TrainerCallback
from transformers.utils import SAFE_WEIGHTS_NAME

from hf_storal.errors import UserError
from hf_storal.store.inventory import INVENTORY_FILE, damaged_files, fingerprints, write_inventory
from hf_storal.store.replacing import files_in, write_text

logger = logging.getLogger(__name__)

COMPLETE = "complete"
POINTS_KEPT = 2  # the one before the last serves if the last is damaged


def checkpoints_in(folder: str | Path) -> list[Path]:
    """Oldest first. A `checkpoint-N` that bears neither of our marks is the user's."""
    found = {path.name.removeprefix("checkpoint-"): path for path in Path(folder).glob("checkpoint-*")}
    in_order = [found[step] for step in sorted(filter(str.isdecimal, found), key=int)]
    return [path for path in in_order if (path / COMPLETE).exists() or (path / INVENTORY_FILE).exists()]


def begin_checkpoint(path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)
    (path / COMPLETE).unlink(missing_ok=True)
    write_inventory(path / INVENTORY_FILE, {})


def needed_with(checkpoint: Path) -> set[Path]:
    """A point to resume from, and the one that held the best weights when it was saved."""
    best = json.loads((checkpoint / "trainer_state.json").read_bytes())["best_global_step"]
    return {checkpoint, checkpoint.with_name(f"checkpoint-{best}")} if best else {checkpoint}


def damage_in(checkpoint: Path) -> str | None:
    try:
        seconds_before(checkpoint)
        damaged = [checkpoint / name for name in damaged_files(checkpoint)]
        for best in () if damaged else needed_with(checkpoint) - {checkpoint}:
            if not (best / SAFE_WEIGHTS_NAME).exists() or SAFE_WEIGHTS_NAME in damaged_files(best):
                damaged.append(best / SAFE_WEIGHTS_NAME)
    except (UserError, OSError, ValueError, KeyError):
        return f"a record in {checkpoint}"
    return str(damaged[0]) if damaged else None


def last_complete_checkpoint(folder: str | Path) -> Path | None:
    for path in reversed(checkpoints_in(folder)):
        if (path / COMPLETE).exists():
            if not (damage := damage_in(path)):
                return path
            logger.warning("%s is damaged, so training can't resume from %s", damage, path.name)
    return None


def seconds_before(checkpoint: Path | None) -> float:
    """The training time up to a checkpoint, which its mark of completeness holds."""
    return float((checkpoint / COMPLETE).read_text() or 0) if checkpoint and (checkpoint / COMPLETE).exists() else 0.0


def delete_checkpoint(path: Path) -> None:
    (path / COMPLETE).unlink(missing_ok=True)
    shutil.rmtree(path)


class ResumePoints(TrainerCallback):
    """A step is validated before it is saved, so resuming never skips a validation."""

    def __init__(self, save_strategy: str, limit: int | None) -> None:
        self.save_strategy, self.limit = save_strategy, limit or POINTS_KEPT

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        resumed = Path(args.output_dir) / f"checkpoint-{state.global_step}"
        self.started = time.monotonic() - seconds_before(resumed)
        self.kept = [needed_with(resumed)] if (resumed / COMPLETE).exists() else []

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        is_last = state.global_step >= state.max_steps
        ends_epoch = float(state.epoch).is_integer()
        control.should_log |= is_last and args.logging_strategy != "no"
        control.should_evaluate |= args.eval_strategy == "epoch" and ends_epoch
        control.should_evaluate |= is_last and args.load_best_model_at_end
        is_due = {"steps": control.should_save or ends_epoch, "epoch": ends_epoch}.get(self.save_strategy, False)
        control.should_save = (is_due and not is_last) or (control.should_evaluate and args.load_best_model_at_end)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_evaluate = control.should_save = False

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        PartialState().wait_for_everyone()
        # Trainer would take one step too many if it resumed from the last one.
        if args.should_save and state.global_step < state.max_steps:
            newest = Path(args.output_dir) / f"checkpoint-{state.global_step}"
            write_inventory(newest / INVENTORY_FILE, fingerprints(newest, set(files_in(newest)) - {INVENTORY_FILE}))
            write_text(newest / COMPLETE, str(time.monotonic() - self.started))
            self.kept = [*self.kept, needed_with(newest)][-self.limit :]
            for path in set(checkpoints_in(args.output_dir)).difference(*self.kept):
                delete_checkpoint(path)
