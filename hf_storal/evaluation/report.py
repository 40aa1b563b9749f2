"""A run's report: `report.md`, and `report.html`, which adds charts and needs no other file."""

import contextlib
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from hf_storal.errors import UserError
from hf_storal.evaluation.cells import accuracy_table, loss_table, notes, stage_table
from hf_storal.evaluation.charts import accuracy_chart, answered_chart, loss_chart
from hf_storal.evaluation.mistakes import confident_mistakes
from hf_storal.evaluation.summary import summarize
from hf_storal.evaluation.writing.cells import gain_table, score_table
from hf_storal.evaluation.writing.examples import drawn_examples
from hf_storal.hub import markdown
from hf_storal.writing import replacing

SIGNATURE = "Written by hf-storal report, which replaces this file each time."
REPORT_FILES = ("report.md", "report.html")


def own_reports(folder: str | Path) -> list[Path]:
    paths = [Path(folder) / name for name in REPORT_FILES]
    return [path for path in paths if path.is_file() and SIGNATURE.encode() in path.read_bytes()]


def delete_report(folder: str | Path) -> None:
    for path in own_reports(folder):
        path.unlink()


def write_report(run_dir: str | Path) -> list[Path]:
    """Write both files into a run's or a single stage's folder, and return their paths."""
    summary = summarize(run_dir)
    paths = [Path(run_dir) / name for name in REPORT_FILES]
    for path in paths:
        if path.exists() and path not in own_reports(run_dir):
            raise UserError(f"{path}: hf-storal did not write this file and won't replace it; move it first")
    stages, tasks = summary.stages.values(), summary.by_task()
    tables = {task: accuracy_table(summary, group) for task, group in tasks.items()}
    writers = summary.by_task(writes=True)
    written = {task: [score_table(group), gain_table(summary, group)] for task, group in writers.items()}
    context = {
        "signature": SIGNATURE,
        "run": summary.run,
        "stages": stages,
        "unfinished": summary.unfinished,
        "accuracy_tables": tables,
        "written_tables": written,
        "examples": {task: drawn for task, group in writers.items() if (drawn := drawn_examples(group))},
        "loss_table": loss_table(summary),
        "stage_table": stage_table(summary),
        "notes": notes(summary, [*tables.values(), *(table for pair in written.values() for table in pair)]),
        "sources": dict.fromkeys((s.record.data.describe(), s.record.data.credit) for s in stages),
        "warnings": summary.warnings,
        "mistakes": [(stage, rows) for stage in stages if (rows := confident_mistakes(stage))],
        "accuracy_charts": {task: accuracy_chart(summary, group) for task, group in tasks.items()},
        "answered_charts": {task: answered_chart(group) for task, group in tasks.items()},
        "loss_charts": {stage.entry.name: chart for stage in stages if (chart := loss_chart(stage))},
    }
    with contextlib.ExitStack() as both:  # so that the two are never of different runs
        for path in paths:
            page = _environment(path).get_template(f"{path.name}.jinja").render(context)
            both.enter_context(replacing(path)).write_bytes(page.encode())
    return paths


def _environment(path: Path) -> Environment:
    """Every value is escaped for the file's format, so that a template can't forget to."""
    is_html = path.suffix == ".html"
    return Environment(
        loader=PackageLoader("hf_storal.evaluation"),
        autoescape=is_html,
        finalize=None if is_html else markdown.escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
