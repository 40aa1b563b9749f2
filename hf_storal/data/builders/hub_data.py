"""Data sets on the Hub, with failures turned into one line."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from datasets import Dataset, load_dataset
from datasets.exceptions import DatasetsError
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError
from huggingface_hub.utils import httpx

from hf_storal.data.builders.downloading import BUSY_STATUSES, DROPPED, get_patiently
from hf_storal.data.builders.folder import PROVENANCE_FILE, parquet_path, read_built
from hf_storal.data.builders.hub_token import hub_token
from hf_storal.errors import UserError

Result = TypeVar("Result")

_FAILURES = (DatasetsError, httpx.HTTPError, OSError, ValueError, RuntimeError)
_RESTARTS = 3


def load_hub_splits(path: str, advice: str, **options: Any) -> dict[str, Dataset]:
    token = None if Path(path).is_dir() else hub_token()
    try:
        return dict(_restarting(partial(load_dataset, path, token=token, **options), path))
    except _FAILURES as error:
        raise UserError(f"cannot load the data set {path}: {_first_line(error)} {advice}") from None


def fetch_record(repo_id: str) -> Path | None:
    """The local snapshot of a data set that hf-storal built, with only its record so far. None for any other."""
    try:
        return _fetch(repo_id, PROVENANCE_FILE).parent
    except (EntryNotFoundError, httpx.HTTPError, HFValidationError) as error:
        if isinstance(error, EntryNotFoundError) and not _is_passing(error):
            return None
        raise UserError(
            f"{repo_id} is neither a folder nor a Hub data set that you can read: {_first_line(error)}"
        ) from None


def fetch_config(repo_id: str, snapshot: Path, config: str) -> None:
    """Add a config's rows to the snapshot, from the commit that its record came from."""
    for split in read_built(snapshot).config(config).rows:
        path = parquet_path(config, split)
        try:
            _fetch(repo_id, path, snapshot.name)
        except (EntryNotFoundError, *_FAILURES) as error:
            raise UserError(f"cannot download {path} of {repo_id}: {_first_line(error)}") from None


def _fetch(repo_id: str, path: str, revision: str | None = None) -> Path:
    download = partial(hf_hub_download, repo_id, path, repo_type="dataset", revision=revision, token=hub_token())
    return Path(_restarting(download, repo_id))


def _restarting(download: Callable[[], Result], repo_id: str) -> Result:
    """The Hub's clients retry a file, but not a listing. Their cache keeps the finished files meanwhile."""
    for _ in range(_RESTARTS):
        try:
            return download()
        except Exception as error:
            if not _is_passing(error):
                raise
        get_patiently(f"{constants.ENDPOINT}/api/datasets/{repo_id}", hub_token())  # waits until the Hub answers
    return download()


def _is_passing(error: BaseException) -> bool:
    return any(
        isinstance(cause, DROPPED) or getattr(getattr(cause, "response", None), "status_code", None) in BUSY_STATUSES
        for cause in _causes(error)
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _first_line(error: Exception) -> str:
    return (
        str(error.__cause__ if isinstance(error, DatasetsError) and error.__cause__ else error).strip().split("\n")[0]
    )
