"""Local copies of a transfer task: files named after their splits, or a copy of its Hub repository."""

import contextlib
import re
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from datasets import ClassLabel, Dataset
from datasets.info import DatasetInfosDict

from hf_storal.data.builders.split_files import data_files, files_by_split, split_of
from hf_storal.data.corpus import SPLITS
from hf_storal.data.files.columns import find_column
from hf_storal.data.files.formats import file_records
from hf_storal.data.files.labels import UNLABELLED_MARKS
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.errors import UserError

_SHARD = re.compile(r"(?P<name>.+)-(?P<number>\d{5})-of-(?P<count>\d{5})(-\w+)?\.parquet")
_DEFAULT_FOLDERS = ("data", "default")  # the second is on the branch refs/convert/parquet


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
    for record in file_records(path, options):
        key = find_column("class", record.cells, options)
        if key and (label := record.label(key)) and label not in UNLABELLED_MARKS:
            return True
    return False
