"""Stage kinds that train nothing, for tests of folders and recipes."""

import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from hf_storal.stages.kinds import KINDS
from hf_storal.stages.training_kind import TrainingKind
from hf_storal.store.records import StageRecord


class IdleKind(TrainingKind):
    """It copies the model that it starts from. As after training, the file differs whenever the inputs do."""

    def run(self, prepared, folder):
        stage, data, inputs = prepared.stage, prepared.data, folder.inputs
        if not folder.keeps_model:
            folder.begin_training()
            for path in Path(stage.model).glob("[ct]o*.json"):  # the config and the tokenizer
                shutil.copy(path, folder.scratch)
            stamp = {"inputs": repr([inputs.values, inputs.training, inputs.model])}
            save_file(load_file(Path(stage.model, "model.safetensors")), folder.scratch / "model.safetensors", stamp)
        rows = {split: len(rows) for split, rows in data.splits.items()}
        return StageRecord(self.name, "idle", "start", True, "Idle", data.provenance, rows, stage.settings, {}, {})


@pytest.fixture
def idle_kinds(monkeypatch):
    """`choice` and `continual` check their rows as ever, and then train nothing."""
    for name in ("choice", "continual"):
        monkeypatch.setitem(KINDS, name, KINDS[name])  # so that it is put back
        IdleKind(**vars(KINDS[name]))
