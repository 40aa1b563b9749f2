"""The tables of a run's stages that write: their scores beside the controls', and their paired differences."""

import logging
from collections.abc import Collection, Sequence
from typing import Any

from hf_storal.errors import UserError
from hf_storal.evaluation.cells import (
    Cell,
    Table,
    difference_cell,
    filled,
    name_cells,
    origin_cell,
    percent_cell,
    rows_cell,
    seeds_cell,
    validation_cell,
)
from hf_storal.evaluation.comparison import PairedScores, measured_apart
from hf_storal.evaluation.standings import Standings
from hf_storal.evaluation.statistics import Difference, corrected, mean_difference
from hf_storal.evaluation.summary import RunSummary, StageSummary, paired_files
from hf_storal.hub.figures import (
    HEADLINE,
    MEASURED_BY,
    PAIRED_SCORES,
    SCORE_LABELS,
    WRITING_CONTROLS,
    gain_key,
    measuring_model,
    score_key,
    shown,
)

logger = logging.getLogger(__name__)

COLUMNS = (
    *("bleu_1", "bleu_2", "bleu_4", "bert_score", "matching", "coverage", "order"),
    *("copied", "repetition_4", "distinct_4", "length"),
)

Gains = dict[str, Difference | Cell]  # by score; a cell says why there is no difference


def score_table(task: Standings, intervals: Collection[str] = COLUMNS) -> Table:
    """One task's stages, then their controls: once, if these scored the same beside every stage."""
    stages = task.stages
    judges = {setting: {measuring_model(stage.record, setting) for stage in stages} for setting in MEASURED_BY.values()}

    def row(stage: StageSummary, control: str = "") -> dict[str, Cell | None]:
        return {
            "task": Cell(stage.entry.task),
            **{SCORE_LABELS[name]: _score(stage, name, control, name in intervals) for name in COLUMNS},
            "matching by chance": percent_cell(stage.metric("matching_chance")),
            **{
                setting: Cell(measuring_model(stage.record, setting) or "-") if len(models) > 1 else None
                for setting, models in judges.items()
            },
            "seeds": None if control else seeds_cell(stage),
            "validation": None if control else validation_cell(stage),
            "rows": rows_cell(stage, with_cut=not control),
            "data": origin_cell(stage),
        }

    rows = [{**name_cells(task, stage), **row(stage)} for stage in stages]
    for control in WRITING_CONTROLS:
        beside: dict[tuple[tuple[str, Cell | None], ...], list[str]] = {}
        for stage in stages:
            if control in _controls(stage):
                beside.setdefault(tuple(row(stage, control).items()), []).append(stage.name)
        for cells, models in beside.items():
            detail = "(control)" if len(models) == len(stages) else f"(control for {', '.join(models)})"
            rows.append({"stage": Cell(control, detail), **dict(cells)})
    return filled(rows)


def gain_table(summary: RunSummary, stages: Sequence[StageSummary]) -> Table:
    """Each stage minus its baseline, and minus each control. The tests of one score are corrected together."""
    rows: list[dict[str, Any]] = []
    for stage in stages:
        names = [name for name in PAIRED_SCORES if stage.metric(name) is not None]
        rivals = [(Cell(control, "(control)"), control) for control in _controls(stage)]
        found = summary.baseline_of(stage)
        baseline = (
            [(Cell(found.name if found else stage.entry.baseline, "(baseline)"), "")] if stage.entry.baseline else []
        )
        for against, control in baseline + rivals:
            try:
                gains = _over_control(stage, control, names) if control else _over_baseline(stage, found, names)
            except UserError as error:
                logger.warning("%s is not compared with %s: %s", stage.name, against.text, error)
                gains = {HEADLINE: Cell("-", "(rows don't pair)")}
            heads = {"stage": Cell(stage.name), "task": Cell(stage.entry.task), "against": against}
            rows.append({**heads, **{f"{SCORE_LABELS[name]} gain": gains.get(name) for name in PAIRED_SCORES}})
    for heading in (f"{SCORE_LABELS[name]} gain" for name in PAIRED_SCORES):
        tested = {at: row[heading] for at, row in enumerate(rows) if isinstance(row[heading], Difference)}
        for at, difference in corrected(tested).items():
            rows[at][heading] = difference_cell(difference)
    return filled(rows)


def _controls(stage: StageSummary) -> list[str]:
    return [control for control in WRITING_CONTROLS if stage.metric(score_key(HEADLINE, control)) is not None]


def _score(stage: StageSummary, name: str, control: str, with_interval: bool) -> Cell | None:
    figures = (stage.metric(score_key(name, control) + part) for part in ("", "_ci_low", "_ci_high"))
    texts = [shown(name, value) for value in figures if value is not None]
    if not (texts and with_interval):
        return Cell(texts[0]) if texts else None
    return Cell(texts[0], "({}-{})".format(*texts[1:]), parts=(("low", texts[1]), ("high", texts[2])))


def _over_control(stage: StageSummary, control: str, names: Sequence[str]) -> Gains:
    if len(stage.runs) == 1:  # from the record, since a stage from the Hub has no predictions
        parts = ("", "_ci_low", "_ci_high", "_p_value")
        stored = {name: [stage.metric(gain_key(name, control) + part) or 0.0 for part in parts] for name in names}
        return {name: Difference(*figures) for name, figures in stored.items()}
    scores = PairedScores.read(paired_files(stage, stage)[0])
    sides = {name: (scores.of(name), scores.of(score_key(name, control))) for name in names}
    return {name: mean_difference(a, b) for name, (a, b) in sides.items() if a and b}


def _over_baseline(stage: StageSummary, baseline: StageSummary | None, names: Sequence[str]) -> Gains:
    if baseline is None:
        return {HEADLINE: Cell("-", "(not finished)")}
    ours, theirs = paired_files(stage, baseline)
    scores, apart = PairedScores.read(ours + theirs), measured_apart(stage.record, baseline.record)
    cells: Gains = {}
    for name in names:
        if not (values := scores.of(name)):
            continue
        if name in apart:
            cells[name] = Cell("-", f"(another {MEASURED_BY[name]})")
        else:
            cells[name] = mean_difference(values[: len(ours)], values[len(ours) :])
    return cells
