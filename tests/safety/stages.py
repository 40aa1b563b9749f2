"""Short stages, and ways to make them fail."""

import contextlib
from unittest import mock

from hf_storal import ChoiceTrainer


def choice(model, rows, folder, *flags):
    data = ["--train_file", rows, "--test_file", rows, "--per_device_train_batch_size", 4, "--num_train_epochs", 2]
    return ["choice", "--model_name_or_path", model, *data, "--learning_rate", 0.01, "--output_dir", folder, *flags]


def files_of(folder):
    """Its result, without bookkeeping or folders."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name[0] != "."}


@contextlib.contextmanager
def stopping_at(step):
    original = ChoiceTrainer.training_step

    def stopping(trainer, *args):
        if trainer.state.global_step == step:
            raise KeyboardInterrupt
        return original(trainer, *args)

    with mock.patch.object(ChoiceTrainer, "training_step", stopping):
        yield
