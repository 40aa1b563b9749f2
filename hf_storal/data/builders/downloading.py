"""Data from the Hub and from GitHub, fetched once, with failures turned into one line."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import datasets.config
from datasets import Dataset, load_dataset
from datasets.exceptions import DatasetsError
from huggingface_hub import constants, get_session, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError
from huggingface_hub.utils import build_hf_headers, http_backoff, httpx

from hf_storal.data.builders.folder import PROVENANCE_FILE, parquet_path, read_built
from hf_storal.data.builders.hub_token import hub_token
from hf_storal.errors import UserError
from hf_storal.store.replacing import naming_failures, replacing

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

GITHUB_RAW = "https://raw.githubusercontent.com"
_BUSY_STATUSES = (408, 429, *range(500, 600))
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.ReadTimeout, httpx.RemoteProtocolError)
_UNREACHABLE = (httpx.ConnectError, httpx.ConnectTimeout)
# RuntimeError: another thread's failure to connect closes the client that they share.
_FAILURES = (DatasetsError, EntryNotFoundError, httpx.HTTPError, OSError, ValueError, RuntimeError)
_TIMEOUT_SECONDS = 10
_CONNECTIONS = 8
_RESTARTS = 3


class NotOffered(UserError):
    """Trying again would not help: the host has no such file, or the user asked to stay offline."""


def downloads_folder() -> Path:
    return Path(datasets.config.HF_DATASETS_CACHE) / "downloads" / "hf-storal"


def download_from_hub(repo_id: str, revision: str, paths: Sequence[str], advice: str) -> Path:
    """A folder that holds these files of a pinned revision."""
    url = f"{constants.ENDPOINT}/datasets/{repo_id}/resolve/{revision}"
    folder = downloads_folder() / repo_id / revision
    if not (missing := _missing(paths, folder, url, advice)):
        return folder
    token = hub_token()
    # Without a network, hf_hub_download would retry for minutes before the advice could be given.
    with _naming_url(url, advice), contextlib.suppress(*_DROPPED):
        get_session().head(f"{constants.ENDPOINT}/api/datasets/{repo_id}", timeout=_TIMEOUT_SECONDS)
    for path in missing:
        fetch = partial(_hub_file, repo_id, path, revision=revision, local_dir=folder)
        with _naming_url(f"{url}/{path}", advice):
            try:
                fetch(token=token)
                continue
            except httpx.HTTPError as error:
                if not token or _status(error) != HTTPStatus.UNAUTHORIZED:
                    raise
            fetch(token=False)  # a public file needs no valid token
    return folder


def download_from_github(repo: str, commit: str, paths: Sequence[str], advice: str) -> Path:
    """A folder that holds these files of a commit."""
    url, folder = f"{GITHUB_RAW}/{repo}/{commit}", downloads_folder() / repo / commit

    def fetch(path: str, retry_on: tuple[type[Exception], ...] = _DROPPED + _UNREACHABLE) -> None:
        with _naming_url(f"{url}/{path}", advice):
            content = _get_patiently(f"{url}/{quote(path)}", None, retry_on).raise_for_status().content
        with naming_failures(folder / path):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / path) as file:
            file.write_bytes(content)

    if missing := _missing(paths, folder, url, advice):
        fetch(missing[0], _DROPPED)  # alone, so that a host out of reach costs one timeout
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            list(pool.map(fetch, missing[1:]))  # the first failure cancels the files that have not started
    return folder


def load_hub_splits(path: str, advice: str, **options: Any) -> dict[str, Dataset]:
    token = None if Path(path).is_dir() else hub_token()
    try:
        return dict(_restarting(partial(load_dataset, path, token=token, **options), path))
    except _FAILURES as error:
        raise UserError(f"cannot load the data set {path}: {_first_line(error)} {advice}") from None


def fetch_record(repo_id: str) -> Path | None:
    """The local snapshot of a data set that hf-storal built, with only its record so far. None for any other."""
    try:
        return _hub_file(repo_id, PROVENANCE_FILE, token=hub_token()).parent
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
            _hub_file(repo_id, path, revision=snapshot.name, token=hub_token())
        except _FAILURES as error:
            raise UserError(f"cannot download {path} of {repo_id}: {_first_line(error)}") from None


def _missing(paths: Sequence[str], folder: Path, url: str, advice: str) -> list[str]:
    """Files that an earlier call finished are kept."""
    if missing := [path for path in paths if not (folder / path).is_file()]:
        if constants.HF_HUB_OFFLINE:
            raise NotOffered(f"cannot download {url}: HF_HUB_OFFLINE is set. {advice}")
        logger.info("Downloading %d files from %s", len(missing), url)
    return missing


def _hub_file(repo_id: str, path: str, **options: Any) -> Path:
    return Path(_restarting(partial(hf_hub_download, repo_id, path, repo_type="dataset", **options), repo_id))


def _restarting(download: Callable[[], Result], repo_id: str) -> Result:
    """The Hub's clients retry only some requests and faults. Their cache keeps the finished files meanwhile."""
    for _ in range(_RESTARTS):
        try:
            return download()
        except Exception as error:
            if not _is_passing(error):
                raise
        _get_patiently(f"{constants.ENDPOINT}/api/datasets/{repo_id}", hub_token())  # waits until the Hub answers
    return download()


def _get_patiently(url: str, token: str | None, retry_on: tuple[type[Exception], ...] = _DROPPED) -> httpx.Response:
    """The whole reply, not a stream, so that a transfer which is cut off is tried again too."""
    return http_backoff(
        "GET",
        url,
        headers=build_hf_headers(token=token or False, library_name="hf-storal"),  # a redirect elsewhere loses it
        retry_on_exceptions=retry_on,
        retry_on_status_codes=_BUSY_STATUSES,
        timeout=_TIMEOUT_SECONDS,
        follow_redirects=True,
    )


@contextlib.contextmanager
def _naming_url(url: str, advice: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        if status := _status(error):
            cause = f"HTTP Error {status} {httpx.codes.get_reason_phrase(status)}".strip()
            cause += ". Finished files are kept, so try again later" if status in _BUSY_STATUSES else ""
        else:
            cause = "the transfer was cut off" if _is_passing(error) else _first_line(error) or type(error).__name__
        failure = NotOffered if status == HTTPStatus.NOT_FOUND else UserError
        raise failure(f"cannot download {url}: {cause}. {advice}") from None


def _is_passing(error: BaseException) -> bool:
    return _status(error) in _BUSY_STATUSES or any(isinstance(cause, _DROPPED) for cause in _causes(error))


def _status(error: BaseException) -> int | None:
    """Of the reply that an error goes back to."""
    replies = (getattr(cause, "response", None) for cause in _causes(error))
    return next((reply.status_code for reply in replies if isinstance(reply, httpx.Response)), None)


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
