"""One repository on the Hub, replaced in one commit or not at all."""

import logging
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import RepositoryNotFoundError

from hf_storal.errors import UserError
from hf_storal.hub.access import hub_errors
from hf_storal.store.records import CARD_FILE

logger = logging.getLogger(__name__)

MAX_NAME_LENGTH = 96
STARTER_FILES = {CARD_FILE, ".gitattributes", "LICENSE"}  # what a repository made on the website may start with


@dataclass(frozen=True)
class Layout:
    """What hf-storal keeps in one type of repository."""

    repo_type: str
    record_file: str  # marks a repository as one that hf-storal filled
    manages: Callable[[str], bool]  # whether a later push may replace or remove this path
    # Which of a repository's paths are code that a push brought, given a way to download one.
    code_among: Callable[[set[str], Callable[[str], str]], set[str]] = lambda paths, download: set()


@dataclass(frozen=True)
class Repository:
    api: HfApi
    repo_id: str
    layout: Layout
    private: bool | None

    def check(self) -> set[str]:
        """Refuse a repository that must not take the push; otherwise give its paths."""
        with hub_errors(f"look up {self.repo_id}", self.api):
            try:
                info = self.api.repo_info(self.repo_id, repo_type=self.layout.repo_type)
                names = self.api.list_repo_files(self.repo_id, repo_type=self.layout.repo_type)
            except RepositoryNotFoundError:
                return set()
        if self.private and not info.private:
            raise UserError(
                f"{self.repo_id} already exists and is public, but this push is private; "
                "make the repository private in its settings, or choose another name"
            )
        if self.layout.record_file not in names and (foreign := set(names) - STARTER_FILES):
            raise UserError(
                f"{self.repo_id} holds files that hf-storal did not push ({min(foreign)}); choose another name"
            )
        return set(names)

    def stale(self, paths: set[str], contents: Mapping[str, Path | bytes]) -> list[str]:
        """What an earlier push left, and this one lacks."""
        others = paths - contents.keys()
        has_code = any(path.endswith(".py") for path in others)
        code = self.layout.code_among(paths, partial(self.api.hf_hub_download, self.repo_id)) if has_code else set()
        return sorted(path for path in others if path in code or self.layout.manages(path))

    def replace(self, contents: Mapping[str, Path | bytes], message: str) -> None:
        repo_type = self.layout.repo_type
        logger.info("Pushing %d files to %s", len(contents), self.repo_id)
        with hub_errors(f"push to {self.repo_id}", self.api):
            # This leaves an existing repository's visibility as it is, so the check comes after it.
            self.api.create_repo(self.repo_id, repo_type=repo_type, private=self.private, exist_ok=True)
            stale = self.stale(self.check(), contents)
            operations: list[CommitOperationAdd | CommitOperationDelete] = [
                *(CommitOperationAdd(path, content) for path, content in contents.items()),
                *(CommitOperationDelete(path) for path in stale),
            ]
            self.api.create_commit(self.repo_id, operations, repo_type=repo_type, commit_message=message)


def repo_name(text: str) -> str:
    """A name that the Hub accepts. `+` is spelled out, because stages such as TD and TD+ differ by it alone."""
    name = "-".join(re.findall(r"\w+(?:\.\d\w*)*", text.replace("+", "-plus-"), re.ASCII))  # keeps v1.5, not .git
    # Dropping letters, such as Chinese ones, could give two stages one repository.
    if not name or len(name) > MAX_NAME_LENGTH or any(c.isalnum() and not c.isascii() for c in text):
        return f"{name[: MAX_NAME_LENGTH - 9].rstrip('-.') or 'hf-storal'}-{sha256(text.encode()).hexdigest()[:8]}"
    return name


@contextmanager
def retry_advice(folder: Path, flags: list[str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        path = f"./{folder}" if str(folder).startswith("-") else str(folder)
        command = shlex.join(["hf-storal", "push", path, *flags])
        raise UserError(f"{str(error).rstrip('.')}. Nothing is lost; to try again: {command}") from None
