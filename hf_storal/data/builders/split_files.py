"""Finding the train, validation and test files in a folder by their names."""

import logging
import re
from pathlib import Path

from hf_storal.data.files.formats import SUFFIXES
from hf_storal.errors import UserError

logger = logging.getLogger(__name__)

_DATA_SUFFIXES = set(SUFFIXES) - {".target"}  # which is read together with its .source
_SPLIT_WORDS = {
    "train": r"train(ing)?|训练集?",
    "validation": r"val(id(ation)?)?|dev|验证集?",
    "test": r"test(ing)?|测试集?",
    "unlabeled": r"unlabel(l?ed)?",
}


def is_visible(path: Path) -> bool:
    """False for hidden files, and for the lock files that Excel leaves beside an open workbook."""
    return not path.name.startswith((".", "~$"))


def data_files(place: Path) -> list[Path]:
    """The data files directly in a folder, or `place` itself if it is a file."""
    if not place.is_dir():
        return [place] if place.is_file() else []
    return sorted(
        path
        for path in place.iterdir()
        if path.suffix.lower() in _DATA_SUFFIXES
        and is_visible(path)
        and not path.name.lower().startswith(("readme", "license"))
    )


def split_of(path: Path) -> str | None:
    for split, words in _SPLIT_WORDS.items():
        if re.search(rf"(?<![a-z])({words})(?![a-z])", path.stem.lower()):
            return split
    return None


def files_by_split(paths: list[Path]) -> dict[str, Path]:
    """The files whose names hold a split's. A lone file with no such name is the training file."""
    found: dict[str, Path] = {}
    unnamed = []
    for path in paths:
        if (split := split_of(path)) is None:
            unnamed.append(path)
        elif split in found:
            raise UserError(
                f"both {found[split].name} and {path.name} look like the {split} file", file=str(path.parent)
            )
        else:
            found[split] = path
    if unnamed and "train" in found:
        logger.warning("Not reading %s: no split in the name", ", ".join(map(str, unnamed)))
    elif unnamed:
        if len(unnamed) > 1:
            names = ", ".join(path.name for path in unnamed[:5])
            raise UserError(f"cannot tell which of {names} to train on; name it train", file=str(unnamed[0].parent))
        found["train"] = unnamed[0]
    return {split: found[split] for split in _SPLIT_WORDS if split in found}
