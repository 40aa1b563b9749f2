"""A trainer's progress."""

import logging
from typing import Any

from tqdm import tqdm
from transformers import TrainerCallback

from hf_storal.progress import progress_bar

logger = logging.getLogger(__name__)


class Progress(TrainerCallback):
    bar: tqdm | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        hidden = args.disable_tqdm or not state.is_world_process_zero
        self.bar = progress_bar("training", state.max_steps, hidden, state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.bar is not None:
            self.bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if self.bar is not None and "loss" in logs:
            self.bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)
        shown = [f"{key} {logs[key]:.4f}" for key in ("eval_loss", "eval_accuracy") if key in logs]
        if shown:
            logger.info("step %d: %s", state.global_step, ", ".join(shown))

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
