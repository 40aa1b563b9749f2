"""What can be told of folders that were stored without today's records."""

import contextlib
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.store.inventory import UNKNOWN, Files, fingerprints
from hf_storal.store.records import CARD_FILE, STAGE_FILE, StageRecord, reading_record

STAGE_PATTERNS = (
    STAGE_FILE,
    ".eval_results/hf-storal.yaml",
    "trained_on.npy",
    "trainer_state.json",
    "all_results.json",
    "config.json",
    "generation_config.json",
    "processor_config.json",
    "preprocessor_config.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "spiece.model",
    "added_tokens.json",
    "model.safetensors",
    "model-[0-9]*-of-[0-9]*.safetensors",
)
EVENTS_PATTERN = "runs/???[0-9][0-9]_*/events.out.tfevents.*"
REPORT_SIGNATURE = b"Written by hf-storal report, which replaces this file each time."
REPORT_RECORD = ".hf-storal-report.json"
NEVER_TRAINED = "this model was never trained with scoring"  # how a stored warning begins


def stage_files(folder: Path) -> Files:
    """What `stage.json` shows that a stage with no inventory wrote, but for its code."""
    patterns = [EVENTS_PATTERN]
    if (folder / STAGE_FILE).exists():
        patterns += STAGE_PATTERNS
        with contextlib.suppress(UserError):  # what can't be shown to be ours stays
            splits = StageRecord.load(folder).rows
            patterns += [f"{split}_predictions.jsonl" for split in splits]
            patterns += ["test_answers.csv"] if "test" in splits else []
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    card = {CARD_FILE: UNKNOWN} if (folder / STAGE_FILE).exists() else {}
    return fingerprints(folder, (path.relative_to(folder).as_posix() for path in paths)) | card


def report_files(folder: Path) -> Files:
    pages = filter(Path.is_file, (folder / "report.md", folder / "report.html"))
    files = {page.name: UNKNOWN for page in pages if REPORT_SIGNATURE in page.read_bytes()}
    if (folder / REPORT_RECORD).is_file():
        with reading_record(folder / REPORT_RECORD) as fields:
            tables = [path.name for path in folder.glob("report-*.*") if path.name in fields["tables"]]
            files |= {name: fields["tables"][name] for name in tables} | fingerprints(folder, [REPORT_RECORD])
    return files


def was_never_trained(record: StageRecord) -> bool:
    """For a checkpoint whose config does not say: since the last training, a stage only evaluated a new scoring."""
    for stage in reversed([*record.ancestors, record]):
        if "train" in stage.rows:
            return False
        if any(warning.startswith(NEVER_TRAINED) for warning in stage.warnings):
            return True
    return False
