"""One repository on the Hub, replaced in one commit or not at all, and only by the folder that filled it."""

import logging
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.repocard import REGEX_YAML_BLOCK

from hf_storal.errors import UserError
from hf_storal.hub.merging import merge
from hf_storal.hub.remote import Content, Remote, hub_errors
from hf_storal.parsing import parse_yaml
from hf_storal.store.records import CARD_FILE, reading_record, write_record

logger = logging.getLogger(__name__)

RECEIPTS_FILE = ".hf-storal-pushes.json"
MAX_NAME_LENGTH = 96
STARTER_FILES = {CARD_FILE, ".gitattributes", "LICENSE"}  # what a repository made on the website may start with
EMPTY_CARD = "---\n---\n"
OVERWRITE = "give `hf-storal push` --overwrite"


@dataclass(frozen=True)
class Receipt:
    """A folder's note of what it last pushed to a repository. It moves with the folder, and is never pushed."""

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


@dataclass(frozen=True)
class Layout:
    """What hf-storal keeps in one type of repository."""

    repo_type: str
    record_file: str  # marks a repository as one that hf-storal filled
    # The receipt of a repository that holds a folder's present work, and None for any other.
    # The flag says that their records must be equal too.
    recognise: Callable[[Path, Remote, bool], Receipt | None]
    pushed_paths: Callable[[Remote], set[str]]  # those that any folder's push would have brought


