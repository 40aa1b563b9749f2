"""Fetching files of a pinned upstream revision, once."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import datasets.config
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers, http_backoff, httpx

from hf_storal.data.builders.hub_token import hub_token
from hf_storal.errors import UserError
from hf_storal.store.replacing import naming_failures, replacing

logger = logging.getLogger(__name__)

GITHUB_RAW = "https://raw.githubusercontent.com"
BUSY_STATUSES = (408, 429, *range(500, 600))
DROPPED = (httpx.ReadError, httpx.WriteError, httpx.ReadTimeout, httpx.RemoteProtocolError)
_UNREACHABLE = (httpx.ConnectError, httpx.ConnectTimeout)
_TIMEOUT_SECONDS = 10
_CONNECTIONS = 8


class NotOffered(UserError):
    """Trying again would not help: the host has no such file, or the user asked to stay offline."""


def downloads_folder() -> Path:
    return Path(datasets.config.HF_DATASETS_CACHE) / "downloads" / "hf-storal"


def download_from_github(repo: str, commit: str, paths: Sequence[str], advice: str) -> Path:
    return _download(f"{GITHUB_RAW}/{repo}/{commit}", f"{repo}/{commit}", paths, advice, from_hub=False)


def download_from_hub(repo: str, revision: str, paths: Sequence[str], advice: str) -> Path:
    # Not hf_hub_download: without a network it retries for a long time before the advice could be given.
    base_url = f"{constants.ENDPOINT}/datasets/{repo}/resolve/{revision}"
    return _download(base_url, f"{repo}/{revision}", paths, advice, from_hub=True)


def get_patiently(url: str, token: str | None, retry_on: tuple[type[Exception], ...] = DROPPED) -> httpx.Response:
    """The whole reply, not a stream, so that a transfer which is cut off is tried again too."""
    return http_backoff(
        "GET",
        url,
        headers=build_hf_headers(token=token or False, library_name="hf-storal"),  # a redirect elsewhere loses it
        retry_on_exceptions=retry_on,
        retry_on_status_codes=BUSY_STATUSES,
        timeout=_TIMEOUT_SECONDS,
        follow_redirects=True,
    )


def _download(base_url: str, cache_name: str, paths: Sequence[str], advice: str, from_hub: bool) -> Path:
    """Return a folder that holds `paths`. Files that an earlier call finished are kept."""
    folder = downloads_folder() / cache_name
    missing = [path for path in paths if not (folder / path).is_file()]
    if not missing:
        return folder
    if constants.HF_HUB_OFFLINE:
        raise NotOffered(f"cannot download {base_url}: HF_HUB_OFFLINE is set. {advice}")
    token = hub_token() if from_hub else None

    def fetch(path: str, retry_on: tuple[type[Exception], ...] = DROPPED + _UNREACHABLE) -> None:
        url = f"{base_url}/{quote(path)}"
        try:
            response = get_patiently(url, token, retry_on)
            if token and response.status_code == HTTPStatus.UNAUTHORIZED:  # a public file needs no valid token
                response = get_patiently(url, None, retry_on)
            response.raise_for_status()
        # RuntimeError: another thread's failure to connect closes the client that they share.
        except (httpx.HTTPError, OSError, RuntimeError) as error:
            is_absent = isinstance(error, httpx.HTTPStatusError) and error.response.status_code == HTTPStatus.NOT_FOUND
            failure = NotOffered if is_absent else UserError
            raise failure(f"cannot download {base_url}/{path}: {_cause(error)}. {advice}") from None
        _save(response.content, folder / path)

    logger.info("Downloading %d files from %s", len(missing), base_url)
    fetch(missing[0], DROPPED)  # alone, so that a host out of reach costs one timeout
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(fetch, missing[1:]))  # the first failure cancels the files that have not started
    return folder


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        again = ". Finished files are kept, so try again later" if response.status_code in BUSY_STATUSES else ""
        return f"HTTP Error {response.status_code} {response.reason_phrase}".strip() + again
    return "the transfer was cut off" if isinstance(error, DROPPED) else str(error) or type(error).__name__


def _save(content: bytes, target: Path) -> None:
    with naming_failures(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as partial:
        partial.write_bytes(content)
