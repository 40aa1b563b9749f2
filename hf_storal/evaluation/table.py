"""The plain-text table that ends a run."""

import unicodedata
from pathlib import Path

from hf_storal.evaluation.answers import answers
from hf_storal.evaluation.cells import Table, loss_table, notes, results_of
from hf_storal.evaluation.details import group_table
from hf_storal.evaluation.standings import standings_of
from hf_storal.evaluation.summary import summarize
from hf_storal.evaluation.writing.cells import gain_table, score_table
from hf_storal.hub.figures import PAIRED_SCORES
from hf_storal.hub.markdown import one_line


def results_table(run_dir: str | Path) -> str:
    summary = summarize(run_dir)
    tasks, writers = standings_of(summary).values(), standings_of(summary, writes=True).values()
    tables = [results_of(tasks)]
    for task in writers:
        tables += [score_table(task, intervals=PAIRED_SCORES), gain_table(summary, task.stages)]
    first = "\n".join(map(one_line, answers(summary, [*tasks, *writers])))
    blocks = [_aligned(table) for table in (loss_table(summary), *tables, group_table(summary)) if table]
    warnings = [one_line(f"Warning, {names}: {text}") for names, text in summary.grouped_warnings]
    return "\n\n".join(filter(None, [first, *blocks, "\n".join(notes(summary, tables)), "\n".join(warnings)]))


def display_width(text: str) -> int:
    """In terminal columns, where a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else not unicodedata.combining(char) for char in text)


def _aligned(table: Table) -> str:
    columns = []
    for heading in table[0]:
        texts = [one_line(row[heading]) for row in table]
        width = max(map(display_width, [heading, *texts]))
        columns.append([text + " " * (width - display_width(text)) for text in [heading, "-" * width, *texts]])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
