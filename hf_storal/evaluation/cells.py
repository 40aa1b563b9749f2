"""A run's figures as table cells and notes. The terminal, Markdown and HTML all show these same words."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hf_storal.data.provenance import ORIGIN_LABELS
from hf_storal.errors import UserError
from hf_storal.evaluation.statistics import Difference, wilson_interval
from hf_storal.evaluation.summary import RunSummary, StageSummary, difference_between
from hf_storal.records import CONTROL_LABELS, StageRecord

logger = logging.getLogger(__name__)

COLUMN_NOTES = {
    "accuracy": "Accuracy is in percent, with its 95% interval over the rows.",
    "seeds": "With several seeds, accuracy is their mean and sd their standard deviation; each row still counts once.",
    "vs baseline": 'Differences are in points, on the same rows; "within noise" means a p-value of 0.05 or more.',
    "hard rows": "Hard rows are those that TF-IDF, which only matches words, gets wrong.",
    "no story": '"No story" is the same model given an empty story.',
    "calibration error": "Calibration error is the mean gap, in points, between confidence and accuracy.",
    "answered accuracy": "Answered accuracy is on the rows that the model does not call unsure.",
    "BLEU-2": "Scores of written text are in percent, and length in words, with 95% bootstrap intervals over the rows.",
    "matching": "Matching is how often a choice model tells which of five rows a text was written for.",
    "copied": "Copied is the share of words in runs of three from the source. Copying is an easy way to match.",
    "against": (
        'The controls copy a training answer: "nearest" that of the most similar row, "fixed" one for every row. '
        'Gains are in points, on the same rows; "within noise" means a p-value of 0.05 or more.'
    ),
}


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    verdict: str = ""  # better, worse, or within noise

    def __str__(self) -> str:
        return " ".join(filter(None, [self.text, self.detail, self.verdict]))


Table = list[dict[str, Cell]]  # rows with the same columns, by heading


def accuracy_table(summary: RunSummary, stages: list[StageSummary]) -> Table:
    return filled([_accuracy_row(summary, stage) for stage in stages])


def filled(rows: Sequence[Mapping[str, Cell | None]]) -> Table:
    """Columns that none of these rows fills are left out."""
    used = {heading for row in rows for heading, cell in row.items() if cell}
    return [{heading: cell or Cell("-") for heading, cell in row.items() if heading in used} for row in rows]


def loss_table(summary: RunSummary) -> Table:
    return [
        {
            "continual stage": Cell(name),
            "held-out loss before": _loss(stage.mean("eval_loss_before")),
            "after": _loss(stage.mean("eval_loss")),
            "data": Cell(stage.record.data.describe()),
        }
        for name, stage in summary.stages.items()
        if stage.measured_by_loss
    ]


def stage_table(summary: RunSummary) -> Table:
    return [
        {
            "stage": Cell(name),
            "kind": _kind(stage.record),
            "starts from": Cell(stage.entry.parent or _lineage(stage.record)),
            "training rows": Cell(f"{stage.record.rows.get('train', 0):,}"),
            "data": Cell(stage.record.data.describe()),
        }
        for name, stage in summary.stages.items()
    ]


def notes(summary: RunSummary, tables: Iterable[Table]) -> list[str]:
    """How to read the columns that are shown, and what is missing."""
    headings = {heading for table in tables for row in table for heading in row}
    lines = [note for heading, note in COLUMN_NOTES.items() if heading in headings]
    if any(stage.writes and stage.planned_seeds > 1 for stage in summary.stages.values()):
        lines.append("For written text, scores and their intervals are means over seeds, and sd is that of BLEU-2.")
    if any(stage.split == "validation" for stage in summary.stages.values()):
        lines.append("Stages with no labelled test rows show validation, which is optimistic if it chose the weights.")
    if "published" in headings:
        lines.append(f"Published figures are quoted, not measured here. Source: {summary.run.citation}")
    unscored = [name for name, stage in summary.stages.items() if not (stage.split or stage.measured_by_loss)]
    if unscored:
        lines.append(f"Finished, with no labelled rows to score: {', '.join(unscored)}.")
    if summary.unfinished:
        lines.append(f"Not finished: {', '.join(summary.unfinished)}.")
    return lines


def _accuracy_row(summary: RunSummary, stage: StageSummary) -> dict[str, Cell | None]:
    published = summary.published(stage)
    hard = _accuracy(stage.metric("hard_accuracy"), stage.metric("hard_n"))
    return {
        "model": Cell(stage.entry.model),
        "task": Cell(stage.entry.task),
        "accuracy": _accuracy(stage.metric("accuracy"), stage.metric("n")),
        "seeds": seeds_cell(stage),
        "vs baseline": _difference(summary, stage),
        "hard rows": hard and Cell(hard.text, f"{hard.detail} n={stage.metric('hard_n'):.0f}"),
        **{label: percent_cell(stage.metric(name)) for name, label in CONTROL_LABELS.items()},
        "calibration error": percent_cell(stage.metric("calibration_error")),
        "answered accuracy": _answered(stage),
        "published": None if published is None else Cell(f"{published:g}"),
        "rows": Cell(f"{stage.metric('n'):.0f}", stage.split or ""),
        "data": origin_cell(stage),
    }


def _kind(record: StageRecord) -> Cell:
    return Cell(record.kind, "" if record.method == record.kind else f"({record.method})")


def _lineage(record: StageRecord) -> str:
    return ", then ".join([record.base_model, *(f"{step.kind} on {step.data.describe()}" for step in record.ancestors)])


def percent_cell(share: float | None) -> Cell | None:
    return None if share is None else Cell(f"{100 * share:.1f}")


def _loss(loss: float | None) -> Cell:
    return Cell("-" if loss is None else f"{loss:.3f}")


def _accuracy(accuracy: float | None, n: float | None) -> Cell | None:
    if accuracy is None or not n:
        return None
    low, high = wilson_interval(accuracy, round(n))
    return Cell(f"{100 * accuracy:.1f}", f"({100 * low:.1f}-{100 * high:.1f})")


def _answered(stage: StageSummary) -> Cell | None:
    share = stage.metric("answered")
    if share is None:
        return None
    accuracy = _accuracy(stage.metric("answered_accuracy"), stage.metric("answered_n")) or Cell("-")
    return Cell(accuracy.text, f"{accuracy.detail} on {100 * share:.1f}% of rows".lstrip())


def seeds_cell(stage: StageSummary) -> Cell | None:
    if stage.planned_seeds == 1:
        return None
    done = len(stage.runs)
    count = str(done) if done == stage.planned_seeds else f"{done} of {stage.planned_seeds}"
    return Cell(count, "" if stage.spread is None else f"(sd {100 * stage.spread:.1f})")


def _difference(summary: RunSummary, stage: StageSummary) -> Cell | None:
    if stage.entry.baseline is None:
        return None
    baseline = summary.stages.get(stage.entry.baseline)
    if baseline is None:
        return Cell("-", f"({stage.entry.baseline} is not finished)")
    try:
        difference = difference_between(stage, baseline)
    except UserError as error:
        logger.warning("%s is not compared with %s: %s", stage.entry.name, baseline.entry.name, error)
        return Cell("-", f"(rows don't pair with {baseline.entry.name})")
    name = baseline.entry.model if baseline.entry.task == stage.entry.task else baseline.entry.name
    return difference_cell(difference, f" vs {name}")


def difference_cell(difference: Difference, against: str = "") -> Cell:
    direction = "better" if difference.value > 0 else "worse"
    return Cell(
        f"{100 * difference.value:+.1f}",
        f"({100 * difference.ci_low:+.1f} to {100 * difference.ci_high:+.1f}){against}",
        "within noise" if difference.within_noise else direction,
    )


def origin_cell(stage: StageSummary) -> Cell:
    origin = stage.record.data.origin
    short_label = ORIGIN_LABELS[origin].partition(",")[0]
    return Cell(
        short_label, "(after a stage on sample data)" if origin != "sample" and stage.follows_sample_data else ""
    )
