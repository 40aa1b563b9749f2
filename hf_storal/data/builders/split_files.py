"""A folder's train, validation and test files: named after their splits, or the shards of a Hub repository's copy."""

import contextlib
import logging
import re
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from datasets import ClassLabel, Dataset
from datasets.info import DatasetInfosDict

from hf_storal.data.corpus import SPLITS
from hf_storal.data.files.candidates import UNLABELLED_MARKS
from hf_storal.data.files.columns import find_column
from hf_storal.data.files.formats import TABLE_SUFFIXES
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError

logger = logging.getLogger(__name__)

_DATA_SUFFIXES = set(TABLE_SUFFIXES) - {".target"}  # which is read together with its .source
_SPLIT_WORDS = {
    "train": r"train(ing)?|训练集?",
    "validation": r"val(id(ation)?)?|dev|验证集?",
    "test": r"test(ing)?|测试集?",
    "unlabeled": r"unlabel(l?ed)?",
}

_SHARD = re.compile(r"(?P<name>.+)-(?P<number>\d{5})-of-(?P<count>\d{5})(-\w+)?\.parquet")
_DEFAULT_FOLDERS = ("data", "default")  # the second is on the branch refs/convert/parquet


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


def repository_folder(place: Path, config: str) -> Path | None:
    """The folder with the config's tables, if `place` is a copy of a Hub repository."""
    if not place.is_dir() or any(map(split_of, data_files(place))):
        return None
    folders = (place / name for name in (config, *_DEFAULT_FOLDERS))
    return next((folder for folder in folders if any(map(split_of, _tables(folder)))), None)


def shards_by_split(place: Path) -> dict[str, list[Path]]:
    tables = _tables(place)
    if any("_matched" in name.name for name in tables):  # MNLI has two of each held-out split
        tables = {name: shards for name, shards in tables.items() if "_mismatched" not in name.name}
    tables.pop(place / "unsupervised.parquet", None)  # IMDB's reviews without labels
    found = {split: tables[name] for split, name in files_by_split(list(tables)).items() if split in SPLITS}
    for shards in found.values():
        if (shard := _SHARD.fullmatch(shards[0].name)) and len(shards) != int(shard["count"]):
            raise UserError(
                f"one of {int(shard['count'])} shards, but this folder has {len(shards)}", file=str(shards[0])
            )
    return found


def _tables(place: Path) -> dict[Path, list[Path]]:
    """The files of each table, under the path that it would have as one file."""
    tables = defaultdict(list)
    for path in data_files(place):
        shard = _SHARD.fullmatch(path.name)
        tables[path.with_name(f"{shard['name']}.parquet") if shard else path].append(path)
    if place.is_dir() and not any(map(split_of, tables)):
        for path in sorted(place.glob("*/[0-9][0-9][0-9][0-9].parquet")):  # as in train/0000.parquet
            tables[place / f"{path.parent.name}.parquet"].append(path)
    return tables


def read_shards(shards: list[Path], card: Path | None, config: str) -> Dataset:
    """As one table, because a shard of sorted rows may hold one class only."""
    tables: list[pa.Table] = []
    for path in shards:
        try:
            tables.append(pq.ParquetFile(path).read())
            tables[-1].validate(full=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise UserError(f"not a readable Parquet file ({error})", file=str(path)) from None
        if tables[-1].schema != tables[0].schema:
            raise UserError(f"its columns are not those of {shards[0].name}", file=str(path))
    rows = Dataset(pa.concat_tables(tables))
    label = rows.features.get("label")
    is_bare_number = not isinstance(label, ClassLabel) and getattr(label, "dtype", "").startswith("int")
    if is_bare_number and card and (classes := _classes_in_card(card, config)):
        rows.info.features["label"] = classes
    return rows


def _classes_in_card(card: Path, config: str) -> ClassLabel | None:
    with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError, yaml.YAMLError):
        label = DatasetInfosDict.from_directory(str(card.parent))[config].features["label"]
        return label if isinstance(label, ClassLabel) else None
    return None


def has_classes(path: Path, options: ReadOptions) -> bool:
    """False for a test file whose labels are withheld."""
    for record in Table.open(path, options).records():
        key = find_column("class", record.cells, options)
        if key and (label := record.label(key)) and label not in UNLABELLED_MARKS:
            return True
    return False
