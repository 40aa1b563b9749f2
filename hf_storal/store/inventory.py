"""The record of the files that hf-storal wrote in a folder: the only ones that it deletes, and the ones it checks."""

import hashlib
import itertools
import json
import logging
import zipfile
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import xxhash
from safetensors import SafetensorError, safe_open

from hf_storal.errors import UserError
from hf_storal.store.records import CARD_FILE, reading_record, write_record

logger = logging.getLogger(__name__)

SET_ASIDE_FOLDER = "set-aside"
INVENTORY_FILE = ".hf-storal-files.json"
# Theirs to edit or remove: no result depends on these.
UNCHECKED = (CARD_FILE, ".eval_results/", "runs/", "trainer_state.json", "generation_config.json")
# What is checked in a folder that has no inventory.
USUAL_FILES = ("model*.safetensors", "*config.json", "tokenizer.json", "*.pt", "rng_state*.pth")


@lru_cache(maxsize=4096)
def _fingerprint(path: Path, *_stamp: int) -> str:
    # Not SHA-256, which would take longer than saving an optimizer's state does.
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


def fingerprint(path: Path) -> str:
    found = path.stat()
    return _fingerprint(path.resolve(), found.st_ino, found.st_ctime_ns, found.st_size)


def fingerprints(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: fingerprint(folder / name) for name in names}


def write_inventory(folder: Path, files: dict[str, str]) -> None:
    write_record(folder / INVENTORY_FILE, {"files": files})


def read_inventory(folder: Path) -> dict[str, str] | None:
    """Each file's fingerprint, by its path in the folder."""
    if not (folder / INVENTORY_FILE).is_file():
        return None
    with reading_record(folder / INVENTORY_FILE) as fields:
        # These names become paths that are deleted.
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in fields["files"]):
            raise UserError(f"{folder / INVENTORY_FILE}: names a file outside its folder")
        return dict(fields["files"].items())


def damaged_files(folder: Path) -> list[str]:
    """Those that are missing, or are not as they were written. With no inventory, those that are cut short."""
    inventory = read_inventory(folder)
    if inventory is None:
        return sorted(path.name for pattern in USUAL_FILES for path in folder.glob(pattern) if not _is_whole(path))
    return [
        name
        for name, written in inventory.items()
        if not name.startswith(UNCHECKED) and not ((folder / name).is_file() and fingerprint(folder / name) == written)
    ]


def refuse_damaged(folder: Path) -> None:
    """For readers of a stage. A file that was removed, such as weights to save space, misleads nobody."""
    for name in damaged_files(folder) if (folder / INVENTORY_FILE).exists() else ():
        if (folder / name).exists():
            raise UserError(f"{folder / name} is damaged, or was changed after its stage finished; run the stage again")


def clear_away(folder: Path, name: str, written: str | None) -> None:
    """Delete a file that is as we wrote it. One that the user added or changed is moved instead."""
    path = folder / name
    if path.is_file() and fingerprint(path) == written:
        path.unlink()
    elif path.exists():
        places = (folder / SET_ASIDE_FOLDER / str(number) / name for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        place.parent.mkdir(parents=True, exist_ok=True)
        path.rename(place)
        logger.warning("%s is not as hf-storal wrote it, so it was moved to %s", path, place)


def _is_whole(path: Path) -> bool:
    try:
        if path.suffix == ".safetensors":
            safe_open(path, "numpy")
        elif path.suffix == ".json":
            json.loads(path.read_bytes())
        else:
            return zipfile.is_zipfile(path)
    except (SafetensorError, ValueError, RecursionError):
        return False
    return True