@dataclass(frozen=True)
class Repository:
    """`private` is None if the user did not say. `overwrite` replaces another folder's push, or edits on the Hub."""

    api: HfApi
    repo_id: str
    layout: Layout
    folder: Path
    private: bool | None
    overwrite: bool = False

    def check(self, contents: Mapping[str, Content] | None = None) -> None:
        """Refuse a repository that must not take the push. Before training there are no contents."""
        with hub_errors(f"look up {self.repo_id}", self.api):
            if remote := self._find():
                self._checked_receipt(remote, contents or {})

    def replace(self, contents: Mapping[str, Content], card: str, message: str) -> None:
        repo_type = self.layout.repo_type
        logger.info("Pushing %d files to %s", len(contents) + 1, self.repo_id)
        with hub_errors(f"push to {self.repo_id}", self.api):
            # This leaves an existing repository's visibility as it is, so the check comes after it.
            self.api.create_repo(self.repo_id, repo_type=repo_type, private=self.private is not False, exist_ok=True)
            remote = self._existing()
            receipt = self._checked_receipt(remote, contents)
            earlier = receipt.files.keys() & remote.files.keys() if receipt else self.layout.pushed_paths(remote)
            files = {**contents, CARD_FILE: self._card_with_edits(remote, receipt, card).encode()}
            operations: list[CommitOperationAdd | CommitOperationDelete] = [
                *(CommitOperationAdd(path, content) for path, content in files.items()),
                *(CommitOperationDelete(path) for path in sorted(earlier - files.keys())),
            ]
            commit = self.api.create_commit(
                self.repo_id, operations, repo_type=repo_type, commit_message=message, parent_commit=remote.commit
            )
            pushed = self._existing(commit.oid)
        may_be_public = remote.is_private or self.private is False or bool(receipt and receipt.may_be_public)
        blob_ids = {path: pushed.blob_id(path) for path in contents}
        write_receipt(self.folder, self.repo_id, Receipt(blob_ids, card, may_be_public))
        if self.private is False and remote.is_private:
            logger.warning("%s was private and stays so; its settings on the Hub can make it public", self.repo_id)

    def _find(self, commit: str | None = None) -> Remote | None:
        return Remote.find(self.api, self.repo_id, self.layout.repo_type, commit)

    def _existing(self, commit: str | None = None) -> Remote:
        if remote := self._find(commit):
            return remote
        raise UserError(f"{self.repo_id} was deleted during the push, or the token can't read it")

    def _checked_receipt(self, remote: Remote, contents: Mapping[str, Content]) -> Receipt | None:
        """None for a repository that is empty, or is another folder's and is to be overwritten."""
        stored = read_receipt(self.folder, self.repo_id)
        # Its record may have been deleted on the Hub.
        is_filled = self.layout.record_file in remote.files or bool(
            stored and stored.files.keys() & remote.files.keys()
        )
        if not is_filled and (foreign := remote.files.keys() - STARTER_FILES):
            raise UserError(
                f"{self.repo_id} holds files that hf-storal did not push ({min(foreign)}); choose another name"
            )
        receipt = self._receipt(remote, stored) if is_filled else None
        if is_filled and not receipt and not self.overwrite:
            raise UserError(
                f"{self.repo_id} holds a {self.layout.repo_type} that {self.folder} did not push, or its "
                f"{self.layout.record_file} was changed there; choose another name, or to replace it, {OVERWRITE}"
            )
        if not remote.is_private and not self._may_be_public(remote, receipt):
            raise UserError(
                f"{self.repo_id} already exists and is public, but this push is private; make the repository private "
                "in its settings, choose another name, or ask for a public one: --public for `hf-storal push` and "
                "`data build`, --hub_private_repo false for a stage or a run"
            )
        if receipt and not self.overwrite and (edited := self._edited(remote, receipt, contents)):
            raise UserError(
                f"{edited[0]} was changed in {self.repo_id} on the Hub, and a push would undo that; "
                f"choose another name, or keep a copy of it and {OVERWRITE}"
            )
        return receipt

    def _receipt(self, remote: Remote, stored: Receipt | None) -> Receipt | None:
        record_file = self.layout.record_file
        if stored and (record_file not in remote.files or stored.files.get(record_file) == remote.blob_id(record_file)):
            return stored
        # An earlier release pushed it, or a copy of this folder did, or a push was cut off after its commit.
        if found := self.layout.recognise(self.folder, remote, bool(stored)):
            found = replace(found, may_be_public=remote.is_private or bool(stored and stored.may_be_public))
            write_receipt(self.folder, self.repo_id, found)  # now, since training again would leave no proof
        return found

    def _may_be_public(self, remote: Remote, receipt: Receipt | None) -> bool:
        """A repository that is public by an old default takes what it already shows, and nothing trained since."""
        if self.private is not None:
            return not self.private
        return bool(receipt and (receipt.may_be_public or self.layout.recognise(self.folder, remote, False)))

    def _edited(self, remote: Remote, receipt: Receipt, contents: Mapping[str, Content]) -> list[str]:
        """The files whose content on the Hub is neither what was pushed nor what is here."""
        return [
            path
            for path in sorted({*receipt.files, *contents} & remote.files.keys())
            if remote.blob_id(path) != receipt.files.get(path)
            and not remote.holds(path, contents.get(path, self.folder / path))
        ]

    def _card_with_edits(self, remote: Remote, receipt: Receipt | None, card: str) -> str:
        if not receipt and self.layout.record_file in remote.files:
            return card  # the one there describes what is overwritten
        base, theirs = receipt.card if receipt else EMPTY_CARD, remote.read_text(CARD_FILE)
        if theirs in ("", base, card):
            return card
        merged = merge(base, card, theirs if receipt or REGEX_YAML_BLOCK.match(theirs) else EMPTY_CARD + theirs)
        if not merged.conflicts and _has_sound_header(merged.text):
            logger.info("Keeping the edits made to the card of %s on the Hub", self.repo_id)
            return merged.text
        if self.overwrite:
            return card
        place = f"the line {merged.conflicts[0][:40]!r}" if merged.conflicts else "a key of its header"
        raise UserError(
            f"the card of {self.repo_id} was edited on the Hub, in {place}, which this push changes too; "
            f"undo that there, or copy what should stay into {self.folder / CARD_FILE}, and {OVERWRITE}"
        )


def _has_sound_header(card: str) -> bool:
    """Both sides may have added one key."""
    try:
        parse_yaml(header[2] if (header := REGEX_YAML_BLOCK.match(card)) else "", CARD_FILE)
    except UserError:
        return False
    return True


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
