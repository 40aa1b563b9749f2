"""Digests that change whenever a model does."""

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from hf_storal.inference.adapters import ADAPTER_CONFIG
from hf_storal.inference.blend import Member
from hf_storal.inference.loading import DEFAULT, bundled_blends, find_blends
from hf_storal.inference.retrieval import TEXTS_FILE
from hf_storal.inference.tokenizer_loading import read_optional_json
from hf_storal.models.ranking import digest_texts
from hf_storal.store.digests import digest_file, digest_values
from hf_storal.store.inventory import fingerprint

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
    TEXTS_FILE,
    "*.onnx*",
    "onnx_export.json",
)


@lru_cache(maxsize=512)
def cached_digest(path: Path, _modified: int, _size: int) -> str:
    return digest_file(path)


def model_digest(name: str) -> str:
    """Of the folder's content, not its path, so that a run folder can be moved."""
    paths = sorted({path.resolve() for pattern in MODEL_PATTERNS for path in Path(name).glob(pattern)})
    digests = sorted(cached_digest(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
    base = read_optional_json(name, ADAPTER_CONFIG).get("base_model_name_or_path")
    return digest_values(
        [*digests, model_digest(base)] if base and Path(base).is_dir() and not Path(base).samefile(name) else digests
    )


def identity_of(member: Member) -> str:
    if not member.is_local:
        return member.model
    own = [path for pattern in SENTENCE_FILES for path in sorted(Path(member.model).glob(pattern))]
    return digest_texts(model_digest(member.model), *map(fingerprint, own))


def pipeline_identity(model: str | None, **settings: Any) -> str:
    """Of what `load_pipeline` opens with these arguments. A model on the Hub counts by its name."""
    blends = (bundled_blends(DEFAULT) if model is None else find_blends(model)) or {}
    members = [member for blend in blends.values() for member in blend.members]
    members = members or [Member(str(model), is_local=Path(str(model)).is_dir())]
    return digest_values([settings, *map(asdict, blends.values()), *map(identity_of, members)])
