"""What a stage sends to the trackers of `report_to`, beyond Trainer's own logs."""

from pathlib import Path
from typing import Any

from transformers.integrations import TensorBoardCallback, get_reporting_integration_callbacks

from hf_storal.stages.outputs import LOGS_FOLDER
from hf_storal.store.records import FURTHER_TEST, is_test


def place_events(trainer: Any) -> None:
    """In a folder of our own, which a redone stage can empty."""
    for callback in trainer.callback_handler.callbacks:
        if isinstance(callback, TensorBoardCallback):
            callback.logging_dir = callback.logging_dir or str(Path(trainer.args.output_dir, LOGS_FOLDER))


def log_test_figures(trainer: Any, results: dict[str, float]) -> None:
    """They show as `test/accuracy`, and a further test set's as `test/NAME/accuracy`."""
    logs = {}
    for key, value in results.items():
        split, _, metric = key.partition("_")
        if is_test(split):
            logs[key if split == "test" else f"test_{split.removeprefix(FURTHER_TEST)}/{metric}"] = value
    place_events(trainer)
    trackers = tuple(get_reporting_integration_callbacks(trainer.args.report_to))
    for callback in trainer.callback_handler.callbacks:
        if logs and isinstance(callback, trackers):
            if isinstance(callback, TensorBoardCallback):  # a file begun in the same second would replace training's
                callback.logging_dir = str(Path(callback.logging_dir, "test"))
            callback.on_log(trainer.args, trainer.state, trainer.control, model=trainer.model, logs=logs)
            if isinstance(callback, TensorBoardCallback):
                callback.on_train_end(trainer.args, trainer.state, trainer.control)  # which closes its file
