"""The plain-text table that ends a run."""

import unicodedata
from pathlib import Path

from hf_storal.evaluation.cells import Table, accuracy_table, loss_table, notes
from hf_storal.evaluation.summary import summarize
from hf_storal.evaluation.writing.cells import gain_table, score_table
from hf_storal.hub.markdown import one_line
from hf_storal.hub.written_results import PAIRED_SCORES


def results_table(run_dir: str | Path) -> str:
    summary = summarize(run_dir)
    accuracies = accuracy_table(summary, [stage for stages in summary.by_task().values() for stage in stages])
    tables = [accuracies]
    for stages in summary.by_task(writes=True).values():
        tables += [score_table(stages, intervals=PAIRED_SCORES), gain_table(summary, stages)]
    blocks = [_aligned(table) for table in (loss_table(summary), *tables) if table]
    warnings = [one_line(f"Warning, {name}: {text}") for name, text in summary.warnings]
    return "\n\n".join(filter(None, [*blocks, "\n".join(notes(summary, tables)), "\n".join(warnings)]))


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
