"""Digests that change whenever a model does, and the commits of the Hub models behind one."""

import contextlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from hf_storal.errors import UserError
from hf_storal.inference.loading.hub_files import (
    ADAPTER_CONFIG,
    EXPORT_FILE,
    INDEX_TEXTS_FILE,
    Unavailable,
    cached_listing,
    commit_of,
    is_folder,
    read_optional_json,
)
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.inference.pickers.picker import PICKERS
from hf_storal.models.ranking import digest_texts
from hf_storal.store.digests import digest_file, digest_values
from hf_storal.store.inventory import fingerprint

FIT_AGAIN = "run `hf-storal blend` again"
SENTENCE_FILES = ("modules.json", "config_sentence_transformers.json", "*Pooling/config.json")
MODEL_PATTERNS = (
    "*.safetensors",
    "pytorch_model*.bin",
    "*config.json",
    "tokenizer.*",
    "*.model",
    "vocab.*",
    "merges.txt",
    "adapter_model.bin",
    "chat_template.jinja",
    INDEX_TEXTS_FILE,
    "*.onnx*",
    EXPORT_FILE,
)


@lru_cache(maxsize=512)
def cached_digest(path: Path, _modified: int, _size: int) -> str:
    return digest_file(path)


def _files(folder: str, patterns: Iterable[str]) -> set[Path]:
    return {path.resolve() for pattern in patterns for path in Path(folder).glob(pattern)}


def _local_base(folder: str) -> list[str]:
    """An adapter's, if it is a folder."""
    base = read_optional_json(folder, ADAPTER_CONFIG).get("base_model_name_or_path")
    return [base] if base and Path(base).is_dir() and not Path(base).samefile(folder) else []


def model_digest(name: str) -> str:
    """Of the folder's content, not its path, so that a run folder can be moved. Stored stages hold this one."""
    paths = _files(name, MODEL_PATTERNS)
    digests = sorted(cached_digest(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
    return digest_values([*digests, *map(model_digest, _local_base(name))])


def content_digest(folder: str) -> str:
    """The same by a quicker hash, for checking each time that a model is opened."""
    own = sorted(map(fingerprint, _files(folder, MODEL_PATTERNS + SENTENCE_FILES)))
    return digest_values([*own, *map(content_digest, _local_base(folder))])


def file_stamps(name: str) -> tuple[Any, ...]:
    """They change when a folder's model is written again. Nothing is read."""
    if not is_folder(name):
        return ()
    stats = sorted((path, path.stat()) for path in _files(name, MODEL_PATTERNS))
    return *((path, stat.st_size, stat.st_mtime_ns) for path, stat in stats), *map(file_stamps, _local_base(name))


def identity_of(member: Member) -> str:
    """A Hub model's is its name, and `commits_behind` says the rest."""
    if member.is_registered:
        return PICKERS[member.model]().identity
    if member.is_server:
        from hf_storal.inference.server.chat import Chat

        return Chat(member).identity
    if not member.is_local:
        return member.model
    own = [path for pattern in SENTENCE_FILES for path in sorted(Path(member.model).glob(pattern))]
    return digest_texts(model_digest(member.model), *map(fingerprint, own))


def identity_of_blends(blends: list[BlendRecord], members: list[Member], settings: dict[str, Any]) -> str:
    commits = [commits_behind(member for member in members if not member.commit)]
    fields = [blend.as_fields() for blend in blends]
    return digest_values([settings, *fields, *map(identity_of, members), *filter(None, commits)])


def members_identity(members: Iterable[Member]) -> str:
    return digest_texts(*(f"{identity_of(member)}:{member.scoring}" for member in members))


def commits_behind(members: Iterable[Member], token: str | None = None) -> dict[str, str]:
    """Of those on the Hub, and of adapters' bases there. One that can't be looked up is left out."""
    commits: dict[str, str] = {}
    waiting = [(member.model, member.commit) for member in members if member.is_local or member.is_on_hub]
    for name, revision in waiting:
        with contextlib.suppress(Unavailable):  # loading the model reports this
            if commit := commit_of(name, revision, token):
                commits[name] = commit
            adapter = read_optional_json(name, ADAPTER_CONFIG, revision=commit, token=token)
            base = adapter.get("base_model_name_or_path"), adapter.get("revision")
            waiting += [base] if base[0] and base not in waiting else []
    return commits


def commit_contents(commits: dict[str, str]) -> dict[str, str]:
    """A digest of the model's own files in each commit that the cache lists. A change to its card leaves it alone."""
    patterns, contents = (*MODEL_PATTERNS, *SENTENCE_FILES, "*token*"), {}
    for name, commit in commits.items():
        if listing := cached_listing(name, commit):
            own = sorted((path, blob) for path, blob in listing.items() if any(map(Path(path).match, patterns)))
            contents[name] = digest_values(own)
    return contents


def digest_of(member: Member) -> str:
    """Of a folder, a server or a named picker. A Hub model has its commit."""
    return content_digest(member.model) if member.is_local else digest_texts(identity_of(member))


def refuse_changed(member: Member) -> None:
    """A blend's weights and threshold were fitted to its members as they were."""
    if member.is_local and not Path(member.model).is_dir():
        raise UserError(f"the blend's member {member.model} is gone; move it back, or {FIT_AGAIN}")
    if member.digest and member.is_on_hub:
        raise UserError(f"the blend's member {member.model} is a picker of your own; import the module that adds it")
    if member.digest and member.digest != digest_of(member):
        raise UserError(f"the blend's member {member.model} has changed since it was fitted; {FIT_AGAIN}")


def refuse_changed_members(blend: BlendRecord, folder: Path) -> None:
    local = [member for member in blend.members if member.is_local]
    for member in blend.members:
        refuse_changed(member)
    from hf_storal.store.stage_inputs import INPUTS_FILE, StageInputs  # which a bundled blend does without

    # A blend that was stored without digests has one of all its members in its stage's inputs.
    inputs = StageInputs.load(folder / INPUTS_FILE) if any(not member.digest for member in local) else None
    if inputs and inputs.model != members_identity(blend.members):
        names = " or ".join(dict.fromkeys(member.model for member in local))
        raise UserError(f"the blend's member {names} has changed since it was fitted; {FIT_AGAIN}")
