"""The report's charts, as inline SVG. Text stays text, so the browser finds a font for Chinese."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, cycle, product
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hf_storal.errors import UserError
from hf_storal.evaluation.calibration import accuracy_curve, outcomes
from hf_storal.evaluation.report.formats import display_width
from hf_storal.evaluation.statistics import wilson_interval
from hf_storal.evaluation.summary import RunSummary, StageSummary
from hf_storal.store.records import CONTROL_LABELS
from hf_storal.text.words import one_line

BLUE, ORANGE, GREEN, GREY, INK = "#2458a6", "#c9611a", "#2a8068", "#8a919c", "#1f2630"
CONTROL_MARKS = {"chance": ("|", GREY), "tfidf_accuracy": ("s", ORANGE), "no_story_accuracy": ("^", GREEN)}
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hf-storal",  # the same run gives the same bytes
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e8ec",
    "legend.frameon": False,
}
WIDTH, LINE_HEIGHT = 3.8, 0.15  # in inches
COLUMNS = 46  # of text, in that width
CURVE_STYLES = list(product(("-", "--", ":", "-."), (BLUE, ORANGE, GREEN, "#8a4fa8", INK)))
CURVE_SHARES = np.linspace(0.05, 1, 96)  # below 5%, a single row swings the accuracy


def accuracy_chart(summary: RunSummary, stages: list[StageSummary]) -> str:
    """Each stage's accuracy and interval, beside its seeds, its controls and any published figure."""
    # Each name stands above its marks, so that a phone shows the whole axis.
    labels = [_wrapped(stage.name) for stage in stages]
    positions = list(accumulate(0.24 + LINE_HEIGHT * len(label.splitlines()) for label in labels))
    height = positions[-1] + 1.25
    with _drawing():
        figure = Figure((WIDTH, height))
        figure.subplots_adjust(left=0.03, right=0.96, bottom=0.5 / height, top=1 - 0.6 / height)
        axes = figure.subplots()
        for position, label, stage in zip(positions, labels, stages, strict=True):
            _draw_accuracy(axes, position, stage, summary.published(stage))
            axes.text(0.5, position - 0.11, label, va="bottom")
        axes.set(xlim=(0, 100), ylim=(positions[-1] + 0.15, 0), yticks=[], xlabel="accuracy (%)")
        axes.spines.left.set_visible(False)
        axes.grid(axis="x")
        _legend(axes)
        return _svg(figure)


def answered_chart(stages: list[StageSummary]) -> str | None:
    """Each stage's accuracy against the share of rows answered; None if no predictions have probabilities."""
    curves = [(stage, curve) for stage in stages if (curve := _mean_curve(stage)) is not None]
    if not curves:
        return None
    labels = [_wrapped(stage.name, COLUMNS - 6) for stage, _ in curves]
    below = 0.85 + sum(0.07 + LINE_HEIGHT * len(label.splitlines()) for label in labels)
    with _drawing():
        figure = Figure((WIDTH, 2.3 + below))
        figure.subplots_adjust(left=0.15, right=0.96, bottom=below / (2.3 + below), top=1 - 0.1 / (2.3 + below))
        axes = figure.subplots()
        handles = []
        for (stage, curve), (dashes, colour) in zip(curves, cycle(CURVE_STYLES)):
            handles += axes.plot(100 * CURVE_SHARES, 100 * curve, ls=dashes, c=colour, lw=1.5, clip_on=False)
            share, accuracy = stage.metric("answered"), stage.metric("answered_accuracy")
            if share is not None and accuracy is not None:
                axes.plot(100 * share, 100 * accuracy, "o", c=colour, ms=7, clip_on=False)
        if len(axes.lines) > len(curves):
            handles += axes.plot([], [], "o", c=GREY, ms=7)
            labels.append("threshold for unsure")
        axes.set(xlim=(0, 100), xlabel="rows answered, most confident first (%)", ylabel="accuracy (%)")
        axes.set_ylim(max(0, axes.get_ylim()[0] - 5), 100)
        axes.grid()
        figure.legend(handles, labels, loc="upper left", bbox_to_anchor=(0, (below - 0.5) / (2.3 + below)))
        return _svg(figure)


def _wrapped(name: str, columns: int = COLUMNS) -> str:
    """By columns, because matplotlib can't measure glyphs that only the browser has."""
    lines = [""]
    for character in one_line(name):
        lines += [""] * (display_width(lines[-1] + character) > columns)
        lines[-1] += character
    return "\n".join(lines)


def loss_chart(stage: StageSummary) -> str | None:
    """Training and validation loss by step, a line for each seed; None if nothing was trained."""
    histories = [_log_history(run.folder) for run in stage.runs]
    with _drawing():
        figure = Figure((WIDTH, 2.5))
        figure.subplots_adjust(left=0.14, right=0.96, bottom=0.18, top=0.86)
        axes = figure.subplots()
        for key, label, colour in (("loss", "training", BLUE), ("eval_loss", "validation", ORANGE)):
            for history in histories:
                points = {log["step"]: log[key] for log in history if key in log}
                if points:
                    marker = "o" if len(points) < 20 else ""
                    axes.plot(list(points), list(points.values()), marker=marker, ms=3, lw=1.2, c=colour, label=label)
        if not axes.lines:
            return None
        axes.set_xlabel("step")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(axis="y")
        _legend(axes)
        return _svg(figure)


def _draw_accuracy(axes: Axes, position: float, stage: StageSummary, published: float | None) -> None:
    def mark(share: float, marker: str, colour: str, label: str, **style: Any) -> None:
        axes.plot(100 * share, position, marker=marker, ls="", color=colour, label=label, clip_on=False, **style)

    accuracy, n = stage.score, round(stage.metric("n") or 0)
    mark(accuracy, "o", BLUE, "accuracy", ms=7, zorder=3)
    interval = [100 * bound for bound in wilson_interval(accuracy, n)]
    axes.plot(interval, [position] * 2, color=BLUE, alpha=0.22, lw=9, solid_capstyle="butt", label="95% interval")
    if stage.spread is not None:
        for seed_accuracy in stage.seed_scores:
            mark(seed_accuracy, "|", BLUE, "one seed", ms=9)
    for name, (marker, colour) in CONTROL_MARKS.items():
        if (share := stage.metric(name)) is not None:
            mark(share, marker, colour, CONTROL_LABELS[name], fillstyle="none", mew=1.4, ms=14 if marker == "|" else 6)
    if published is not None:
        mark(published / 100, "x", INK, "published, other rows" if stage.follows_papers_rule else "published", zorder=4)


def _mean_curve(stage: StageSummary) -> np.ndarray | None:
    """Accuracy at each of CURVE_SHARES, as the mean over seeds."""
    curves = []
    for result in stage.results:
        rows = [row for row in result.predictions if row.get("label") is not None]
        if not rows or not all("probabilities" in row for row in rows):
            return None
        curves.append(np.interp(CURVE_SHARES, *accuracy_curve(*outcomes(rows))))
    return np.mean(curves, axis=0) if curves else None


def _log_history(folder: Path) -> list[dict[str, float]]:
    path = folder / "trainer_state.json"
    try:
        return json.loads(path.read_text(encoding="utf-8"))["log_history"] if path.is_file() else []
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"{path}: not a Trainer's state ({error})") from None


def _legend(axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    distinct = dict(zip(labels, handles, strict=True))
    axes.legend(
        distinct.values(),
        distinct,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        borderaxespad=0.2,
        columnspacing=1,
    )


@contextmanager
def _drawing() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        yield


def _svg(figure: Figure) -> str:
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    document = buffer.getvalue()
    return document[document.index("<svg") :]
