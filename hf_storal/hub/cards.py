"""A stage's model card and result file, generated from its record."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import yaml
from huggingface_hub import ModelCardData, eval_result_entries_to_yaml

from hf_storal.errors import UserError
from hf_storal.hub.figures import SCORE_LABELS, is_written_metric, written_splits
from hf_storal.hub.markdown import escape, one_line
from hf_storal.hub.public_record import public_record
from hf_storal.hub.results import (
    RESULTS_FILE,
    benchmark_id,
    model_index_results,
    result_entries,
    scores_of,
)
from hf_storal.hub.usage import task_of, usage_example
from hf_storal.store.records import CARD_FILE, CONTROL_LABELS, StageRecord
from hf_storal.store.replacing import write_text


class Verbatim(str):
    """The only text that the template leaves unescaped."""


def write_card(folder: str | Path, record: StageRecord, repo_id: str | None = None) -> None:
    """Write `README.md` and, if the stage measured an accuracy on a benchmark, `.eval_results/`."""
    record = public_record(record)
    write_text(Path(folder) / CARD_FILE, render_card(record, repo_id))
    results_path = Path(folder) / RESULTS_FILE
    if results := render_results(record):
        results_path.parent.mkdir(exist_ok=True)
        write_text(results_path, results)
    else:
        results_path.unlink(missing_ok=True)


def read_card(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise UserError(f"{path}: not UTF-8; save it in that encoding") from None


def render_results(record: StageRecord) -> str:
    entries = eval_result_entries_to_yaml(result_entries(record))
    return yaml.safe_dump(entries, allow_unicode=True, sort_keys=False) if entries else ""


def render_card(record: StageRecord, repo_id: str | None) -> str:
    """It shows all that `record` holds. That of a whole record is the card that earlier releases stored."""
    task, chain = task_of(record), [*record.ancestors, record]
    title = one_line(f"{record.base_model.rpartition('/')[2]}: {record.kind} stage on {record.data.describe()}")
    in_accuracy_table = {
        f"{prefix}_{key}"
        for prefix in record.prefixes.values()
        for key in ("accuracy", "ci_low", "ci_high", "n", *CONTROL_LABELS)
    }
    measured = {name.partition("_")[2] for name in record.results}
    written = written_splits(record, with_further=True)
    in_written_table = {name for name in record.results if written and is_written_metric(name.partition("_")[2])}
    in_tables = in_accuracy_table | in_written_table
    return _template().render(
        record=record,
        chain=chain,
        title=title,
        metadata=_metadata(chain, title, task.name).to_yaml(),
        task=task,
        usage=usage_example(record, repo_id),
        is_benchmark=benchmark_id(record.data) is not None,
        scores=scores_of(record, with_further=True),
        written=written,
        labels=SCORE_LABELS,
        prefixes=record.prefixes,
        controls={key: label for key, label in CONTROL_LABELS.items() if key in measured},
        other_results={name: value for name, value in record.results.items() if name not in in_tables},
    )


def _metadata(chain: list[StageRecord], title: str, task: str) -> ModelCardData:
    record = chain[-1]
    results = model_index_results(record, task)
    return ModelCardData(
        library_name="transformers",
        # The Hub rejects a card whose base model is not one of its ids.
        base_model=None if record.base_model_is_local else record.base_model,
        language=sorted({stage.data.language for stage in chain if stage.data.language}) or None,
        datasets=sorted({hub_id for stage in chain if (hub_id := benchmark_id(stage.data))}) or None,
        tags=["hf-storal", task],
        model_name=title if results else None,
        eval_results=results or None,
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        finalize=lambda value: value if isinstance(value, Verbatim) else escape(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(verbatim=Verbatim, percent=_percent, number=_number, listing=_listing)
    return environment.from_string((files("hf_storal.hub") / "model_card.md.jinja").read_text(encoding="utf-8"))


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _listing(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items() if value is not None) or "none"
