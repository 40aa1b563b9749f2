"""A stage's folder as an output, and the names of its files."""

import contextlib
import re
from pathlib import Path

from hf_storal.hub.checkpoint_files import code_names
from hf_storal.store import older
from hf_storal.store.inventory import Files, fingerprints
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.records import FURTHER_TEST, STAGE_FILE

DIGESTS_FILE = "trained_on.npy"
ANSWERS_FILE = "test_answers.csv"
STATE_FILE = "trainer_state.json"
PREDICTION_FILES = ("validation_predictions.jsonl", "test_predictions.jsonl", ANSWERS_FILE)
FURTHER_FILES = re.compile(rf"{FURTHER_TEST}[^_]+_(predictions\.jsonl|answers\.csv)")
LOCAL_FILES = (DIGESTS_FILE, STATE_FILE, *PREDICTION_FILES)
LOGS_FOLDER = "runs/hf-storal"
EVENTS = "events.out.tfevents.*"


def answers_path(folder: Path, split: str) -> Path:
    return folder / ANSWERS_FILE.replace("test", split)


def holds_predictions(name: str) -> bool:
    return name in PREDICTION_FILES or bool(FURTHER_FILES.fullmatch(name))


def stage_output(folder: Path) -> OutputFolder:
    return OutputFolder(folder, STAGE_FILE, older=_stored_without_inventory)


def _stored_without_inventory(folder: Path) -> Files:
    files = older.stage_files(folder)
    if (folder / STAGE_FILE).exists():
        with contextlib.suppress(OSError):  # a config may name code in a subfolder, which no stage wrote
            files |= fingerprints(folder, code_names(folder))
    return files
