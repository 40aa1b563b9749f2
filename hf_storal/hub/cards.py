"""A stage's model card and result file, generated from its record."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import yaml
from huggingface_hub import EvalResult, EvalResultEntry, ModelCardData, eval_result_entries_to_yaml

from hf_storal.errors import UserError
from hf_storal.hub.figures import (
    ACCURACY,
    SCORE_LABELS,
    WRITING_HEADLINE,
    interval_keys,
    is_written_metric,
    splits_with,
)
from hf_storal.hub.markdown import Verbatim, escape_unless_verbatim
from hf_storal.hub.public_record import public_record
from hf_storal.hub.usage import usage_example, usage_of
from hf_storal.store.records import CARD_FILE, CONTROL_LABELS, Provenance, StageRecord
from hf_storal.store.replacing import write_text
from hf_storal.text.words import one_line

RESULTS_FILE = ".eval_results/hf-storal.yaml"
# In `model-index`. Not matching or BERTScore, which mean nothing without the model that measured them.
INDEXED = (ACCURACY, "bleu_1", "bleu_2", "bleu_3", "bleu_4", "coverage", "order")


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
    usage, chain = usage_of(record), [*record.ancestors, record]
    title = one_line(f"{record.base_model.rpartition('/')[2]}: {record.kind} stage on {record.data.describe()}")
    in_accuracy_table = {
        f"{prefix}_{key}"
        for prefix in record.prefixes.values()
        for key in (*interval_keys(ACCURACY), "n", *CONTROL_LABELS)
    }
    measured = {name.partition("_")[2] for name in record.results}
    written = splits_with(record, WRITING_HEADLINE, with_further=True)
    in_written_table = {name for name in record.results if written and is_written_metric(name.partition("_")[2])}
    in_tables = in_accuracy_table | in_written_table
    return _template().render(
        record=record,
        chain=chain,
        title=title,
        metadata=_metadata(chain, title, usage.task).to_yaml(),
        usage=usage,
        example=usage_example(record, repo_id),
        is_benchmark=benchmark_id(record.data) is not None,
        scores=splits_with(record, ACCURACY, with_further=True),
        written=written,
        labels=SCORE_LABELS,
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
        tags=[
            "hf-storal",
            task,
            *(["model-labelled"] if any(stage.settings.get("teacher") for stage in chain) else []),
        ],
        model_name=title if results else None,
        eval_results=results or None,
    )


def benchmark_id(data: Provenance) -> str | None:
    return data.benchmark_id if data.origin == "official" else None


def whole_benchmark_id(data: Provenance, split: str) -> str | None:
    return None if split == data.partial_split else benchmark_id(data)


def dataset_id(data: Provenance, split: str) -> str:
    """The benchmark's id for a whole official split; for anything else, an id that names only these rows."""
    origin = "other" if data.origin == "official" else data.origin
    return whole_benchmark_id(data, split) or f"unofficial/{origin}-{data.digest[:12] or 'data'}"


def task_id(name: str, config: str | None, split: str) -> str:
    """The same in a model's results and in the data set's `eval.yaml`, whoever's namespace the data is in."""
    parts = [name.rpartition("/")[2], config or "", split]
    return "_".join(re.findall(r"[a-z0-9]+", " ".join(parts).lower()))


def model_index_results(record: StageRecord, task_type: str) -> list[EvalResult]:
    return [
        EvalResult(
            task_type=task_type,
            dataset_type=dataset_id(record.data, found.split),
            dataset_name=one_line(record.data.describe()),
            dataset_config=record.data.config,
            dataset_split=found.split,
            metric_type=name,
            metric_name=SCORE_LABELS.get(name),
            metric_value=value,
            metric_args={"ci_low": low, "ci_high": high, "n": found.n},
        )
        for found in splits_with(record, ACCURACY, WRITING_HEADLINE)
        for name, (value, low, high) in ((name, found.figures(name)) for name in INDEXED if name in found.names)
    ]


def result_entries(record: StageRecord) -> list[EvalResultEntry]:
    """Leaderboards gather these, so they are only for accuracy on a benchmark's own whole splits."""
    data = record.data
    return [
        EvalResultEntry(
            dataset_id=dataset_id(data, found.split),
            task_id=task_id(data.name, data.config, found.split),
            value=accuracy,
            notes=one_line(f"Accuracy on {found.n} rows of {data.describe()}; 95% interval {low:.3f} to {high:.3f}"),
        )
        for found in splits_with(record, ACCURACY)
        if whole_benchmark_id(data, found.split)
        for accuracy, low, high in [found.figures(ACCURACY)]
    ]


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        finalize=escape_unless_verbatim,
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
