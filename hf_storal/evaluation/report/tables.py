"""The tables of a run's results, beside its controls and baselines, and the notes on how to read them."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from hf_storal.errors import UserError
from hf_storal.evaluation.comparison import difference_in, measured_apart, paired, shared_values
from hf_storal.evaluation.report.cells import (
    Cell,
    Table,
    accuracy_cell,
    difference_cell,
    filled,
    interval_cell,
    name_cells,
    origin_cell,
    percent_cell,
    rows_cell,
    seeds_cell,
    validation_cell,
)
from hf_storal.evaluation.report.standings import Standings, ignores_story
from hf_storal.evaluation.statistics import Difference, corrected, mean_difference
from hf_storal.evaluation.summary import RunSummary, StageSummary, paired_seeds
from hf_storal.hub.figures import (
    MEASURED_BY,
    PAIRED_SCORES,
    SCORE_LABELS,
    WRITING_CONTROLS,
    WRITING_HEADLINE,
    gain_key,
    interval_keys,
    measuring_model,
    score_key,
    shown,
)
from hf_storal.store.records import CONTROL_LABELS

logger = logging.getLogger(__name__)

WRITING_COLUMNS = (
    *("bleu_1", "bleu_2", "bleu_4", "bert_score", "matching", "coverage", "order"),
    *("copied", "repetition_4", "distinct_4", "length"),
)
STORYLESS = "ahead, but not shown to use the story"
COLUMN_NOTES = {
    "accuracy": "Accuracy is in percent, with its 95% interval over the rows.",
    "seeds": "With several seeds, accuracy is their mean and sd their standard deviation; each row still counts once.",
    "vs baseline": (
        'Differences are in points, on the same rows; "within noise" means a p-value of 0.05 or more. The test counts '
        "both rows and seeds, and Holm's method corrects it, but not the interval, for the task's other comparisons."
    ),
    "validation": "A grid's winner is chosen on the validation rows, and only it competes for best.",
    "hard rows": "Hard rows are those that TF-IDF, which only matches words, gets wrong.",
    "no story": '"No story" is the same model given an empty story.',
    "calibration error": "Calibration error is the mean gap, in points, between confidence and accuracy.",
    "answered accuracy": "Answered accuracy is on the rows that the model does not call unsure.",
    "BLEU-2": "Scores of written text are in percent, and length in words, with 95% bootstrap intervals over the rows.",
    "matching": "Matching is how often a choice model tells which of five rows a text was written for.",
    "copied": "Copied is the share of words in runs of three from the source. Copying is an easy way to match.",
    "against": (
        'The controls copy a training answer: "nearest" that of the most similar row, "fixed" one for every row. '
        'Gains are in points, on the same rows; "within noise" means a Holm-corrected p-value of 0.05 or more.'
    ),
}

Gains = dict[str, Difference | Cell]  # by score; a cell says why there is no difference


def accuracy_table(tasks: Iterable[Standings]) -> Table:
    return filled([_accuracy_row(task, stage) for task in tasks for stage in task.stages])


def writing_table(task: Standings, intervals: Collection[str] = WRITING_COLUMNS) -> Table:
    """One task's stages, then their controls: once, if these scored the same beside every stage."""
    stages = task.stages
    judges = {setting: {measuring_model(stage.record, setting) for stage in stages} for setting in MEASURED_BY.values()}

    def row(stage: StageSummary, control: str = "") -> dict[str, Cell | None]:
        return {
            "task": Cell(stage.entry.task),
            **{SCORE_LABELS[name]: _score(stage, name, control, name in intervals) for name in WRITING_COLUMNS},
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
                gains = {WRITING_HEADLINE: Cell("-", "(rows don't pair)")}
            heads = {"stage": Cell(stage.name), "task": Cell(stage.entry.task), "against": against}
            rows.append({**heads, **{f"{SCORE_LABELS[name]} gain": gains.get(name) for name in PAIRED_SCORES}})
    for heading in (f"{SCORE_LABELS[name]} gain" for name in PAIRED_SCORES):
        tested = {at: row[heading] for at, row in enumerate(rows) if isinstance(row[heading], Difference)}
        for at, difference in corrected(tested).items():
            rows[at][heading] = difference_cell(difference)
    return filled(rows)


def loss_table(summary: RunSummary) -> Table:
    return [
        {
            "continual stage": Cell(name, verdict="grid winner" * (name in summary.winners)),
            "held-out loss before": _loss(stage.mean("eval_loss_before")),
            "after": _loss(stage.mean("eval_loss")),
            "data": Cell(stage.record.data.describe()),
        }
        for name, stage in summary.stages.items()
        if stage.measured_by_loss
    ]


def notes(summary: RunSummary, tables: Sequence[Table]) -> list[str]:
    """How to read the columns that are shown, and what is missing."""
    headings = {heading for table in tables for row in table for heading in row}
    lines = [note for heading, note in COLUMN_NOTES.items() if heading in headings]
    verdicts = {cell.verdict for table in tables for row in table for cell in row.values()}
    if verdicts & {"better", "worse"} and any(len(stage.runs) == 1 for stage in summary.stages.values() if stage.split):
        lines.append('Where a stage has one seed, "better" and "worse" are of that one model. Another seed may differ.')
    if any(stage.writes and stage.planned_seeds > 1 for stage in summary.stages.values()):
        lines.append("For written text, scores and their intervals are means over seeds, and sd is that of BLEU-2.")
    if any(stage.split == "validation" for stage in summary.stages.values()):
        lines.append("Stages with no labelled test rows show validation, which is optimistic if it chose the weights.")
    if any(" cut" in row["rows"].detail for table in tables for row in table if "rows" in row):
        lines.append("A row that is cut was longer than max_seq_length, so the model read only part of it.")
    if "published" in headings:
        lines.append(f"Published figures are quoted, not measured here. Source: {summary.run.citation}")
    unscored = [name for name, stage in summary.stages.items() if not (stage.split or stage.measured_by_loss)]
    if unscored:
        lines.append(f"Finished, with no labelled rows to score: {', '.join(unscored)}.")
    if summary.unfinished:
        lines.append(f"Not finished: {', '.join(summary.unfinished)}.")
    return lines


def _accuracy_row(task: Standings, stage: StageSummary) -> dict[str, Cell | None]:
    published, hard_rows = task.summary.published(stage), f"{stage.metric('hard_n') or 0:.0f}"
    hard = accuracy_cell(stage.metric("hard_accuracy"), stage.metric("hard_n"))
    return {
        **name_cells(task, stage),
        "accuracy": accuracy_cell(stage.metric("accuracy"), stage.metric("n")),
        "seeds": seeds_cell(stage),
        "validation": validation_cell(stage),
        "vs baseline": _against_baseline(task, stage),
        "hard rows": hard and Cell(hard.text, f"{hard.detail} n={hard_rows}", parts=(*hard.parts, ("n", hard_rows))),
        **{label: percent_cell(stage.metric(name)) for name, label in CONTROL_LABELS.items()},
        "calibration error": percent_cell(stage.metric("calibration_error")),
        "answered accuracy": _answered(stage),
        "published": None if published is None else Cell(f"{published:g}"),
        "rows": rows_cell(stage),
        "data": origin_cell(stage),
    }


def _answered(stage: StageSummary) -> Cell | None:
    share = stage.metric("answered")
    if share is None:
        return None
    accuracy = accuracy_cell(stage.metric("answered_accuracy"), stage.metric("answered_n")) or Cell("-")
    parts = (*accuracy.parts, ("share", f"{100 * share:.1f}"))
    return Cell(accuracy.text, f"{accuracy.detail} on {100 * share:.1f}% of rows".lstrip(), parts=parts)


def _against_baseline(task: Standings, stage: StageSummary) -> Cell | None:
    if stage.entry.baseline is None:
        return None
    if (baseline := task.summary.baseline_of(stage)) is None:
        is_chosen = not any(name == stage.entry.baseline for name, _ in task.summary.grids)
        return Cell("-", f"({stage.entry.baseline} {'is not finished' if is_chosen else 'has no winner'})")
    if (difference := task.difference(stage, baseline)) is None:
        return Cell("-", f"(rows don't pair with {baseline.name})")
    cell = difference_cell(difference, f" vs {baseline.name}")
    return replace(cell, verdict=STORYLESS) if cell.verdict == "better" and ignores_story(stage) else cell


def _loss(loss: float | None) -> Cell:
    return Cell("-" if loss is None else f"{loss:.3f}")


def _controls(stage: StageSummary) -> list[str]:
    return [control for control in WRITING_CONTROLS if stage.metric(score_key(WRITING_HEADLINE, control)) is not None]


def _score(stage: StageSummary, name: str, control: str, with_interval: bool) -> Cell | None:
    figures = [value for key in interval_keys(score_key(name, control)) if (value := stage.metric(key)) is not None]
    if not figures:
        return None
    return interval_cell(name, *figures) if with_interval else Cell(shown(name, figures[0]))


def _over_control(stage: StageSummary, control: str, names: Sequence[str]) -> Gains:
    if len(stage.runs) == 1:  # from the record, since a stage from the Hub has no predictions
        parts = ("", "_ci_low", "_ci_high", "_p_value")
        stored = {name: [stage.metric(gain_key(name, control) + part) or 0.0 for part in parts] for name in names}
        return {name: Difference(*figures) for name, figures in stored.items()}
    if not stage.results:
        raise UserError(f"it has no {stage.split} predictions")
    seeds = paired(stage.results)
    sides = {name: (shared_values(seeds, name), shared_values(seeds, score_key(name, control))) for name in names}
    return {name: mean_difference(a, b) for name, (a, b) in sides.items() if a.size and b.size}


def _over_baseline(stage: StageSummary, baseline: StageSummary | None, names: Sequence[str]) -> Gains:
    if baseline is None:
        return {WRITING_HEADLINE: Cell("-", "(not finished)")}
    seeds, apart = paired_seeds(stage, baseline), measured_apart(stage.record, baseline.record)
    return {
        name: Cell("-", f"(another {MEASURED_BY[name]})") if name in apart else difference
        for name in names
        if (difference := difference_in(name, seeds, len(stage.runs)))
    }
