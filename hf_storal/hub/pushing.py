"""Pushing finished stages and runs."""

import logging
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import HfApi

from hf_storal.errors import UserError
from hf_storal.hub.access import connect, full_repo_id, writer_name
from hf_storal.hub.cards import render_results
from hf_storal.hub.checkpoint_files import MODEL_LAYOUT, checkpoint_files
from hf_storal.hub.repository import Repository, repo_name, retry_advice
from hf_storal.hub.results import RESULTS_FILE
from hf_storal.hub.usage import point_example_at
from hf_storal.store.records import CARD_FILE, STAGE_FILE, RunEntry, RunRecord, StageRecord

logger = logging.getLogger(__name__)


def check_credentials(token: str | None = None) -> str:
    """The user's name on the Hub, if the token may write."""
    return writer_name(connect(token))


def check_destination(
    folder: str | Path, repo_id: str | None = None, *, private: bool | None = None, token: str | None = None
) -> str:
    """The id that `push_stage` will use. It raises before training whatever can be known then, and creates nothing."""
    repository = _repository(connect(token), Path(folder), repo_id, private)
    repository.check()
    return repository.repo_id


def push_stage(
    folder: str | Path,
    repo_id: str | None = None,
    *,
    private: bool | None = None,
    token: str | None = None,
    push_index: bool = False,
) -> str:
    """Upload a finished stage, by default under its folder's name, and return the repository's id."""
    folder = Path(folder)
    flags = [*(["--hub_model_id", repo_id] if repo_id else []), *(["--hub_private_repo"] if private else [])]
    flags += ["--push_index"] if push_index else []
    checkpoint = checkpoint_files(folder, push_index)
    with retry_advice(folder, flags):
        return _upload(_repository(connect(token), folder, repo_id, private), checkpoint)


def push_run(
    folder: str | Path,
    namespace: str | None = None,
    *,
    private: bool | None = None,
    token: str | None = None,
    push_index: bool = False,
) -> Iterator[str]:
    """Upload each finished stage of a run to a repository of its own, and yield each id when it is there."""
    folder = Path(folder)
    run = RunRecord.load(folder)
    finished = [entry for entry in run.stages if (folder / entry.folder / STAGE_FILE).is_file()]
    if not finished:
        raise UserError(f"{folder}: no stage of this run has finished, so there is nothing to push")
    if len(finished) < len(run.stages):
        logger.warning("%d unfinished stages are left out", len(run.stages) - len(finished))
    flags = [*(["--namespace", namespace] if namespace else []), *(["--hub_private_repo"] if private else [])]
    flags += ["--push_index"] if push_index else []
    checkpoints = [checkpoint_files(folder / entry.folder, push_index) for entry in finished]
    with retry_advice(folder, flags):
        api = connect(token)
        for entry, checkpoint in zip(finished, checkpoints, strict=True):
            stage, repo_id = folder / entry.folder, stage_repo_id(namespace or writer_name(api), run, entry)
            yield _upload(_repository(api, stage, repo_id, private), checkpoint)


def stage_repo_id(namespace: str, run: RunRecord, entry: RunEntry) -> str:
    """`NAMESPACE/RECIPE-STAGE`, and the seed too for a stage that runs with several."""

    def name_of(stage: RunEntry) -> str:
        has_seeds = sum(other.name == stage.name for other in run.stages) > 1
        return repo_name(f"{run.recipe}-{stage.name}" + (f"-seed{stage.seed}" if has_seeds else ""))

    name = name_of(entry)
    for other in run.stages:
        if other != entry and name_of(other).lower() == name.lower():  # the Hub ignores case
            raise UserError(f"stages {entry.name!r} and {other.name!r} would both be pushed to {name}; rename one")
    return f"{namespace}/{name}"


def _repository(api: HfApi, folder: Path, repo_id: str | None, private: bool | None) -> Repository:
    return Repository(api, full_repo_id(api, repo_id or repo_name(folder.resolve().name)), MODEL_LAYOUT, private)


def _upload(repository: Repository, checkpoint: dict[str, Path]) -> str:
    card = point_example_at(checkpoint[CARD_FILE].read_text(encoding="utf-8-sig"), repository.repo_id)
    contents: dict[str, Path | bytes] = {**checkpoint, CARD_FILE: card.encode()}
    # From the record: a stored file may hold entries for data that is no benchmark.
    if contents.pop(RESULTS_FILE, None) and (
        results := render_results(StageRecord.load(checkpoint[STAGE_FILE].parent))
    ):
        contents[RESULTS_FILE] = results.encode()
    repository.replace(contents, "Upload a checkpoint made by hf-storal")
    return repository.repo_id
