"""The tables of a run's results, beside its controls and baselines, and the notes on how to read them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from hf_storal.evaluation.comparison import measured_apart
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
from hf_storal.evaluation.report.standings import Control, Standings, ignores_story, writing_controls
from hf_storal.evaluation.summary import RunSummary, StageSummary
from hf_storal.hub.figures import (
    MEASURED_BY,
    PAIRED_SCORES,
    SCORE_LABELS,
    WRITING_CONTROLS,
    WRITING_HEADLINE,
    interval_keys,
    measuring_model,
    score_key,
    shown,
)
from hf_storal.store.records import CONTROL_LABELS

WRITING_COLUMNS = (
    *("bleu_1", "bleu_2", "bleu_4", "bert_score", "matching", "coverage", "order"),
    *("copied", "repetition_4", "distinct_4", "length"),
)
SAME_RULE_MARK = "(same rule, not the same rows)"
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
            **{setting: _model_cell(stage, setting) if len(models) > 1 else None for setting, models in judges.items()},
            "seeds": None if control else seeds_cell(stage),
            "validation": None if control else validation_cell(stage),
            "rows": rows_cell(stage, with_cut=not control),
            "data": origin_cell(stage),
        }

    rows = [{**name_cells(task, stage), **row(stage)} for stage in stages]
    for control in WRITING_CONTROLS:
        beside: dict[tuple[tuple[str, Cell | None], ...], list[str]] = {}
        for stage in stages:
            if control in writing_controls(stage):
                beside.setdefault(tuple(row(stage, control).items()), []).append(stage.name)
        for cells, models in beside.items():
            detail = "(control)" if len(models) == len(stages) else f"(control for {', '.join(models)})"
            rows.append({"stage": Cell(control, detail), **dict(cells)})
    return filled(rows)


def gain_table(task: Standings) -> Table:
    """Each writer minus its baseline, and minus each control."""
    rows = []
    for stage in task.stages:
        rivals: dict[Cell, StageSummary | Control | None] = {}
        if stage.entry.baseline:
            baseline = task.summary.baseline_of(stage)
            rivals[Cell(baseline.name if baseline else stage.entry.baseline, "(baseline)")] = baseline
        rivals |= {Cell(control, "(control)"): Control(control) for control in writing_controls(stage)}
        for against, rival in rivals.items():
            gains = _gain_cells(task, stage, rival)
            heads = {"stage": Cell(stage.name), "task": Cell(stage.entry.task), "against": against}
            rows.append({**heads, **{f"{SCORE_LABELS[name]} gain": gains.get(name) for name in PAIRED_SCORES}})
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
    if any(row["published"].detail for table in tables for row in table if "published" in row):
        lines.append(
            "With the same rule but not the same rows, the stories are the paper's and the wrong candidates were drawn "
            "anew by its rule, so the figures compare only roughly."
        )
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
        "published": None if published is None else Cell(f"{published:g}", SAME_RULE_MARK * stage.follows_papers_rule),
        "rows": rows_cell(stage),
        "data": origin_cell(stage),
    }


def _answered(stage: StageSummary) -> Cell | None:
    share = stage.metric("answered")
    if share is None:
        return None
    accuracy = accuracy_cell(stage.metric("answered_accuracy"), stage.metric("answered_n")) or Cell.missing()
    parts = (*accuracy.parts, ("share", f"{100 * share:.1f}"))
    return replace(accuracy, detail=f"{accuracy.detail} on {100 * share:.1f}% of rows".lstrip(), parts=parts)


def _against_baseline(task: Standings, stage: StageSummary) -> Cell | None:
    if stage.entry.baseline is None:
        return None
    if (baseline := task.summary.baseline_of(stage)) is None:
        lack = _lack_of_baseline(task, stage)
        return Cell.missing(f"{stage.entry.baseline} {'has' if lack == 'no winner' else 'is'} {lack}")
    if (difference := task.difference(stage, baseline)) is None:
        return Cell.missing(f"rows don't pair with {baseline.name}")
    cell = difference_cell(difference, f" vs {baseline.name}")
    return replace(cell, verdict=STORYLESS) if cell.verdict == "better" and ignores_story(stage) else cell


def _loss(loss: float | None) -> Cell:
    return Cell.missing() if loss is None else Cell(f"{loss:.3f}")


def _model_cell(stage: StageSummary, setting: str) -> Cell:
    model = measuring_model(stage.record, setting)
    return Cell(model) if model else Cell.missing()


def _score(stage: StageSummary, name: str, control: str, with_interval: bool) -> Cell | None:
    figures = [value for key in interval_keys(score_key(name, control)) if (value := stage.metric(key)) is not None]
    if not figures:
        return None
    return interval_cell(name, *figures) if with_interval else Cell(shown(name, figures[0]))


def _gain_cells(task: Standings, stage: StageSummary, rival: StageSummary | Control | None) -> dict[str, Cell]:
    """By score. A cell with no figure says why."""
    if rival is None:
        return {WRITING_HEADLINE: Cell.missing(_lack_of_baseline(task, stage))}
    gains = {name: difference_cell(gain) for name in PAIRED_SCORES if (gain := task.difference(stage, rival, name))}
    if not gains:
        return {WRITING_HEADLINE: Cell.missing("rows don't pair")}
    apart = {} if isinstance(rival, Control) else measured_apart(stage.record, rival.record)
    return gains | {name: Cell.missing(f"another {MEASURED_BY[name]}") for name in apart if name in PAIRED_SCORES}


def _lack_of_baseline(task: Standings, stage: StageSummary) -> str:
    return "no winner" if any(name == stage.entry.baseline for name, _ in task.summary.grids) else "not finished"
