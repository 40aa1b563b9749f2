"""The tables of a run's stages that write: their scores beside the controls', and their paired differences."""

import logging
from collections.abc import Collection, Sequence

from hf_storal.errors import UserError
from hf_storal.evaluation.cells import Cell, Table, difference_cell, filled, origin_cell, percent_cell, seeds_cell
from hf_storal.evaluation.comparison import PairedScores, measured_apart
from hf_storal.evaluation.statistics import Difference, mean_difference
from hf_storal.evaluation.summary import RunSummary, StageSummary, paired_files
from hf_storal.hub.written_results import (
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


def score_table(stages: Sequence[StageSummary], intervals: Collection[str] = COLUMNS) -> Table:
    """One task's stages, then their controls: once, if these scored the same beside every stage."""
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
            "rows": Cell(f"{stage.metric('n'):.0f}", stage.split or ""),
            "data": origin_cell(stage),
        }

    rows = [{"model": Cell(stage.entry.model), **row(stage)} for stage in stages]
    for control in WRITING_CONTROLS:
        beside: dict[tuple[tuple[str, Cell | None], ...], list[str]] = {}
        for stage in stages:
            if control in _controls(stage):
                beside.setdefault(tuple(row(stage, control).items()), []).append(stage.entry.model)
        for cells, models in beside.items():
            detail = "(control)" if len(models) == len(stages) else f"(control for {', '.join(models)})"
            rows.append({"model": Cell(control, detail), **dict(cells)})
    return filled(rows)


def gain_table(summary: RunSummary, stages: Sequence[StageSummary]) -> Table:
    """Each stage minus its baseline, and minus each control."""
    rows = []
    for stage in stages:
        names = [name for name in PAIRED_SCORES if stage.metric(name) is not None]
        rivals = [(Cell(control, "(control)"), control) for control in _controls(stage)]
        baseline = [(Cell(stage.entry.baseline, "(baseline)"), "")] if stage.entry.baseline else []
        for against, control in baseline + rivals:
            try:
                cells = _over_control(stage, control, names) if control else _over_baseline(summary, stage, names)
            except UserError as error:
                logger.warning("%s is not compared with %s: %s", stage.entry.name, against.text, error)
                cells = {HEADLINE: Cell("-", "(rows don't pair)")}
            heads = {"model": Cell(stage.entry.model), "task": Cell(stage.entry.task), "against": against}
            rows.append({**heads, **{f"{SCORE_LABELS[name]} gain": cells.get(name) for name in PAIRED_SCORES}})
    return filled(rows)


def _controls(stage: StageSummary) -> list[str]:
    return [control for control in WRITING_CONTROLS if stage.metric(score_key(HEADLINE, control)) is not None]


def _score(stage: StageSummary, name: str, control: str, with_interval: bool) -> Cell | None:
    figures = (stage.metric(score_key(name, control) + part) for part in ("", "_ci_low", "_ci_high"))
    texts = [shown(name, value) for value in figures if value is not None]
    return Cell(texts[0], "({}-{})".format(*texts[1:]) if with_interval else "") if texts else None


def _over_control(stage: StageSummary, control: str, names: Sequence[str]) -> dict[str, Cell]:
    if len(stage.runs) == 1:  # from the record, since a stage from the Hub has no predictions
        parts = ("", "_ci_low", "_ci_high", "_p_value")
        stored = {name: [stage.metric(gain_key(name, control) + part) or 0.0 for part in parts] for name in names}
        return {name: difference_cell(Difference(*figures)) for name, figures in stored.items()}
    scores = PairedScores.read(paired_files(stage, stage)[0])
    sides = {name: (scores.of(name), scores.of(score_key(name, control))) for name in names}
    return {name: difference_cell(mean_difference(a, b)) for name, (a, b) in sides.items() if a and b}


def _over_baseline(summary: RunSummary, stage: StageSummary, names: Sequence[str]) -> dict[str, Cell]:
    baseline = summary.stages.get(stage.entry.baseline or "")
    if baseline is None:
        return {HEADLINE: Cell("-", "(not finished)")}
    ours, theirs = paired_files(stage, baseline)
    scores, apart, cells = PairedScores.read(ours + theirs), measured_apart(stage.record, baseline.record), {}
    for name in names:
        if not (values := scores.of(name)):
            continue
        if name in apart:
            cells[name] = Cell("-", f"(another {MEASURED_BY[name]})")
        else:
            cells[name] = difference_cell(mean_difference(values[: len(ours)], values[len(ours) :]))
    return cells
