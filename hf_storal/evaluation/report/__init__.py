"""A run's report: `report.md`, `report.html`, which adds charts and needs no other file, and its tables' files."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from hf_storal.evaluation.report.cells import Cell, Table, filled
from hf_storal.evaluation.report.charts import accuracy_chart, answered_chart, loss_chart
from hf_storal.evaluation.report.conclusions import conclusions
from hf_storal.evaluation.report.details import files_table, settings_tables, stage_table
from hf_storal.evaluation.report.examples import confident_mistakes, drawn_examples
from hf_storal.evaluation.report.formats import as_csv, as_markdown, as_text
from hf_storal.evaluation.report.group_tables import group_table, side_by_side
from hf_storal.evaluation.report.latex import as_latex
from hf_storal.evaluation.report.panels import page_panels, without, wrapping
from hf_storal.evaluation.report.standings import standings_of
from hf_storal.evaluation.report.tables import accuracy_table, gain_table, loss_table, notes, writing_table
from hf_storal.evaluation.summary import summarize
from hf_storal.hub.figures import PAIRED_SCORES
from hf_storal.hub.markdown import escape_unless_verbatim
from hf_storal.store import older
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.replacing import naming_failures
from hf_storal.text.words import one_line

logger = logging.getLogger(__name__)

REPORT_FILES = ("report.md", "report.html")
PATIENCE = 60  # in seconds, for another worker that is writing or deleting it


def _output(folder: str | Path) -> OutputFolder:
    return OutputFolder(Path(folder), REPORT_FILES[0], tenant="report", older=older.report_files)


def has_report(folder: str | Path) -> bool:
    with contextlib.suppress(FileNotFoundError):  # another worker is deleting it
        return any((Path(folder) / name).exists() for name in _output(folder).written())
    return False


def delete_report(folder: str | Path) -> None:
    if has_report(folder):
        with _output(folder).locked(PATIENCE):
            _output(folder).clear()


def write_report(run_dir: str | Path, group_by: Sequence[str] = ()) -> list[Path]:
    """Write the report into a run's or a single stage's folder, and return the paths of its two pages.

    Its tables go beside them, as `report-NAME.csv` and `report-NAME.tex`. `group_by` names columns of the user's.
    """
    summary, folder = summarize(run_dir), Path(run_dir)
    stages, tasks, writers = summary.stages.values(), standings_of(summary), standings_of(summary, writes=True)
    accuracies = {name: accuracy_table([task]) for name, task in tasks.items()}
    written = {name: [writing_table(task), gain_table(task)] for name, task in writers.items()}
    settings = settings_tables(summary)
    tables = {
        "results": accuracy_table(tasks.values()),
        "groups": group_table(summary, group_by),
        "writing": _joined([scores for scores, _ in written.values()]),
        "gains": _joined([gains for _, gains in written.values()]),
        "losses": loss_table(summary),
        "settings": _joined([[{"task": Cell(task), **row} for row in rows] for task, rows in settings.items()]),
        "stages": stage_table(summary),
        "files": files_table(summary),
    }
    groups = side_by_side(tables["groups"])
    context = {
        "run": summary.run,
        "as_markdown": as_markdown,
        "panels": page_panels,
        "wrapping": wrapping,
        "group_tables": groups,
        "conclusions": conclusions(summary, [*tasks.values(), *writers.values()]),
        "stages": stages,
        "unfinished": summary.unfinished,
        "tables": tables,
        "accuracy_tables": accuracies,
        "written_tables": written,
        "settings_tables": settings,
        "examples": {name: drawn for name, task in writers.items() if (drawn := drawn_examples(task.stages))},
        "notes": notes(summary, [tables[name] for name in ("results", "writing", "gains")]),
        "sources": dict.fromkeys((s.record.data.describe(), s.record.data.credit) for s in stages),
        "warnings": summary.grouped_warnings,
        "mistakes": [(stage, rows) for stage in stages if (rows := confident_mistakes(stage))],
        "accuracy_charts": {name: accuracy_chart(summary, task.stages) for name, task in tasks.items()},
        "answered_charts": {name: answered_chart(task.stages) for name, task in tasks.items()},
        "loss_charts": {stage.name: chart for stage in stages if (chart := loss_chart(stage))},
    }
    paths = [folder / name for name in REPORT_FILES]
    pages = {path: _environment(path).get_template(f"{path.name}.jinja").render(context).encode() for path in paths}
    table_files = {}
    for name, table in tables.items():
        if table:
            table_files[folder / f"report-{name}.csv"] = as_csv(table)
            table_files[folder / f"report-{name}.tex"] = as_latex(groups if name == "groups" else _by_task(table))
    _write(folder, pages | table_files)
    logger.info("its tables: %s", ", ".join(path.name for path in table_files) or "none")
    return paths


def results_table(run_dir: str | Path) -> str:
    """The plain text that ends a run."""
    summary = summarize(run_dir)
    tasks, writers = standings_of(summary).values(), standings_of(summary, writes=True).values()
    tables = [accuracy_table(tasks)]
    for task in writers:
        tables += [writing_table(task, intervals=PAIRED_SCORES), gain_table(task)]
    first = "\n".join(map(one_line, conclusions(summary, [*tasks, *writers])))
    blocks = [as_text(table) for table in (loss_table(summary), *tables) if table]
    blocks += [f"{one_line(title)}\n{as_text(table)}" for title, table in side_by_side(group_table(summary)).items()]
    warnings = [one_line(f"Warning, {names}: {text}") for names, text in summary.grouped_warnings]
    return "\n\n".join(filter(None, [first, *blocks, "\n".join(notes(summary, tables)), "\n".join(warnings)]))


def _joined(tables: list[Table]) -> Table:
    return filled([row for table in tables for row in table])


def _by_task(table: Table) -> dict[str, Table]:
    tasks: dict[str, Table] = {}
    for row in table:
        tasks.setdefault(row["task"].text if "task" in row else "", []).append(row)
    return {task: without(rows, "task") for task, rows in tasks.items()}


def _write(folder: Path, files: dict[Path, bytes]) -> None:
    output = _output(folder)
    with output.locked(PATIENCE):
        output.refuse_taken(path.name for path in files if not (path.is_file() and path.read_bytes() == files[path]))
        with output.writing() as scratch:
            for path, content in files.items():
                with naming_failures(path):
                    (scratch / path.name).write_bytes(content)


def _environment(path: Path) -> Environment:
    """Every value is escaped for the file's format, so that a template can't forget to."""
    is_html = path.suffix == ".html"
    return Environment(
        loader=PackageLoader(__name__),
        autoescape=is_html,
        finalize=None if is_html else escape_unless_verbatim,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
