"""`hf-storal compare`, `report` and `leaderboard`, which read finished results."""

import json
import logging
from argparse import Namespace
from pathlib import Path

from hf_storal.cli.input_files import reading_pipes
from hf_storal.errors import UserError
from hf_storal.evaluation.comparison import compare_files
from hf_storal.evaluation.predictions import predictions_path
from hf_storal.evaluation.report import write_report
from hf_storal.evaluation.results import SplitResult
from hf_storal.hub.leaderboard import leaderboard
from hf_storal.store.inventory import refuse_damaged

logger = logging.getLogger(__name__)


def has_labels(path: Path) -> bool:
    """Written text is always scored against its reference."""
    if not path.is_file():
        return False
    result = SplitResult.read(path)
    return result.writes or any(label is not None for label in result.labels)


def prediction_files(paths: list[Path]) -> list[Path]:
    """A stage's folder stands for its predictions, on the test rows if every folder has labelled ones."""
    folders = [path for path in paths if path.is_dir()]
    if not folders:
        return paths
    for folder in folders:
        refuse_damaged(folder)
    for split in ("test", "validation"):
        if all(has_labels(predictions_path(folder, split)) for folder in folders):
            logger.info("comparing on the %s rows", split)
            return [predictions_path(path, split) if path in folders else path for path in paths]
    raise UserError(
        f"{' and '.join(map(str, folders))}: no labelled predictions to compare; "
        "name two stages that were scored on the same split, or two files"
    )


def compare(args: Namespace) -> None:
    with reading_pipes(args, "a", "b"):
        print(json.dumps(compare_files(*prediction_files([Path(args.a), Path(args.b)]))))


def report(args: Namespace) -> None:
    print(*write_report(args.run_dir, args.group_by), sep="\n")


def rank(args: Namespace) -> None:
    print(leaderboard(args.sources, args.hub_token))
