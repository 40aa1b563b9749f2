"""Accuracy by the values in the user's own columns."""

from collections.abc import Sequence
from statistics import fmean

from hf_storal.errors import UserError
from hf_storal.evaluation.groups import reading_order
from hf_storal.evaluation.report.cells import Cell, Table, accuracy_cell, filled
from hf_storal.evaluation.summary import RunSummary
from hf_storal.hub.figures import ACCURACY


def group_table(summary: RunSummary, columns: Sequence[str] = ()) -> Table:
    """Accuracy by these columns, and by those that each stage was run with, as means over seeds."""
    table: Table = []
    for stage in (stage for stages in summary.by_task().values() for stage in stages):
        for column in dict.fromkeys([*columns, *stage.record.settings.get("group_by", [])]) if stage.results else ():
            seeds = [result.by_group(column) for result in stage.results]
            for value, group in seeds[0].items():
                accuracy = fmean(right for seed in seeds if value in seed for right in seed[value].values[ACCURACY])
                heads = {"stage": stage.name, "task": stage.entry.task, "column": column, "value": value}
                figures = {"accuracy": accuracy_cell(accuracy, len(group.ids)), "rows": Cell(str(len(group.ids)))}
                table += filled([{heading: Cell(text) for heading, text in heads.items()} | figures])
    for column in set(columns) - {row["column"].text for row in table}:
        raise UserError(f"--group_by {column}: no stage's labelled predictions have this column")
    return table


def side_by_side(groups: Table) -> dict[str, Table]:
    """The same figures to be read: for each task and column, a row for each value and a column for each stage."""
    by_title: dict[str, Table] = {}
    for row in groups:
        by_title.setdefault(f"{row['task']}, by {row['column']}", []).append(row)
    return {title: _pivoted(rows) for title, rows in by_title.items()}


def _pivoted(groups: Table) -> Table:
    found = {(row["value"].text, row["stage"].text): row for row in groups}
    values, stages = (dict.fromkeys(side) for side in zip(*found, strict=True))
    # Stages that were scored on other rows have their own counts.
    share_rows = len({(value, row["rows"]) for (value, _), row in found.items()}) == len(values)
    rows = []
    for value in sorted(values, key=reading_order):
        own = {stage: found[value, stage] for stage in stages if (value, stage) in found}
        row = {"value": Cell(value), "rows": next(iter(own.values()))["rows"] if share_rows else None}
        for stage in stages:
            cell = own[stage]["accuracy"] if stage in own else None
            if cell and not share_rows:
                cell = Cell(cell.text, f"{cell.detail} n={own[stage]['rows']}")
            row[f"stage {stage}" if stage in ("value", "rows") else stage] = cell
        rows.append(row)
    return filled(rows)
