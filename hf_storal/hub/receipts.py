"""A folder's note of what it last pushed to each repository. It moves with the folder, and is never pushed."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.store.records import reading_record, write_record

logger = logging.getLogger(__name__)

RECEIPTS_FILE = ".hf-storal-pushes.json"


@dataclass(frozen=True)
class Receipt:
    files: dict[str, str | None]  # the blob id of each but the card; None for one that is not as it was pushed
    card: str  # the folder's own, without the edits made on the Hub
    may_be_public: bool = False  # it was asked for, or the repository was private and only its owner can change that


def read_receipt(folder: Path, repo_id: str) -> Receipt | None:
    return _read_receipts(folder).get(repo_id.lower())  # the Hub ignores case


def write_receipt(folder: Path, repo_id: str, receipt: Receipt) -> None:
    receipts = _read_receipts(folder) | {repo_id.lower(): receipt}
    try:
        write_record(folder / RECEIPTS_FILE, {"repositories": {name: asdict(each) for name, each in receipts.items()}})
    except UserError as error:  # a read-only folder can still be pushed, and is then known by its content
        logger.warning("%s", error)


def _read_receipts(folder: Path) -> dict[str, Receipt]:
    """Without them a push can only be more careful, so damage is no error."""
    try:
        with reading_record(folder / RECEIPTS_FILE) as fields:
            return {name: Receipt(**each) for name, each in fields["repositories"].items()}
    except (UserError, NotADirectoryError):
        return {}
