"""Telling by content that a repository holds a folder's model, where no receipt says so."""

from collections.abc import Mapping
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.hub.cards import read_card, render_card
from hf_storal.hub.checkpoint_files import WEIGHTS, code_names, is_checkpoint_file
from hf_storal.hub.public_files import files_of_record, public_files
from hf_storal.hub.public_record import public_record
from hf_storal.hub.receipts import Receipt
from hf_storal.hub.remote import Content, Remote
from hf_storal.hub.usage import point_example_at
from hf_storal.store.records import CARD_FILE, STAGE_FILE, StageRecord


def recognise_model(folder: Path, remote: Remote, needs_equal_record: bool) -> Receipt | None:
    """Earlier releases pushed the whole record. One that was only scored again since has the same weights."""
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
