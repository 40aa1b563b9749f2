"""A stage's results, in the Hub's two forms: `model-index` and `.eval_results/*.yaml`."""

import re
from dataclasses import dataclass

from huggingface_hub import EvalResult, EvalResultEntry

from hf_storal.hub.figures import SCORE_LABELS, written_splits
from hf_storal.hub.markdown import one_line
from hf_storal.store.provenance import Provenance
from hf_storal.store.records import SPLIT_PREFIXES, StageRecord

RESULTS_FILE = ".eval_results/hf-storal.yaml"
# Not matching or BERTScore, which mean nothing without the model that measured them.
INDEXED_SCORES = ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "coverage", "order")


@dataclass(frozen=True)
class Score:
    split: str
    accuracy: float
    ci_low: float
    ci_high: float
    n: int

    def interval(self) -> str:
        return f"{100 * self.ci_low:.1f} to {100 * self.ci_high:.1f}"


def scores_of(record: StageRecord, with_further: bool = False) -> list[Score]:
    """One for each labelled split, in plain numbers: a numpy value writes YAML that won't load."""
    scores = []
    for split, prefix in (record.prefixes if with_further else SPLIT_PREFIXES).items():
        if f"{prefix}_accuracy" in record.results:
            accuracy, low, high, n = (
                float(record.results[f"{prefix}_{key}"]) for key in ("accuracy", "ci_low", "ci_high", "n")
            )
            scores.append(Score(split, accuracy, low, high, int(n)))
    return scores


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
    found = [(s.split, s.n, "accuracy", [s.accuracy, s.ci_low, s.ci_high]) for s in scores_of(record)]
    for written in written_splits(record):
        found += [
            (written.split, written.n, name, written.figures(name)) for name in INDEXED_SCORES if name in written.names
        ]
    return [
        EvalResult(
            task_type=task_type,
            dataset_type=dataset_id(record.data, split),
            dataset_name=one_line(record.data.describe()),
            dataset_config=record.data.config,
            dataset_split=split,
            metric_type=name,
            metric_name=SCORE_LABELS.get(name),
            metric_value=value,
            metric_args={"ci_low": low, "ci_high": high, "n": n},
        )
        for split, n, name, (value, low, high) in found
    ]


def result_entries(record: StageRecord) -> list[EvalResultEntry]:
    """Leaderboards gather these, so they are only for accuracy on a benchmark's own whole splits."""
    data = record.data
    return [
        EvalResultEntry(
            dataset_id=dataset_id(data, score.split),
            task_id=task_id(data.name, data.config, score.split),
            value=score.accuracy,
            notes=one_line(
                f"Accuracy on {score.n} rows of {data.describe()}; "
                f"95% interval {score.ci_low:.3f} to {score.ci_high:.3f}"
            ),
        )
        for score in scores_of(record)
        if whole_benchmark_id(data, score.split)
    ]
