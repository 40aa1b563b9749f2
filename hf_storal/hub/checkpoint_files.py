"""Which files of a stage folder go to the Hub. Predictions, optimizer state and anything unknown stay at home."""

import logging
import re
import tempfile
from pathlib import Path

from transformers.dynamic_module_utils import get_relative_import_files

from hf_storal.errors import UserError
from hf_storal.hub.cards import RESULTS_FILE
from hf_storal.hub.remote import Remote
from hf_storal.inference.loading.hub_files import GENERATION_FILE, read_optional_json
from hf_storal.inference.pickers.blend_record import BLEND_FILE, BlendRecord
from hf_storal.inference.retrieval import INDEX_FILES, TEXTS_FILE
from hf_storal.models import ModelError
from hf_storal.store.inventory import INVENTORY_FILE, read_inventory, refuse_damaged
from hf_storal.store.records import ALL_RESULTS_FILE, CARD_FILE, STAGE_FILE, StageRecord, reading_record

logger = logging.getLogger(__name__)

WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
CONFIG_FILES = ("config.json", "processor_config.json", "preprocessor_config.json", "tokenizer_config.json")
NAMED_FILES = (
    *CONFIG_FILES,
    GENERATION_FILE,
    "model.safetensors.index.json",
    "tokenizer.json",
    "chat_template.jinja",
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "spm.model",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    ALL_RESULTS_FILE,
    BLEND_FILE,
    CARD_FILE,
    RESULTS_FILE,
    STAGE_FILE,
)


def checkpoint_files(folder: Path, push_index: bool = False) -> dict[str, Path]:
    record = StageRecord.load(folder)  # refuses an unfinished stage
    refuse_damaged(folder)
    written = read_inventory(folder / INVENTORY_FILE)
    weights = [path for path in folder.iterdir() if WEIGHTS.fullmatch(path.name)]
    named = {name: folder / name for name in NAMED_FILES if (folder / name).is_file() and name in (written or [name])}
    if CARD_FILE not in named:
        raise UserError(f"{folder}: {CARD_FILE} is missing, so there is no whole checkpoint to push")
    if BLEND_FILE in named:
        members = BlendRecord.load(named[BLEND_FILE]).members
        if any(member.is_server for member in members):
            raise UserError(
                f"{folder}: a member is a server, whose address is not published; distill it, and push that"
            )
        for member in (member for member in members if member.is_local):
            raise UserError(f"{folder}: its member {member.describe()} is a folder; push that, and blend its Hub id")
        return named
    if not weights or "config.json" not in named:
        missing = "config.json" if weights else "model.safetensors"
        raise UserError(f"{folder}: {missing} is missing, so there is no whole checkpoint to push")
    index = index_files(folder, push_index) if record.settings.get("retrieve") else []
    return named | {path.name: path for path in sorted([*weights, *index, *model_code(folder)])}


def index_files(folder: Path, push_index: bool) -> list[Path]:
    if not push_index:
        logger.warning(
            "%s: its retrieval index holds training text, and stays here without --push_index; "
            "the pushed model will warn that its results differ",
            folder,
        )
        return []
    for name in (name for name in INDEX_FILES if not (folder / name).is_file()):
        raise UserError(f"{folder}: {name} is missing, so there is no index to push")
    with reading_record(folder / TEXTS_FILE) as fields:
        if Path(fields["retriever"]).is_absolute():
            raise UserError(f"{folder}: its retriever is a folder; push that, and train with its Hub id")
    return [folder / name for name in INDEX_FILES]


def model_code(folder: Path) -> set[Path]:
    """The modules that the configs name, and those that they import; not a script that the user left here."""
    classes = []
    for filename in CONFIG_FILES:
        config = read_optional_json(str(folder), filename)
        classes += [pipeline["impl"] for pipeline in config.get("custom_pipelines", {}).values()]
        for entry in config.get("auto_map", {}).values():
            classes += entry if isinstance(entry, list) else [entry]  # a tokenizer's entry is [slow, fast]
    modules = {folder / f"{name.partition('.')[0]}.py" for name in classes if name and "--" not in name}
    return modules | {Path(imported) for module in modules for imported in get_relative_import_files(module)}


def is_checkpoint_file(path: str) -> bool:
    return path in (*NAMED_FILES, *INDEX_FILES) or bool(WEIGHTS.fullmatch(path))


def code_names(folder: Path) -> set[str]:
    if not folder.is_dir():  # its name would be taken for a Hub id
        return set()
    try:
        return {module.name for module in model_code(folder)}
    except (ModelError, OSError):  # what can't be shown to be ours stays
        return set()


def pushed_paths(remote: Remote) -> set[str]:
    """A repository's checkpoint, with the modules that its configs name or import. Any other file is the user's."""
    with tempfile.TemporaryDirectory() as scratch:
        for path in remote.files:
            if path in CONFIG_FILES or (path.endswith(".py") and "/" not in path):
                Path(scratch, path).write_bytes(remote.download(path).read_bytes())
        code = code_names(Path(scratch))
    return {path for path in remote.files if path in code or is_checkpoint_file(path)}
