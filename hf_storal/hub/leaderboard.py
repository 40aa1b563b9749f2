"""Rankings as Markdown: one table for each set of results that can be compared."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.hub.markdown import escape
from hf_storal.hub.submissions import Board, Submission, read_submissions

logger = logging.getLogger(__name__)


def leaderboard(sources: Iterable[str], token: str | None = None) -> str:
    boards: dict[Board, dict[tuple[Path, float], Submission]] = defaultdict(dict)
    for source in sources:
        submissions = read_submissions(source, token)
        if not submissions:
            logger.warning("%s has no accuracy to rank", source)
        for submission in submissions:
            # A stage that is named twice, alone and within its run, is listed once.
            boards[submission.board].setdefault((Path(submission.model).resolve(), submission.value), submission)
    if not boards:
        raise UserError(
            "none of these has an accuracy to rank; a stage that picks gets one from labelled validation or test rows"
        )
    order = sorted(boards, key=lambda board: (board.n is None, board.data, board.split, board.digest))
    return "\n\n".join(_table(board, list(boards[board].values())) for board in order)


def _table(board: Board, submissions: list[Submission]) -> str:
    measured = board.n is not None
    rows = f"{board.n} rows, digest {board.digest[:12]}" if measured else f"rows unknown {board.digest[:12]}"
    columns = ["accuracy (%)", "95% interval", "made by"] if measured else ["reported value"]
    header = ["rank", "model", *columns, "notes"]
    lines = [
        f"## {escape(f'{board.title or board.data}, {board.split}: {rows}')}",
        "",
        _row(header),
        "|---" * len(header) + "|",
    ]
    for entry in sorted(submissions, key=lambda entry: -entry.value):
        rank = 1 + sum(other.value > entry.value for other in submissions)
        figures = [f"{100 * entry.value:.1f}", entry.interval, entry.made_by] if measured else [f"{entry.value:g}"]
        lines.append(_row([rank, entry.model, *figures, entry.notes]))
    return "\n".join(lines)


def _row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(escape, cells))} |"
