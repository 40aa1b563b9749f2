"""Reaching the Hub: who the user is, what a repository holds, and failures as one line that holds no token."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, HTTPError, RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import validate_repo_id

from hf_storal.data.builders.hub_token import checked_token
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_file
from hf_storal.text.words import one_line

LOG_IN = "run `hf auth login` or set HF_TOKEN"
STATUS_CAUSES = {
    401: f"the Hub rejected the token; {LOG_IN}",
    403: "the token lacks permission",
    412: "the repository changed meanwhile",
}

Content = Path | bytes


def connect(token: str | None = None) -> HfApi:
    return client_for(checked_token(token or get_token()))


@cache
def client_for(token: str | None) -> HfApi:
    """One for all of a recipe's stages, since it remembers `whoami`, which the Hub limits strictly."""
    return HfApi(token=token, library_name="hf-storal")


@contextmanager
def hub_errors(action: str, api: HfApi) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    # The client wraps a failed large-file upload in RuntimeError; a reply that isn't JSON is a ValueError.
    except (HTTPError, OSError, RuntimeError, ValueError) as error:
        cause = _cause(error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error)
        if isinstance(api.token, str):
            cause = cause.replace(api.token, "<token>")
        raise UserError(f"could not {action}: {cause}") from None


def _cause(error: BaseException) -> str:
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        detail = one_line(f"HTTP {status} {error.server_message or ''}")
        return f"{STATUS_CAUSES.get(status, 'the Hub answered with an error')} ({detail})"
    return one_line(f"the connection failed ({error})" if isinstance(error, HTTPError) else error)


def writer_name(api: HfApi) -> str:
    if not api.token:
        raise UserError(f"pushing needs a Hub token with write access; {LOG_IN}")
    with hub_errors("check the Hub credentials", api):
        account = api.whoami(cache=True)
    if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise UserError(f"the Hub token of {account['name']} is read-only; make one with write access, then {LOG_IN}")
    return str(account["name"])


def full_repo_id(api: HfApi, repo_id: str) -> str:
    """`NAME` or `NAMESPACE/NAME` as the latter, provided that the user belongs to the namespace."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise UserError(f"{repo_id!r} can't name a Hub repository: {one_line(error)}") from None
    user = writer_name(api)
    namespace, _, name = repo_id.rpartition("/")
    own = [user, *(organization["name"] for organization in api.whoami(cache=True).get("orgs", []))]
    if namespace and namespace.lower() not in map(str.lower, own):
        raise UserError(f"{repo_id}: the token's account can push only under {', '.join(own)}")
    return f"{namespace or user}/{name}"


@dataclass(frozen=True)
class Remote:
    """A repository at one commit."""

    api: HfApi
    repo_id: str
    repo_type: str
    commit: str | None
    is_private: bool
    files: dict[str, RepoFile]

    @classmethod
    def find(cls, api: HfApi, repo_id: str, repo_type: str, commit: str | None = None) -> "Remote | None":
        """By default at its last commit."""
        try:
            info = api.repo_info(repo_id, repo_type=repo_type, revision=commit)
        except RepositoryNotFoundError:
            return None
        tree = api.list_repo_tree(repo_id, repo_type=repo_type, revision=info.sha, recursive=True)
        files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
        return cls(api, repo_id, repo_type, info.sha, bool(info.private), files)

    def blob_id(self, path: str) -> str | None:
        """Git's id for a file's content."""
        return self.files[path].blob_id if path in self.files else None

    def holds(self, path: str, content: Content) -> bool:
        file = self.files.get(path)
        if not file or (isinstance(content, Path) and not content.is_file()):
            return False
        if file.size != (content.stat().st_size if isinstance(content, Path) else len(content)):
            return False
        if file.lfs and isinstance(content, Path):
            return digest_file(content) == file.lfs.sha256
        data = content.read_bytes() if isinstance(content, Path) else content
        if file.lfs:
            return hashlib.sha256(data).hexdigest() == file.lfs.sha256
        algorithm = "sha256" if len(file.blob_id) == 64 else "sha1"
        return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == file.blob_id

    def download(self, path: str) -> Path:
        return Path(self.api.hf_hub_download(self.repo_id, path, repo_type=self.repo_type, revision=self.commit))

    def read_text(self, path: str) -> str:
        return self.download(path).read_text(encoding="utf-8-sig") if path in self.files else ""
