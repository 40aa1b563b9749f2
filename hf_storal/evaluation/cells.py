"""A run's figures as table cells and notes. The terminal, Markdown and HTML all show these same words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hf_storal.evaluation.standings import Standings, ignores_story
from hf_storal.evaluation.statistics import SIGNIFICANCE, Difference, wilson_interval
from hf_storal.evaluation.summary import RunSummary, StageSummary
from hf_storal.store.provenance import ORIGIN_LABELS
from hf_storal.store.records import CONTROL_LABELS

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


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    verdict: str = ""  # better, worse, or within noise; beside a name, its marks
    parts: tuple[tuple[str, str], ...] = ()  # the detail in named pieces, which CSV gives a column each

    def __str__(self) -> str:
        return " ".join(filter(None, [self.text, self.detail, self.verdict and f"({self.verdict})"]))


Table = list[dict[str, Cell]]  # rows with the same columns, by heading


def results_of(tasks: Iterable[Standings]) -> Table:
    return filled([_accuracy_row(task, stage) for task in tasks for stage in task.stages])


def filled(rows: Sequence[Mapping[str, Cell | None]]) -> Table:
    """Columns that none of these rows fills are left out."""
    used = {heading for row in rows for heading, cell in row.items() if cell}
    headings = [heading for heading in dict.fromkeys(key for row in rows for key in row) if heading in used]
    return [{heading: row.get(heading) or Cell("-") for heading in headings} for row in rows]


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


def percent_cell(share: float | None) -> Cell | None:
    return None if share is None else Cell(f"{100 * share:.1f}")


def _loss(loss: float | None) -> Cell:
    return Cell("-" if loss is None else f"{loss:.3f}")


def accuracy_cell(accuracy: float | None, n: float | None) -> Cell | None:
    if accuracy is None or not n:
        return None
    low, high = wilson_interval(accuracy, round(n))
    return Cell(f"{100 * accuracy:.1f}", f"({100 * low:.1f}-{100 * high:.1f})", parts=bounds(low, high))


def _answered(stage: StageSummary) -> Cell | None:
    share = stage.metric("answered")
    if share is None:
        return None
    accuracy = accuracy_cell(stage.metric("answered_accuracy"), stage.metric("answered_n")) or Cell("-")
    parts = (*accuracy.parts, ("share", f"{100 * share:.1f}"))
    return Cell(accuracy.text, f"{accuracy.detail} on {100 * share:.1f}% of rows".lstrip(), parts=parts)


def seeds_cell(stage: StageSummary) -> Cell | None:
    if stage.planned_seeds == 1:
        return None
    done = len(stage.runs)
    count = str(done) if done == stage.planned_seeds else f"{done} of {stage.planned_seeds}"
    if stage.spread is None:
        return Cell(count)
    return Cell(count, f"(sd {100 * stage.spread:.1f})", parts=(("sd", f"{100 * stage.spread:.1f}"),))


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


def interval_text(difference: Difference) -> str:
    """A bound that rounds to zero keeps its sign, which says whether the interval holds zero."""
    return f"({100 * difference.ci_low:+.1f} to {100 * difference.ci_high:+.1f})"


def p_text(p_value: float) -> str:
    """Never rounded across the line between real and noise."""
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {min(p_value, 0.049):.3f}" if p_value < SIGNIFICANCE else f"p = {p_value:.2f}"


def difference_cell(difference: Difference, against: str = "") -> Cell:
    direction = "better" if difference.value > 0 else "worse"
    return Cell(
        f"{100 * difference.value:+z.1f}",
        f"{interval_text(difference)}{against}, {p_text(difference.p_value)}",
        "within noise" if difference.within_noise else direction,
        (
            *bounds(difference.ci_low, difference.ci_high),
            ("p", f"{difference.p_value:.3g}"),
            *([("stage", against.removeprefix(" vs "))] if against else []),
        ),
    )


def bounds(low: float, high: float) -> tuple[tuple[str, str], ...]:
    return ("low", f"{100 * low:.1f}"), ("high", f"{100 * high:.1f}")


def name_cells(task: Standings, stage: StageSummary) -> dict[str, Cell | None]:
    """A stage goes by its name everywhere. What its recipe calls its `row` only describes it, here."""
    model = None if stage.entry.model == stage.name else Cell(stage.entry.model)
    return {"stage": Cell(stage.name, verdict=task.marks(stage)), "model": model, "task": Cell(stage.entry.task)}


def validation_cell(stage: StageSummary) -> Cell | None:
    """For a grid's cells, which it decides among."""
    is_shown = stage.entry.grid_of and stage.split != "validation"
    return percent_cell(stage.mean(f"eval_{stage.headline}")) if is_shown else None


def rows_cell(stage: StageSummary, with_cut: bool = True) -> Cell:
    split = "validation" if stage.split == "validation" else "test"
    cut = round(stage.metric("rows_cut") or 0) if with_cut else 0
    parts = (("split", split), ("cut", str(cut)))
    return Cell(f"{stage.metric('n'):.0f}", split + (f", {cut} cut" if cut else ""), parts=parts)


def origin_cell(stage: StageSummary) -> Cell:
    origin = "user" if stage.further_test else stage.record.data.origin
    short_label = ORIGIN_LABELS[origin].partition(",")[0]
    return Cell(
        short_label, "(after a stage on sample data)" if origin != "sample" and stage.follows_sample_data else ""
    )
