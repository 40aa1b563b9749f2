"""When to validate and save, so that a run killed at any moment resumes to the same weights."""

import shutil
import time
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import TrainerCallback

COMPLETE = "complete"


def checkpoints_in(folder: str | Path) -> list[Path]:
    found = {path.name.removeprefix("checkpoint-"): path for path in Path(folder).glob("checkpoint-*")}
    return [found[step] for step in sorted(filter(str.isdecimal, found), key=int)]


def last_complete_checkpoint(folder: str | Path) -> Path | None:
    return next((path for path in reversed(checkpoints_in(folder)) if (path / COMPLETE).exists()), None)


def seconds_before(checkpoint: Path | None) -> float:
    """The training time up to a checkpoint, which its mark of completeness holds."""
    return float((checkpoint / COMPLETE).read_text() or 0) if checkpoint else 0.0


def delete_checkpoint(path: Path) -> None:
    (path / COMPLETE).unlink(missing_ok=True)
    shutil.rmtree(path)


class ResumePoints(TrainerCallback):
    """A step is validated before it is saved, so resuming never skips a validation."""

    def __init__(self, save_strategy: str) -> None:
        self.save_strategy = save_strategy

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        resumed = last_complete_checkpoint(args.output_dir) if state.global_step else None
        self.started = time.monotonic() - seconds_before(resumed)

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
            (newest / COMPLETE).write_text(str(time.monotonic() - self.started))
            for path in checkpoints_in(args.output_dir):
                is_ours = (path / COMPLETE).exists()
                if is_ours and path.name not in (newest.name, f"checkpoint-{state.best_global_step}"):
                    delete_checkpoint(path)
