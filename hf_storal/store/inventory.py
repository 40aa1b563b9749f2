"""The record of the files that hf-storal wrote in a folder: the only ones that it deletes, and the ones it checks."""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import xxhash
from safetensors import SafetensorError, safe_open

from hf_storal.errors import UserError
from hf_storal.store.records import CARD_FILE, reading_record, write_record

INVENTORY_FILE = ".hf-storal-files.json"
UNKNOWN = ""  # as a fingerprint: the file was ours, and may have been edited since
REMEMBERED_FROM_BYTES = 1 << 24  # a smaller file is read again, since a coarse clock can hide a quick edit

Files = dict[str, str]  # each one's fingerprint, by its path in the folder

_SELF_CHECKING_FILES = ("model*.safetensors", "*config.json", "tokenizer.json", "*.pt", "rng_state*.pth")
# Theirs to edit or remove: no result depends on these.
UNCHECKED = (CARD_FILE, ".eval_results/", "runs/", "trainer_state.json", "generation_config.json")


def _fingerprint(path: Path, *_stamp: int) -> str:
    # Not SHA-256, which would take longer than saving an optimizer's state does.
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


_remembered_fingerprint = lru_cache(maxsize=4096)(_fingerprint)


def fingerprint(path: Path) -> str:
    found = path.stat()
    if found.st_size < REMEMBERED_FROM_BYTES:
        return _fingerprint(path)
    return _remembered_fingerprint(path.resolve(), found.st_ino, found.st_ctime_ns, found.st_mtime_ns, found.st_size)


def fingerprints(folder: Path, names: Iterable[str]) -> Files:
    return {name: fingerprint(folder / name) for name in names}


def is_as_written(path: Path, written: str) -> bool:
    return bool(written) and path.is_file() and fingerprint(path) == written


def write_inventory(path: Path, files: Files) -> None:
    write_record(path, {"files": files})


def read_inventory(path: Path) -> Files | None:
    if not path.is_file():
        return None
    with reading_record(path) as fields:
        # These names become paths that are deleted.
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in fields["files"]):
            raise UserError("names a file outside its folder", file=str(path))
        return dict(fields["files"].items())


def damaged_files(folder: Path) -> list[str]:
    """A stage's files, or a resume point's, that are missing or are not as they were written."""
    inventory = read_inventory(folder / INVENTORY_FILE)
    if inventory is None:
        return _files_cut_short(folder)
    checked = (name for name in inventory if not name.startswith(UNCHECKED))
    return [name for name in checked if not is_as_written(folder / name, inventory[name])]


def refuse_damaged(folder: Path) -> None:
    """For readers of a stage. A file that was removed, such as weights to save space, misleads nobody."""
    for name in damaged_files(folder) if (folder / INVENTORY_FILE).exists() else ():
        if (folder / name).exists():
            raise UserError(f"{folder / name} is damaged, or was changed after its stage finished; run the stage again")


def _files_cut_short(folder: Path) -> list[str]:
    """The only damage that shows without an inventory."""
    return sorted(path.name for pattern in _SELF_CHECKING_FILES for path in folder.glob(pattern) if not _is_whole(path))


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
