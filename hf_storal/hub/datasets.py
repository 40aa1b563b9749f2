"""Pushing a built data set, with the `eval.yaml` that makes it a benchmark."""

import re
from pathlib import Path

import pyarrow.parquet
import yaml

from hf_storal.data.builders.building import BUILDERS, render_data_card
from hf_storal.data.builders.folder import PROVENANCE_FILE, BuiltDataset, load_built, parquet_path, read_built
from hf_storal.data.builders.story_cloze import BLIND_LABEL
from hf_storal.errors import UserError
from hf_storal.hub.cards import read_card, task_id
from hf_storal.hub.remote import Content, Remote, connect, full_repo_id
from hf_storal.hub.repository import Layout, Receipt, Repository, repo_name, retry_advice
from hf_storal.store.records import CARD_FILE, SPLIT_PREFIXES

BENCHMARK_FILE = "eval.yaml"
TABLE = re.compile(r"[^/]+/(train|validation|test)\.parquet")


def check_dataset_destination(
    folder: str | Path, name: str, repo_id: str | None = None, *, private: bool = True, token: str | None = None
) -> None:
    """Raise, before the data set `name` is built in `folder`, whatever can be known then."""
    _repository(Path(folder), repo_id or repo_name(name), private, token, overwrite=False).check()


def push_dataset(
    folder: str | Path,
    repo_id: str | None = None,
    *,
    private: bool = True,
    token: str | None = None,
    overwrite: bool = False,
) -> str:
    """Upload a built data set, by default privately and under its own name, and return the repository's id."""
    folder = Path(folder)
    built = read_built(folder)
    _check_unchanged(folder, built)
    contents, card = _contents(folder, built), read_card(folder / CARD_FILE)
    flags = [*(["--hub_dataset_id", repo_id] if repo_id else []), *([] if private else ["--public"])]
    with retry_advice(folder, [*flags, *(["--overwrite"] if overwrite else [])]):
        repository = _repository(folder, repo_id or repo_name(built.name), private, token, overwrite)
        repository.replace(contents, card, f"Upload {built.name}")
    return repository.repo_id


def _repository(folder: Path, repo_id: str, private: bool, token: str | None, overwrite: bool) -> Repository:
    api, layout = connect(token), Layout("dataset", PROVENANCE_FILE, _recognise, _pushed_paths)
    return Repository(api, full_repo_id(api, repo_id), layout, folder, private, overwrite)


def _contents(folder: Path, built: BuiltDataset) -> dict[str, Content]:
    contents: dict[str, Content] = {name: folder / name for name in built.files if name != CARD_FILE}
    if benchmark := _benchmark(folder, built):
        contents[BENCHMARK_FILE] = yaml.safe_dump(benchmark, allow_unicode=True, sort_keys=False).encode()
    return contents


def _recognise(folder: Path, remote: Remote, _needs_equal_record: bool) -> Receipt | None:
    """The record holds a digest of every config's rows."""
    if not remote.holds(PROVENANCE_FILE, folder / PROVENANCE_FILE):
        return None
    built = read_built(folder)
    try:
        contents, card = _contents(folder, built), read_card(folder / CARD_FILE)
    except (OSError, pyarrow.ArrowException):  # a damaged folder proves nothing
        return None
    files = {path: remote.blob_id(path) if remote.holds(path, content) else None for path, content in contents.items()}
    is_unedited = remote.holds(CARD_FILE, folder / CARD_FILE) or built.name not in BUILDERS
    return Receipt(files, card if is_unedited else render_data_card(built, BUILDERS[built.name]))


def _pushed_paths(remote: Remote) -> set[str]:
    return {path for path in remote.files if path in (PROVENANCE_FILE, BENCHMARK_FILE) or TABLE.fullmatch(path)}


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
