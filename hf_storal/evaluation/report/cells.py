"""A run's figures as table cells. The terminal, Markdown and HTML all show these same words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hf_storal.evaluation.report.standings import Standings
from hf_storal.evaluation.statistics import SIGNIFICANCE, Difference, wilson_interval
from hf_storal.evaluation.summary import StageSummary
from hf_storal.hub.figures import ACCURACY, shown
from hf_storal.store.records import ORIGIN_LABELS


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    verdict: str = ""  # better, worse, or within noise; beside a name, its marks
    parts: tuple[tuple[str, str], ...] = ()  # the detail in named pieces, which CSV gives a column each
    is_missing: bool = False  # its dash stands for no value, and is not a user's text

    @classmethod
    def missing(cls, reason: str = "") -> "Cell":
        return cls("-", reason and f"({reason})", is_missing=True)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.text, self.detail, self.verdict and f"({self.verdict})"]))


Table = list[dict[str, Cell]]  # rows with the same columns, by heading


def filled(rows: Sequence[Mapping[str, Cell | None]]) -> Table:
    """Columns that none of these rows fills are left out."""
    used = {heading for row in rows for heading, cell in row.items() if cell}
    headings = [heading for heading in dict.fromkeys(key for row in rows for key in row) if heading in used]
    return [{heading: row.get(heading) or Cell.missing() for heading in headings} for row in rows]


def percent_cell(share: float | None) -> Cell | None:
    return None if share is None else Cell(f"{100 * share:.1f}")


def interval_cell(name: str, *figures: float) -> Cell:
    value, low, high = (shown(name, figure) for figure in figures)
    return Cell(value, f"({low}-{high})", parts=(("low", low), ("high", high)))


def accuracy_cell(accuracy: float | None, n: float | None) -> Cell | None:
    if accuracy is None or not n:
        return None
    return interval_cell(ACCURACY, accuracy, *wilson_interval(accuracy, round(n)))


def seeds_cell(stage: StageSummary) -> Cell | None:
    if stage.planned_seeds == 1:
        return None
    done = len(stage.runs)
    count = str(done) if done == stage.planned_seeds else f"{done} of {stage.planned_seeds}"
    if stage.spread is None:
        return Cell(count)
    return Cell(count, f"(sd {100 * stage.spread:.1f})", parts=(("sd", f"{100 * stage.spread:.1f}"),))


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
            ("low", f"{100 * difference.ci_low:.1f}"),
            ("high", f"{100 * difference.ci_high:.1f}"),
            ("p", str(float(difference.p_value))),  # whole, since rounding may carry it across a threshold
            *([("stage", against.removeprefix(" vs "))] if against else []),
        ),
    )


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
