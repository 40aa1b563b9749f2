"""Pushing a built data set, with the `eval.yaml` that makes it a benchmark."""

import re
from pathlib import Path

import pyarrow.parquet
import yaml

from hf_storal.data.builders.folder import PROVENANCE_FILE, BuiltDataset, load_built, parquet_path, read_built
from hf_storal.data.builders.story_cloze import BLIND_LABEL
from hf_storal.errors import UserError
from hf_storal.hub.access import connect, full_repo_id
from hf_storal.hub.repository import Layout, Repository, repo_name, retry_advice
from hf_storal.hub.results import task_id
from hf_storal.store.records import CARD_FILE, SPLIT_PREFIXES

BENCHMARK_FILE = "eval.yaml"
TABLE = re.compile(r"[^/]+/(train|validation|test)\.parquet")
DATASET_LAYOUT = Layout(
    "dataset",
    PROVENANCE_FILE,
    lambda path: path in (CARD_FILE, PROVENANCE_FILE, BENCHMARK_FILE) or bool(TABLE.fullmatch(path)),
)


def push_dataset(
    folder: str | Path, repo_id: str | None = None, *, private: bool = True, token: str | None = None
) -> str:
    """Upload a built data set, by default privately and under its own name, and return the repository's id."""
    folder = Path(folder)
    built = read_built(folder)
    _check_unchanged(folder, built)
    contents: dict[str, Path | bytes] = {name: folder / name for name in built.files}
    if benchmark := _benchmark(folder, built):
        contents[BENCHMARK_FILE] = yaml.safe_dump(benchmark, allow_unicode=True, sort_keys=False).encode()
    flags = [*(["--hub_dataset_id", repo_id] if repo_id else []), *([] if private else ["--public"])]
    with retry_advice(folder, flags):
        api = connect(token)
        repository = Repository(api, full_repo_id(api, repo_id or repo_name(built.name)), DATASET_LAYOUT, private)
        repository.replace(contents, f"Upload {built.name}")
    return repository.repo_id


def _check_unchanged(folder: Path, built: BuiltDataset) -> None:
    """The card says where the rows came from, so it must not be published beside other rows."""
    if not (folder / CARD_FILE).is_file():
        raise UserError(f"{folder / CARD_FILE}: missing; build the data set again")
    for name, config in built.configs.items():
        if load_built(folder, name).provenance != config.provenance:
            raise UserError(
                f"{folder / name}: the rows are not those that the card describes; build the data set again"
            )


def _benchmark(folder: Path, built: BuiltDataset) -> dict[str, object] | None:
    """A task for each labelled choice split. Plain text has none, and so is no benchmark."""
    splits = [
        (name, split)
        for name, config in built.configs.items()
        for split in SPLIT_PREFIXES
        if split in config.rows and _has_labelled_choices(folder / parquet_path(name, split))
    ]
    if not splits:
        return None
    sources = dict.fromkeys(built.configs[name].provenance.describe() for name, _ in splits)
    return {
        "name": built.name,
        "description": f"Read a story and pick the right candidate; scored by accuracy. {'; '.join(sources)}.",
        # The Hub takes only frameworks from its own list. The tasks have not been run with this one.
        "evaluation_framework": "inspect-ai",
        "tasks": [
            {
                "id": task_id(built.name, name, split),
                "config": name,
                "split": split,
                "field_spec": {"input": "story", "choices": "candidates", "target": "label"},
                "solvers": [{"name": "multiple_choice"}],
                "scorers": [{"name": "choice"}],
            }
            for name, split in splits
        ],
    }


def _has_labelled_choices(path: Path) -> bool:
    if not {"candidates", "label"} <= set(pyarrow.parquet.read_schema(path).names):
        return False
    return BLIND_LABEL not in pyarrow.parquet.read_table(path, columns=["label"])["label"].to_pylist()
