"""How a record keys and names a split's figures, of choices and of written text."""

from collections.abc import Mapping
from dataclasses import dataclass

from hf_storal.inference.pickers.blend_record import OVERLAP
from hf_storal.store.records import SPLIT_PREFIXES, StageRecord

ACCURACY = "accuracy"
WRITING_CONTROLS = ("nearest", "fixed")
PAIRED_SCORES = ("bleu_2", "matching")  # those that are tested against the controls and a baseline
WRITING_HEADLINE = PAIRED_SCORES[0]  # every split of written text has it
SCORE_LABELS = {
    **{f"bleu_{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)},
    "bert_score": "BERTScore",
    **{name: name for name in ("matching", "coverage", "order", "copied")},
    **{f"{name}_{n}": f"{name}-{n}" for name in ("repetition", "distinct") for n in (1, 2, 3, 4)},
    "length": "length",
}
MEASURED_BY = {"matching": "judge", "bert_score": "bert_score"}  # the setting that names a score's model


def measuring_model(record: StageRecord, setting: str) -> str | None:
    """A record leaves out a setting that has its default."""
    return {"judge": OVERLAP, **record.settings}.get(setting)


@dataclass(frozen=True)
class SplitFigures:
    """What a record keeps of a split's result."""

    split: str
    metrics: Mapping[str, float]  # without the split's prefix

    @property
    def n(self) -> int:
        return int(self.metrics["n"])

    @property
    def names(self) -> list[str]:
        return [name for name in (ACCURACY, *SCORE_LABELS) if name in self.metrics]

    @property
    def controls(self) -> list[str]:
        return [control for control in WRITING_CONTROLS if score_key(WRITING_HEADLINE, control) in self.metrics]

    @property
    def paired(self) -> list[str]:
        return [name for name in PAIRED_SCORES if name in self.metrics]

    def figures(self, key: str) -> list[float]:
        """A value and its interval, in plain numbers: a numpy value writes YAML that won't load."""
        return [float(self.metrics[part]) for part in interval_keys(key)]

    def interval(self, key: str) -> str:
        return " to ".join(shown(key, bound) for bound in self.figures(key)[1:])

    def score(self, name: str, control: str = "") -> str:
        key = score_key(name, control)
        return f"{shown(key, self.metrics[key])} ({self.interval(key)})"

    def gain(self, name: str, control: str) -> str:
        key = gain_key(name, control)
        gap, low, high = (100 * value for value in self.figures(key))
        return f"{gap:+z.1f} ({low:+.1f} to {high:+.1f}), p = {self.metrics[f'{key}_p_value']:.2g}"


def score_key(name: str, control: str = "") -> str:
    return f"{control}_{name}" if control else name


def interval_keys(key: str) -> list[str]:
    """Of a figure and of its two bounds."""
    stem = "" if key == ACCURACY else f"{key}_"
    return [key, f"{stem}ci_low", f"{stem}ci_high"]


def gain_key(name: str, control: str) -> str:
    return f"{name}_vs_{control}"


def is_written_metric(key: str) -> bool:
    for control in WRITING_CONTROLS:
        key = key.removeprefix(f"{control}_")
    return any(key == name or key.startswith(f"{name}_") for name in SCORE_LABELS)


def shown(key: str, value: float) -> str:
    """Length in words, and the others in percent."""
    return f"{value if key.endswith('length') else 100 * value:.1f}"


def splits_with(record: StageRecord, *names: str, with_further: bool = False) -> list[SplitFigures]:
    """Those that have any of these metrics."""
    splits = []
    for split, prefix in (record.prefixes if with_further else SPLIT_PREFIXES).items():
        start = f"{prefix}_"
        metrics = {key.removeprefix(start): value for key, value in record.results.items() if key.startswith(start)}
        if metrics.keys() & names:
            splits.append(SplitFigures(split, metrics))
    return splits
