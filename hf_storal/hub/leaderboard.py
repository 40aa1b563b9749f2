"""Rankings of stage folders, run folders and models on the Hub: a table for each set of results that compare."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from huggingface_hub import HfApi, parse_eval_result_entries
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

from hf_storal.errors import UserError
from hf_storal.hub.figures import ACCURACY, WRITING_HEADLINE, splits_with
from hf_storal.hub.markdown import escape, markdown_table
from hf_storal.hub.public_record import public_record
from hf_storal.hub.remote import connect, hub_errors
from hf_storal.parsing import parse_yaml
from hf_storal.store.digests import digest_scored
from hf_storal.store.inventory import refuse_damaged
from hf_storal.store.records import RUN_FILE, STAGE_FILE, RunRecord, StageRecord

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Board:
    """Two results may be ranked against each other only if their boards are equal."""

    data: str  # its name, config and origin, as a pushed record gives them; empty where the rows themselves are known
    split: str
    n: int | None = None  # None when another tool reported the result, and the rows are unknown
    digest: str = ""  # of the scored rows or else, with `data`, of all its splits
    sentences: str = ""  # of each story, where an ablation kept only some


@dataclass(frozen=True)
class Submission:
    board: Board
    model: str
    value: float
    interval: str = ""
    made_by: str = ""
    notes: str = ""
    title: str = ""  # its data, as its own record gives it
    scored_digest: str = ""  # an older record on the Hub has none


def read_submissions(source: str, token: str | None = None) -> list[Submission]:
    folder = Path(source)
    if (folder / RUN_FILE).is_file():
        stages = [folder / entry.folder for entry in RunRecord.load(folder).stages]
        return [found for stage in stages if (stage / STAGE_FILE).is_file() for found in _from_stage(stage, str(stage))]
    if folder.is_file():
        raise UserError(f"{source} is a file; name a stage folder, a run folder or a model on the Hub")
    return _from_stage(folder, str(folder)) if folder.is_dir() else _from_hub(connect(token), source)


def _from_stage(folder: Path, model: str) -> list[Submission]:
    try:
        record = StageRecord.load(folder)
        refuse_damaged(folder)
        if splits_with(record, WRITING_HEADLINE):
            logger.warning("%s writes text, and only accuracy is ranked; `hf-storal compare` pairs such stages", model)
        steps = [f"{stage.method} on {stage.data.name}" for stage in record.ancestors]
        trained = f" on {record.rows['train']:,} rows of {record.data.name}" if "train" in record.rows else ""
        public, sentences = public_record(record).data, str(record.settings.get("context_sentences") or "")
        return [
            Submission(
                Board(public.describe(), found.split, found.n, str(public.digest), sentences),
                model,
                _finite(found.metrics[ACCURACY]),
                found.interval(ACCURACY),
                " → ".join([record.base_model, *steps, record.method + trained]),
                " ".join(record.warnings),
                record.data.describe(),
                str(record.scored_digests.get(found.split) or _digest_of_predictions(folder, found.split)),
            )
            for found in splits_with(record, ACCURACY)
        ]
    except UserError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{model}: {STAGE_FILE} is not as hf-storal wrote it ({error!r})") from None


def _digest_of_predictions(folder: Path, split: str) -> str:
    path = folder / f"{split}_predictions.jsonl"
    if not path.is_file():
        return ""
    rows = (json.loads(line) for line in path.read_bytes().splitlines() if line.strip())
    return digest_scored((str(row["id"]), row.get("label")) for row in rows)


def _from_hub(api: HfApi, repo_id: str) -> list[Submission]:
    with hub_errors(f"read {repo_id}, which is not a folder here, from the Hub", api):
        try:
            info = api.model_info(repo_id)
        except (HFValidationError, RepositoryNotFoundError):
            raise UserError(f"{repo_id} is neither a folder here nor a model that you can see on the Hub") from None
        names = [file.rfilename for file in info.siblings or []]
        if STAGE_FILE in names:
            return _from_stage(Path(api.hf_hub_download(repo_id, STAGE_FILE, revision=info.sha)).parent, repo_id)
        result_files = {
            name: Path(api.hf_hub_download(repo_id, name, revision=info.sha))
            for name in names
            if name.startswith(".eval_results/") and name.endswith(".yaml")
        }
    return [found for name, path in result_files.items() for found in _from_result_file(path, name, repo_id)]


def _from_result_file(path: Path, name: str, model: str) -> list[Submission]:
    try:
        return [
            Submission(
                Board(str(entry.dataset_id), str(entry.task_id), digest=str(entry.dataset_revision or "")),
                model,
                _finite(entry.value),
                notes=entry.notes or "",
            )
            for entry in parse_eval_result_entries(parse_yaml(path.read_text("utf-8-sig"), name))
        ]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{model}: {name} is not a list of results with numbers ({type(error).__name__})") from None


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} can't be ranked")
    return float(value)


def leaderboard(sources: Iterable[str], token: str | None = None) -> str:
    submissions = []
    for source in sources:
        if not (found := read_submissions(source, token)):
            logger.warning("%s has no accuracy to rank", source)
        submissions += found
    if not submissions:
        raise UserError(
            "none of these has an accuracy to rank; a stage that picks gets one from labelled validation or test rows"
        )
    boards = _by_board(submissions)
    order = sorted(boards, key=lambda board: (board.n is None, _title(boards[board]), board.split, board.digest))
    return "\n\n".join(_table(board, boards[board]) for board in order)


def _by_board(submissions: list[Submission]) -> dict[Board, list[Submission]]:
    """By the scored rows. A record that does not tell them takes those of another with all the same data."""
    known = {each.board: each.scored_digest for each in submissions if each.scored_digest}
    boards: dict[Board, dict[tuple[Path, float], Submission]] = defaultdict(dict)
    for each in submissions:
        digest = each.scored_digest or known.get(each.board)
        board = replace(each.board, data="", digest=digest) if digest else each.board
        # A stage that is named twice, alone and within its run, is listed once.
        boards[board].setdefault((Path(each.model).resolve(), each.value), each)
    return {board: list(entries.values()) for board, entries in boards.items()}


def _title(submissions: list[Submission]) -> str:
    """A file's data set goes by its training file, so the same scored rows may have several names."""
    first, *others = dict.fromkeys(each.title or each.board.data for each in submissions)
    return f"The rows that {first} shares with {' and '.join(others)}" if others else first


def _table(board: Board, submissions: list[Submission]) -> str:
    measured = board.n is not None
    rows = f"{board.n} rows, digest {board.digest[:12]}" if measured else f"rows unknown {board.digest[:12]}"
    rows += f", sentences {board.sentences}" if board.sentences else ""
    columns = ["accuracy (%)", "95% interval", "made by"] if measured else ["reported value"]
    lines = []
    for entry in sorted(submissions, key=lambda entry: -entry.value):
        rank = 1 + sum(other.value > entry.value for other in submissions)
        figures = [f"{100 * entry.value:.1f}", entry.interval, entry.made_by] if measured else [f"{entry.value:g}"]
        lines.append([rank, entry.model, *figures, entry.notes])
    title = escape(f"{_title(submissions)}, {board.split}: {rows}")
    return f"## {title}\n\n{markdown_table(['rank', 'model', *columns, 'notes'], lines)}"
