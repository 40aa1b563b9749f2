"""A stage's files: written all together, and removed only if a record says that they are ours."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.hub.cards import render_card
from hf_storal.hub.checkpoint_files import CONFIG_FILES, WEIGHTS, model_code
from hf_storal.hub.results import RESULTS_FILE
from hf_storal.store.inventory import clear_away, fingerprints, read_inventory, write_inventory
from hf_storal.store.records import CARD_FILE, FURTHER_TEST, STAGE_FILE, StageRecord
from hf_storal.store.replacing import files_in, replacing_files

DIGESTS_FILE = "trained_on.npy"
ANSWERS_FILE = "test_answers.csv"
STATE_FILE = "trainer_state.json"
PREDICTION_FILES = ("validation_predictions.jsonl", "test_predictions.jsonl", ANSWERS_FILE)
FURTHER_FILES = re.compile(rf"{FURTHER_TEST}[^_]+_(predictions\.jsonl|answers\.csv)")
LOCAL_FILES = (DIGESTS_FILE, STATE_FILE, *PREDICTION_FILES)
LOGS_FOLDER = "runs/hf-storal"
EVENTS = "events.out.tfevents.*"
TOKENIZER_FILES = ("tokenizer.json", "spiece.model", "added_tokens.json")


def answers_path(folder: Path, split: str) -> Path:
    return folder / ANSWERS_FILE.replace("test", split)


def holds_predictions(name: str) -> bool:
    return name in PREDICTION_FILES or bool(FURTHER_FILES.fullmatch(name))


def written_files(folder: Path) -> dict[str, str]:
    """The inventory or, for a stage stored without one, what `stage.json` and the configs show that it wrote."""
    if (inventory := read_inventory(folder)) is not None:
        return inventory
    names = [path.relative_to(folder).as_posix() for path in folder.glob(f"runs/???[0-9][0-9]_*/{EVENTS}")]
    if (folder / STAGE_FILE).exists():
        names += [STAGE_FILE, RESULTS_FILE, DIGESTS_FILE, STATE_FILE, "all_results.json", "generation_config.json"]
        names += [*CONFIG_FILES, *TOKENIZER_FILES, *filter(WEIGHTS.fullmatch, (path.name for path in folder.iterdir()))]
        with contextlib.suppress(UserError, OSError, UnicodeError):  # what can't be shown to be ours stays
            record = StageRecord.load(folder)
            names += [f"{split}_predictions.jsonl" for split in record.rows]
            names += [ANSWERS_FILE] if "test" in record.rows else []
            names += [CARD_FILE] if (folder / CARD_FILE).read_text("utf-8") == render_card(record, None) else []
        with contextlib.suppress(UserError, OSError):
            names += [path.name for path in model_code(folder)]
    return fingerprints(folder, (name for name in names if (folder / name).is_file()))


def delete_outputs(folder: Path) -> None:
    written = written_files(folder)
    write_inventory(folder, written)  # or a kill halfway would lose track of a stage that had none
    for name in sorted(written, key=STAGE_FILE.__ne__):
        clear_away(folder, name, written[name])
    for path in (folder / LOGS_FOLDER).rglob(EVENTS):
        path.unlink()
    write_inventory(folder, {})


@contextlib.contextmanager
def writing_outputs(folder: Path) -> Iterator[Path]:
    """A folder to write in. Its files are recorded and then moved in, `stage.json` last. Old predictions go."""
    with replacing_files(folder, last=STAGE_FILE) as scratch:
        yield scratch
        earlier, new = written_files(folder), fingerprints(scratch, files_in(scratch))
        outdated = set(filter(holds_predictions, earlier))
        for name in [*new, *outdated.difference(new)]:
            clear_away(folder, name, earlier.get(name))
        write_inventory(folder, {name: written for name, written in earlier.items() if name not in outdated} | new)
