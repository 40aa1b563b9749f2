"""A stage's files as they are pushed: without the user's values, file names and paths. The folder stays as it is."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from transformers.convert_slow_tokenizer import import_protobuf

from hf_storal.errors import UserError
from hf_storal.hub.cards import RESULTS_FILE, read_card, render_card, render_results
from hf_storal.hub.checkpoint_files import CONFIG_FILES
from hf_storal.hub.merging import merge
from hf_storal.hub.public_record import public_label, public_record, recorded_names
from hf_storal.hub.remote import Content
from hf_storal.inference.loading.hub_files import GENERATION_FILE, read_optional_json
from hf_storal.store.records import ALL_RESULTS_FILE, STAGE_FILE, StageRecord, record_text
from hf_storal.text.words import one_line

# Such as `_name_or_path` and `special_tokens_map_file`, which come with a base model and which loading sets anew.
PATH_KEY = re.compile(r".*_(file|path|dir)")
SHORTEST_NAME = 3  # in bytes; a shorter one, such as the grade "A", is in any text


def public_files(files: Mapping[str, Path], record: StageRecord) -> dict[str, Content]:
    """All but the card, which `public_card` gives."""
    contents: dict[str, Content] = dict(files)
    for name, path in files.items():
        if name in (*CONFIG_FILES, GENERATION_FILE):
            contents[name] = _public_config(path, record)
        elif name.endswith(".model"):
            contents[name] = _public_pieces(path)
    public = public_record(record)
    # A record with nothing private keeps its bytes, by which a later stage knows the pushed model.
    remade = {RESULTS_FILE} if public == record else {RESULTS_FILE, STAGE_FILE, ALL_RESULTS_FILE}
    contents |= {name: content for name, content in files_of_record(public).items() if name in remade & files.keys()}
    return {name: content for name, content in contents.items() if content}


def files_of_record(record: StageRecord) -> dict[str, bytes]:
    """The result file is empty for data that is no benchmark."""
    return {
        STAGE_FILE: record_text(asdict(record)).encode(),
        ALL_RESULTS_FILE: record.results_text().encode(),
        RESULTS_FILE: render_results(record).encode(),
    }


def public_card(path: Path, record: StageRecord) -> str:
    """The card with the user's edits. One that a release wrote from the whole record loses what is private."""
    card, whole, public = read_card(path), render_card(record, None), render_card(public_record(record), None)
    lines, whole_lines, public_lines = (set(text.splitlines()) for text in (card, whole, public))
    if whole == public or (lines & (public_lines - whole_lines) and not lines & (whole_lines - public_lines)):
        return card  # any name in it is one that the user wrote there
    merged = merge(whole, public, card).text
    names = {one_line(name) for name in recorded_names(record)}
    private = sorted(name for name in names if len(name.encode()) >= SHORTEST_NAME and not _mentions(public, name))
    for name in (name for name in private if _mentions(merged, name)):
        line = next(line for line in merged.splitlines() if _mentions(line, name))
        raise UserError(
            f"{path}: an edited line names {name!r}, and your values and file names are not pushed; "
            f"take the name out of this line: {one_line(line)[:80]}"
        )
    return merged


def _mentions(markdown: str, name: str) -> bool:
    word = re.escape(name.replace("\\", ""))
    return bool(re.search(rf"(?<![A-Za-z0-9]){word}(?![A-Za-z0-9])", markdown.replace("\\", "")))


def _as_json(value: Any) -> bytes:
    return (json.dumps(value, ensure_ascii=False, indent=2) + "\n").encode()


def _public_config(path: Path, record: StageRecord) -> Content:
    config = read_optional_json(str(path.parent), path.name)
    public = _without_paths(config)
    if labels := config.get("id2label"):
        public["id2label"] = {index: public_label(str(label), record) for index, label in labels.items()}
    if indices := config.get("label2id"):
        public["label2id"] = {public_label(label, record): index for label, index in indices.items()}
    return path if public == config else _as_json(public)


def _without_paths(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_paths(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not (value and isinstance(value, str) and PATH_KEY.fullmatch(key))
    }


def _public_pieces(path: Path) -> Content:
    """sentencepiece stores the paths of the text that it learnt from, and of its own files."""
    try:
        model = import_protobuf().ModelProto.FromString(path.read_bytes())
    except DecodeError:  # another tokenizer's file of the same name
        return path
    for field in ("input", "model_prefix"):
        model.trainer_spec.ClearField(field)
    if model.normalizer_spec.normalization_rule_tsv:
        model.normalizer_spec.ClearField("normalization_rule_tsv")
    return bytes(model.SerializeToString())
