"""Fetching files of a pinned upstream revision, once."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

import datasets.config
from huggingface_hub import constants

from hf_storal.errors import UserError

logger = logging.getLogger(__name__)

GITHUB_RAW = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 10
_CONNECTIONS = 8


def download_from_github(repo: str, commit: str, paths: Sequence[str], advice: str) -> Path:
    return _download(f"{GITHUB_RAW}/{repo}/{commit}", f"{repo}/{commit}", paths, advice)


def download_from_hub(repo: str, revision: str, paths: Sequence[str], advice: str) -> Path:
    # Not hf_hub_download: without a network it retries for a long time before the advice could be given.
    return _download(f"{constants.ENDPOINT}/datasets/{repo}/resolve/{revision}", f"{repo}/{revision}", paths, advice)


def _download(base_url: str, cache_name: str, paths: Sequence[str], advice: str) -> Path:
    """Return a folder that holds `paths`. Files that an earlier call finished are kept."""
    folder = Path(datasets.config.HF_DATASETS_CACHE) / "downloads" / "hf-storal" / cache_name
    missing = [path for path in paths if not (folder / path).is_file()]
    if not missing:
        return folder
    if constants.HF_HUB_OFFLINE:
        raise UserError(f"cannot download {base_url}: HF_HUB_OFFLINE is set. {advice}")

    def fetch(path: str) -> None:
        try:
            _save(f"{base_url}/{quote(path)}", folder / path)
        except (OSError, HTTPException) as error:
            raise UserError(f"cannot download {base_url}/{path}: {error}. {advice}") from None

    logger.info("Downloading %d files from %s", len(missing), base_url)
    fetch(missing[0])  # alone, so that a host out of reach costs one timeout
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(fetch, missing[1:]))  # the first failure cancels the files that have not started
    return folder


def _save(url: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        partial = Path(scratch) / "partial"
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, partial.open("wb") as file:
            shutil.copyfileobj(response, file)
            if response.length:  # the bytes still owed: reading in blocks raises nothing when a transfer stops early
                raise ConnectionError("the transfer was cut off")
        partial.replace(target)
