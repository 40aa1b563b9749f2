"""Pushing finished stages and runs."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from huggingface_hub import HfApi

from hf_storal.errors import UserError
from hf_storal.hub.cards import read_card, render_card
from hf_storal.hub.checkpoint_files import WEIGHTS, checkpoint_files, code_names, is_checkpoint_file, pushed_paths
from hf_storal.hub.public_files import files_of_record, public_card, public_files
from hf_storal.hub.public_record import public_record
from hf_storal.hub.remote import Content, Remote, connect, full_repo_id, writer_name
from hf_storal.hub.repository import Layout, Receipt, Repository, repo_name, retry_advice
from hf_storal.hub.usage import point_example_at
from hf_storal.store.records import CARD_FILE, STAGE_FILE, RunEntry, RunRecord, StageRecord

logger = logging.getLogger(__name__)


def check_credentials(token: str | None = None) -> str:
    """The user's name on the Hub, if the token may write."""
    return writer_name(connect(token))


def check_destination(
    folder: str | Path, repo_id: str | None = None, *, private: bool | None = None, token: str | None = None
) -> str:
    """The id that `push_stage` will use. It raises before training what can be known then, and makes no repository."""
    repository = _repository(connect(token), Path(folder), repo_id, private, overwrite=False)
    repository.check()
    return repository.repo_id


def push_stage(
    folder: str | Path,
    repo_id: str | None = None,
    *,
    private: bool | None = None,
    token: str | None = None,
    push_index: bool = False,
    overwrite: bool = False,
) -> str:
    """Upload a finished stage, by default privately and under its folder's name, and return the repository's id."""
    folder = Path(folder)
    flags = [*(["--hub_model_id", repo_id] if repo_id else []), *_flags(private, push_index, overwrite)]
    contents, card = _public_checkpoint(folder, push_index)
    with retry_advice(folder, flags):
        return _upload(_repository(connect(token), folder, repo_id, private, overwrite), contents, card)


def push_run(
    folder: str | Path,
    namespace: str | None = None,
    *,
    private: bool | None = None,
    token: str | None = None,
    push_index: bool = False,
    overwrite: bool = False,
) -> Iterator[str]:
    """Upload each finished stage of a run to a repository of its own, and yield each id when it is there."""
    folder = Path(folder)
    run = RunRecord.load(folder)
    finished = [entry for entry in run.stages if (folder / entry.folder / STAGE_FILE).is_file()]
    if not finished:
        raise UserError(f"{folder}: no stage of this run has finished, so there is nothing to push")
    if len(finished) < len(run.stages):
        logger.warning("%d unfinished stages are left out", len(run.stages) - len(finished))
    flags = [*(["--namespace", namespace] if namespace else []), *_flags(private, push_index, overwrite)]
    checkpoints = [_public_checkpoint(folder / entry.folder, push_index) for entry in finished]
    with retry_advice(folder, flags):
        api, uploads = connect(token), []
        for entry, (contents, card) in zip(finished, checkpoints, strict=True):
            repo_id = stage_repo_id(namespace or writer_name(api), run, entry)
            repository = _repository(api, folder / entry.folder, repo_id, private, overwrite)
            repository.check(contents)  # all before the first goes up
            uploads.append((repository, contents, card))
        for upload in uploads:
            yield _upload(*upload)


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


def _repository(api: HfApi, folder: Path, repo_id: str | None, private: bool | None, overwrite: bool) -> Repository:
    repo_id = full_repo_id(api, repo_id or repo_name(folder.resolve().name))
    layout = Layout("model", STAGE_FILE, _recognise, pushed_paths)
    return Repository(api, repo_id, layout, folder, private, overwrite)


def _flags(private: bool | None, push_index: bool, overwrite: bool) -> list[str]:
    """Those of `hf-storal push` that ask for the same again."""
    given = {"--hub_private_repo": private, "--public": private is False, "--push_index": push_index}
    return [flag for flag, is_given in (given | {"--overwrite": overwrite}).items() if is_given]


def _public_checkpoint(folder: Path, push_index: bool) -> tuple[dict[str, Content], str]:
    """Its files, and its card."""
    files, record = checkpoint_files(folder, push_index), StageRecord.load(folder)
    card = public_card(files.pop(CARD_FILE), record)
    return public_files(files, record), card


def _upload(repository: Repository, contents: dict[str, Content], card: str) -> str:
    repository.replace(contents, point_example_at(card, repository.repo_id), "Upload a checkpoint made by hf-storal")
    return repository.repo_id


def _recognise(folder: Path, remote: Remote, needs_equal_record: bool) -> Receipt | None:
    """Tell by content that a repository holds a folder's model, where no receipt says so.

    Earlier releases pushed the whole record. One that was only scored again since has the same weights.
    """
    try:
        record, pushed = StageRecord.load(folder), StageRecord.load(remote.download(STAGE_FILE).parent)
    except (UserError, NotADirectoryError):
        return None
    is_equal = pushed in (record, public_record(record))
    if not is_equal and (needs_equal_record or not _holds_trained_weights(folder, remote, record)):
        return None
    code = code_names(folder)
    paths = [path for path in remote.files if path != CARD_FILE and (path in code or is_checkpoint_file(path))]
    local = {path: folder / path for path in paths if (folder / path).is_file()}
    forms: list[Mapping[str, Content]] = [files_of_record(pushed), local, public_files(local, record)]

    def is_as_pushed(path: str) -> bool:
        return path == STAGE_FILE or any(path in form and remote.holds(path, form[path]) for form in forms)

    files = dict.fromkeys(local) | {path: remote.blob_id(path) for path in paths if is_as_pushed(path)}
    return Receipt(files, _pushed_card(folder / CARD_FILE, remote, pushed))


def _holds_trained_weights(folder: Path, remote: Remote, record: StageRecord) -> bool:
    """Stages that only evaluate one model all have its weights."""
    weights = [path for path in folder.iterdir() if WEIGHTS.fullmatch(path.name)]
    return "train" in record.rows and bool(weights) and all(remote.holds(path.name, path) for path in weights)


def _pushed_card(path: Path, remote: Remote, pushed: StageRecord) -> str:
    """The folder's if that is the one there. Otherwise all that its record does not give counts as an edit."""
    own = point_example_at(read_card(path), remote.repo_id) if path.is_file() else ""
    return own if remote.holds(CARD_FILE, own.encode()) else render_card(pushed, remote.repo_id)
