from pathlib import Path

from hf_storal.evaluation.results import SplitResult


def holds_written(path: Path) -> bool:
    return path.is_file() and SplitResult.read(path).writes
