"""A model's files, in a folder or at one commit on the Hub. A file is absent only if the Hub has said so."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import (
    get_cached_repo_tree,
    hf_hub_download,
    list_repo_files,
    resolve_revision,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.errors import (
    CachedRepoTreeNotFoundError,
    GatedRepoError,
    HTTPError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
    RevisionResolutionError,
)
from huggingface_hub.utils import validate_repo_id

from hf_storal.models.errors import ModelError

UNAVAILABLE = "not a model folder, nor a model that can be downloaded"
# ValueError is for a name that is no Hub id, or a reply that is no JSON.
FAILURES = (OSError, HTTPError, ValueError, RevisionResolutionError, CachedRepoTreeNotFoundError)
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
ADAPTER_CONFIG = "adapter_config.json"
FIRST_FILES = ["config.json", ADAPTER_CONFIG, "blend.json"]  # every model has one, which is read first
GENERATION_FILE = "generation_config.json"
EXPORT_FILE = "onnx_export.json"
INDEX_TEXTS_FILE = "retrieval_index.json"
TOKENIZER_FILES = (
    "tokenizer_config.json",
    "tokenizer.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
)
VOCABULARY_PATTERNS = ("*vocab*", "merges.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "tekken.json")


class Unavailable(ModelError):
    """The Hub did not give a model or one of its files, and the cache does not hold it."""


def is_folder(name: str) -> bool:
    with contextlib.suppress(OSError):  # too long for a name
        return Path(name).is_dir()
    return False


def is_exported(name: str) -> bool:
    return is_folder(name) and Path(name, EXPORT_FILE).is_file()


@contextlib.contextmanager
def fetching(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except FAILURES as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        is_refusal = isinstance(error, RepositoryNotFoundError | RevisionNotFoundError | GatedRepoError)
        if is_refusal or not what:
            raise Unavailable(f"{UNAVAILABLE} ({cause})", file=name) from error
        raise Unavailable(
            f"{what} could not be fetched, and the model may answer otherwise without it; "
            f"try again when the Hub can be reached ({cause})",
            file=name,
        ) from error


def commit_of(name: str, revision: str | None = None, token: str | None = None) -> str | None:
    """None for a folder. A commit needs no network, and a branch that can't be looked up is the cached one."""
    if is_folder(name):
        return None
    with fetching(name, ""):
        validate_repo_id(name)
        try:
            return resolve_revision(name, revision=revision, token=token).resolved
        except FAILURES:
            with contextlib.suppress(*FAILURES):
                return resolve_revision(name, revision=revision, local_files_only=True).resolved
            raise


def is_cached(name: str, filename: str, revision: str | None = None) -> bool:
    with contextlib.suppress(ValueError):
        return isinstance(try_to_load_from_cache(name, filename, revision=revision), str)
    return False


def cached_listing(name: str, commit: str | None) -> dict[str, str]:
    """Each file's id, by its path. Empty if the cache has no list of that commit."""
    with contextlib.suppress(*FAILURES):
        return {file.path: file.blob_id for file in get_cached_repo_tree(name, revision=commit)}
    return {}


def _listing(name: str, commit: str | None, token: str | None) -> list[str]:
    """Asked for once, and then cached, so that what a model lacks is known without the network too."""
    if not cached_listing(name, commit):
        with contextlib.suppress(*FAILURES):
            snapshot_download(name, revision=commit, token=token, allow_patterns=FIRST_FILES)
    # The second is for a cache that is read-only, or else says what is wrong.
    return list(cached_listing(name, commit) or list_repo_files(name, revision=commit, token=token))


def optional_file(name: str, filename: str, revision: str | None = None, token: str | None = None) -> Path | None:
    if is_folder(name):
        return Path(name, filename) if Path(name, filename).is_file() else None
    commit = commit_of(name, revision, token)
    with fetching(name, filename):
        cached = try_to_load_from_cache(name, filename, revision=commit)
        if cached is not None:  # its path, or a note that the Hub had none
            return Path(cached) if isinstance(cached, str) else None
        if filename not in _listing(name, commit, token):
            return None
        return Path(hf_hub_download(name, filename, revision=commit, token=token))


def read_optional_json(name: str, filename: str, any_shape: bool = False, **hub: Any) -> Any:
    path = optional_file(name, filename, **hub)
    try:
        content = json.loads(path.read_bytes()) if path else {}
    except (ValueError, RecursionError) as error:
        raise ModelError(f"broken JSON ({error})", file=str(path)) from None
    if not (any_shape or isinstance(content, dict)):
        raise ModelError("not a JSON object", file=str(path))
    return content


# transformers passes over a file that it fails to fetch. So these two fetch what it reads, and give it their folder.


def tokenizer_folder(name: str, revision: str | None = None, token: str | None = None) -> str:
    if is_folder(name):
        return name
    commit = commit_of(name, revision, token)
    if not optional_file(name, "tokenizer.json", commit, token):
        with contextlib.suppress(*FAILURES):  # a missing vocabulary never goes unnoticed
            _listing(name, commit, token)
    at_top = (file for file in cached_listing(name, commit) if "/" not in file)
    vocabularies = [file for file in at_top if any(map(Path(file).match, VOCABULARY_PATTERNS))]
    return _fetched(name, [*TOKENIZER_FILES, *vocabularies], commit, token)


def weights_folder(
    name: str, revision: str | None = None, token: str | None = None, names: Sequence[str] = WEIGHTS
) -> str:
    if is_folder(name):
        return name
    commit = commit_of(name, revision, token)
    weights = next((file for file in names if optional_file(name, file, commit, token)), None)
    if weights is None:
        raise ModelError("no weights there, so it is not a model", file=name)
    index = read_optional_json(name, weights, revision=commit, token=token) if weights.endswith(".json") else {}
    # It holds a writer's end tokens. A cache that was filled for an encoder may not say whether there is one.
    generation = [GENERATION_FILE] if GENERATION_FILE in cached_listing(name, commit) else []
    return _fetched(name, [weights, *set(index.get("weight_map", {}).values()), *generation], commit, token)


def _fetched(name: str, filenames: list[str], commit: str | None, token: str | None) -> str:
    found = [path for file in (*filenames, "config.json") if (path := optional_file(name, file, commit, token))]
    if not found:
        raise ModelError(f"{UNAVAILABLE} (it has no config.json)", file=name)
    return str(found[0].parent)
