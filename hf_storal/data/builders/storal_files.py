"""Finding and reading STORAL's files, or any stories with morals that stand in for them."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_storal.data.arguments import CHOICE_TASKS, GENERATION_TASKS, TASKS
from hf_storal.data.builders.downloading import NotOffered, download_from_hub
from hf_storal.data.builders.split_files import data_files, files_by_split, split_of
from hf_storal.data.files.generation_pairs import has_source
from hf_storal.data.files.kinds import CHOICE, PAIR, Asked, Generation, kind_of
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError

logger = logging.getLogger(__name__)

HUB_ID, REVISION = "Jiann/STORAL", "5762e46"
_UPSTREAM_SPLITS = {"train": "train", "validation": "valid", "test": "test"}

Splits = dict[str, Dataset]


def upstream_paths(language: str) -> dict[str, str]:
    """Upstream's path for each role. A role is `KIND/SPLIT`."""
    paths = {"pairs/unlabeled": f"storal_{language}_unlabel-00000.parquet"}
    for split, name in _UPSTREAM_SPLITS.items():
        paths[f"pairs/{split}"] = f"storal_{language}_{name}-00000.parquet"
        paths |= {f"{task}/{split}": f"{_upstream_folder(task, language)}/{name}.json" for task in TASKS}
    return paths


def _upstream_folder(task: str, language: str) -> str:
    return f"{'mo' if task in CHOICE_TASKS else ''}{task}_data_{language}"


def download(language: str, config: str) -> dict[str, Path]:
    """A writing task's files are fetched only for its own config, so that the others never wait for them."""
    folders = ", ".join(_upstream_folder(task, language) for task in CHOICE_TASKS)
    files = _download(language, ("pairs", *CHOICE_TASKS), f"{folders} and storal_{language}_*.parquet")
    if config in GENERATION_TASKS:
        try:
            files |= _download(language, (config,), f"{_upstream_folder(config, language)} with the other files")
        except NotOffered as error:
            logger.warning("Rebuilding %s from the pairs: %s", config, error)
    return files


def _download(language: str, kinds: tuple[str, ...], what: str) -> dict[str, Path]:
    paths = {role: path for role, path in upstream_paths(language).items() if role.startswith(kinds)}
    advice = (
        f"Fetch {what} from "
        f"https://huggingface.co/datasets/{HUB_ID} into one folder and pass that as --data_dir, or try --sample"
    )
    folder = download_from_hub(HUB_ID, REVISION, list(paths.values()), advice)
    return {role: folder / path for role, path in paths.items()}


def find(place: Path, language: str, config: str = "pairs") -> dict[str, Path]:
    """Files by role. Those of kind `any` show only by their columns whether they hold pairs or candidates.

    A writing task's files serve its own config, and the others only where nothing else has stories.
    """
    own = _find_writing(place, language, config) if config in GENERATION_TASKS else {}
    found = own if own and place.absolute().name == _upstream_folder(config, language) else _find(place, language) | own
    for task in GENERATION_TASKS:
        if not found.keys() - {"pairs/unlabeled"}:
            found |= _find_writing(place, language, task)
    if not found.keys() - {"pairs/unlabeled"}:
        raise UserError(
            "no stories here; expected files named train, valid and test, or one data file", file=str(place)
        )
    return found


def _find_writing(place: Path, language: str, task: str) -> dict[str, Path]:
    upstream = _upstream_folder(task, language)
    folders = [place] if place.absolute().name == upstream else [place / upstream, place / task]
    return _roles(task, next(filter(None, map(data_files, folders)), []))


def _find(place: Path, language: str) -> dict[str, Path]:
    upstream = {task: _upstream_folder(task, language) for task in CHOICE_TASKS}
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
    return (_roles("pairs", [path for path in loose if split_of(path)]) if found else _roles(kind, loose)) | found


def _roles(kind: str, paths: list[Path]) -> dict[str, Path]:
    return {
        f"{'pairs' if split == 'unlabeled' or path.match('storal_*.parquet') else kind}/{split}": path
        for split, path in files_by_split(paths).items()
    }


def companions(files: Mapping[str, Path]) -> dict[str, Path]:
    """The `.target` file of each `.source` file, which the reader opens too."""
    targets = {role: path.with_suffix(".target") for role, path in files.items() if path.suffix == ".source"}
    return {f"target/{role}": path for role, path in targets.items() if path.is_file()}


def read_given(files: Mapping[str, Path], options: dict[str, Any], config: str) -> dict[str, Splits]:
    """The labelled rows in `files`, by kind (pairs or a task) and split. A writing task's rows are pairs too."""
    given: dict[str, Splits] = {}
    settings, is_for_writing = ReadOptions(**options), config in GENERATION_TASKS
    for role, path in files.items():
        kind, _, split = role.partition("/")
        if split not in _UPSTREAM_SPLITS:
            continue
        table = Table.open(path, settings)
        if kind in GENERATION_TASKS:
            rows = Generation(kind).read(table).dataset
        elif kind not in CHOICE_TASKS and has_source(table.first, settings):
            kind, rows = "pairs", Generation(config if is_for_writing else "st2mo").read(table).dataset
        elif kind == "pairs" or (kind == "any" and kind_of(table) is not CHOICE):
            kind, rows = "pairs", (Generation(config) if is_for_writing else PAIR).read(table).dataset
        else:
            rows = CHOICE.read(table, Asked(labelled=True)).dataset
            kind = _task_of(rows) if kind == "any" else kind
        given.setdefault(kind, {})[split] = rows
    return {kind: {s: splits[s] for s in _UPSTREAM_SPLITS if s in splits} for kind, splits in given.items()}


def _task_of(rows: Dataset) -> str:
    return "pref" if all(len(candidates) == 2 for candidates in rows["candidates"]) else "cpt"
