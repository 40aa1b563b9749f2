"""Finding and reading STORAL's files, or any stories with morals that stand in for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_storal.data.builders.downloading import download_from_hub
from hf_storal.data.builders.split_files import data_files, files_by_split, split_of
from hf_storal.data.files.reading import read_choices, read_pairs, row_kind
from hf_storal.errors import UserError

HUB_ID, REVISION = "Jiann/STORAL", "5762e46"
_UPSTREAM_SPLITS = {"train": "train", "validation": "valid", "test": "test"}

Splits = dict[str, Dataset]


def upstream_paths(language: str) -> dict[str, str]:
    """Upstream's path for each role. A role is `KIND/SPLIT`."""
    paths = {"pairs/unlabeled": f"storal_{language}_unlabel-00000.parquet"}
    for split, name in _UPSTREAM_SPLITS.items():
        paths[f"pairs/{split}"] = f"storal_{language}_{name}-00000.parquet"
        paths |= {f"{task}/{split}": f"mo{task}_data_{language}/{name}.json" for task in ("cpt", "pref")}
    return paths


def download(language: str) -> dict[str, Path]:
    paths = upstream_paths(language)
    advice = (
        f"Fetch mocpt_data_{language}, mopref_data_{language} and storal_{language}_*.parquet from "
        f"https://huggingface.co/datasets/{HUB_ID} into one folder and pass that as --data_dir, or try --sample"
    )
    folder = download_from_hub(HUB_ID, REVISION, list(paths.values()), advice)
    return {role: folder / path for role, path in paths.items()}


def find(place: Path, language: str) -> dict[str, Path]:
    """Files by role. Those of kind `any` show only by their columns whether they hold pairs or candidates."""
    upstream = {task: f"mo{task}_data_{language}" for task in ("cpt", "pref")}
    found: dict[str, Path] = {}
    for kind, folder in [("pairs", "pairs"), *upstream.items(), ("cpt", "cpt"), ("pref", "pref")]:
        if not any(role.startswith(kind) for role in found):
            found |= _roles(kind, data_files(place / folder))
    inner = place / f"data_{language}"  # as in STORAL's training code
    other_language = f"storal_{'en' if language == 'zh' else 'zh'}_"
    loose = [
        path for path in data_files(inner if inner.is_dir() else place) if not path.name.startswith(other_language)
    ]
    kind = next((task for task, folder in upstream.items() if place.absolute().name == folder), "any")
    found |= _roles("pairs", [path for path in loose if split_of(path)]) if found else _roles(kind, loose)
    if not found.keys() - {"pairs/unlabeled"}:
        raise UserError(f"{place}: no stories here; expected files named train, valid and test, or one data file")
    return found


def _roles(kind: str, paths: list[Path]) -> dict[str, Path]:
    return {
        f"{'pairs' if split == 'unlabeled' or path.match('storal_*.parquet') else kind}/{split}": path
        for split, path in files_by_split(paths).items()
    }


def companions(files: Mapping[str, Path]) -> dict[str, Path]:
    """The `.target` file of each `.source` file, which the reader opens too."""
    targets = {role: path.with_suffix(".target") for role, path in files.items() if path.suffix == ".source"}
    return {f"target/{role}": path for role, path in targets.items() if path.is_file()}


def read_given(files: Mapping[str, Path], options: dict[str, Any]) -> dict[str, Splits]:
    """The labelled rows in `files`, by kind (pairs, cpt, pref) and split."""
    given: dict[str, Splits] = {}
    for role, path in files.items():
        kind, _, split = role.partition("/")
        if split not in _UPSTREAM_SPLITS:
            continue
        if kind == "pairs" or (kind == "any" and row_kind(path, **options) != "choice"):
            kind, rows = "pairs", read_pairs(path, **options)
        else:
            rows = read_choices(path, labelled=True, **options)
            kind = _task_of(rows) if kind == "any" else kind
        given.setdefault(kind, {})[split] = rows
    return {kind: {s: splits[s] for s in _UPSTREAM_SPLITS if s in splits} for kind, splits in given.items()}


def _task_of(rows: Dataset) -> str:
    return "pref" if all(len(candidates) == 2 for candidates in rows["candidates"]) else "cpt"
