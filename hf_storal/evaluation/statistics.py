"""Intervals and paired tests. The unit of evidence is always the row, however many seeds scored it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy import stats

from hf_storal.errors import UserError
from hf_storal.evaluation.copies import right_places

SIGNIFICANCE = 0.05
QUANTILE = 1 - SIGNIFICANCE / 2
RESAMPLES = 2000
RESAMPLES_AT_ONCE = 100

Key = TypeVar("Key")
BySeed = Sequence[Any] | np.ndarray  # [seeds, rows]


@dataclass(frozen=True)
class Difference:
    """A's accuracy or mean score minus B's, on the same rows."""

    value: float
    ci_low: float
    ci_high: float
    p_value: float

    @property
    def within_noise(self) -> bool:
        return self.p_value >= SIGNIFICANCE

    def __neg__(self) -> "Difference":
        return Difference(0 - self.value, 0 - self.ci_high, 0 - self.ci_low, self.p_value)  # no tie shows as -0.0


def corrected(differences: Mapping[Key, Difference]) -> dict[Key, Difference]:
    """With Holm's p-values: the chance of any false verdict among them all is 5%. The intervals stay each one's own."""
    found, least = {}, 0.0
    for place, (key, each) in enumerate(sorted(differences.items(), key=lambda item: item[1].p_value)):
        least = max(least, min(1.0, (len(differences) - place) * each.p_value))
        found[key] = replace(each, p_value=least)
    return found


def accuracy_with_interval(
    predictions: Sequence[int], references: Sequence[int], candidates: Sequence[Sequence[str]] | None = None
) -> dict[str, float]:
    """With each row's `candidates`, a copy of the right text is right too."""
    answers = [[label] for label in references]
    if candidates is not None:
        answers = [right_places(texts, label) for texts, label in zip(candidates, references, strict=True)]
    return accuracy_metrics([picked in right for picked, right in zip(predictions, answers, strict=True)])


def accuracy_metrics(right: Sequence[bool] | np.ndarray) -> dict[str, float]:
    if not (n := len(right)):
        raise UserError("no labelled rows to measure accuracy on")
    accuracy = int(sum(right)) / n
    low, high = wilson_interval(accuracy, n)
    return {"accuracy": accuracy, "ci_low": low, "ci_high": high, "n": n}


def subset_metrics(name: str, right: Sequence[bool] | np.ndarray) -> dict[str, float]:
    """Of some of a split's rows, which may be none."""
    return {f"{name}_{key}": value for key, value in (accuracy_metrics(right) if len(right) else {"n": 0}).items()}


def wilson_interval(accuracy: float, n: int) -> tuple[float, float]:
    """Spelled out because scipy's takes whole counts only, and a mean over seeds is not one."""
    weight = float(stats.norm.ppf(QUANTILE)) ** 2 / n
    centre = (accuracy + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * accuracy * (1 - accuracy) + weight**2 / 4) / (1 + weight)
    return (centre - margin if accuracy > 0 else 0.0), (centre + margin if accuracy < 1 else 1.0)


def mcnemar_p_value(only_a: int, only_b: int) -> float:
    """The exact two-sided test, from the counts of rows that just one of two models gets right."""
    return float(stats.binomtest(only_a, only_a + only_b).pvalue) if only_a + only_b else 1.0


def paired_difference(a: BySeed, b: BySeed) -> Difference:
    """Compare two models, by whether each row was right.

    With one seed each, this is the Bonett-Price interval and McNemar's exact test. With more, each row counts once,
    at its mean over seeds, and the variance between seeds is added to that between rows.
    """
    sides = [np.asarray(a, dtype=float), np.asarray(b, dtype=float)]
    gains = sides[0].mean(axis=0) - sides[1].mean(axis=0)
    # One made-up win and one loss keep the interval open when the models hardly ever disagree.
    padded = np.append(gains, [1, -1])
    centre = float(padded.mean())
    margin, p_value = _t_test(centre, padded.var() / len(padded), sides)
    if len(a) == len(b) == 1:
        p_value = mcnemar_p_value(int((gains > 0).sum()), int((gains < 0).sum()))
    return Difference(float(gains.mean()), max(-1.0, centre - margin), min(1.0, centre + margin), p_value)


def bootstrap_interval(values: Sequence[float] | np.ndarray) -> tuple[float, float]:
    """The percentile interval of the mean. It is seeded, and the values' order changes nothing."""
    ordered = np.sort(values)
    means = np.concatenate([ordered[draws].mean(axis=1) for draws in _draws(len(ordered), len(ordered))])
    low, high = np.quantile(means, [1 - QUANTILE, QUANTILE])
    return float(low), float(high)


def sign_flip_p_value(gains: np.ndarray) -> float:
    """The two-sided paired permutation test. Unlike the bootstrap, it is never sure of a handful of rows."""
    ordered = np.sort(gains)
    totals = np.concatenate([(2 * draws - 1) @ ordered for draws in _draws(2, len(ordered))])
    return float(1 + (np.abs(totals) >= abs(ordered.sum()) - 1e-9).sum()) / (1 + RESAMPLES)


def mean_difference(a: BySeed, b: BySeed) -> Difference:
    """Compare two models, by a score of each row.

    With one seed each, this is the bootstrap interval and the permutation test. With more, it is as for accuracy.
    """
    sides = [np.asarray(a, dtype=float), np.asarray(b, dtype=float)]
    gains = sides[0].mean(axis=0) - sides[1].mean(axis=0)
    value = math.fsum(gains) / len(gains)
    shuffled = sign_flip_p_value(gains)
    if len(a) == len(b) == 1:
        return Difference(value, *bootstrap_interval(gains), shuffled)
    margin, p_value = _t_test(value, gains.var() / len(gains), sides)
    return Difference(value, value - margin, value + margin, max(p_value, shuffled))


def _t_test(centre: float, row_variance: float, sides: Sequence[np.ndarray]) -> tuple[float, float]:
    """The interval's half-width and the p-value, with the variance between each side's seeds added."""
    seed_terms = [(side.mean(axis=1).var(ddof=1) / len(side), len(side) - 1) for side in sides if len(side) > 1]
    variance = row_variance + sum(term for term, _ in seed_terms)
    if not variance:
        return 0.0, float(not centre)
    # Welch-Satterthwaite: a spread estimated from few seeds gives heavier tails.
    doubt = sum(term**2 / freedom for term, freedom in seed_terms)
    distribution, error = stats.t(variance**2 / doubt) if doubt else stats.norm(), math.sqrt(variance)
    return float(distribution.ppf(QUANTILE)) * error, 2 * float(distribution.sf(abs(centre) / error))


def _draws(choices: int, rows: int) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(0)
    for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
        yield generator.integers(choices, size=(RESAMPLES_AT_ONCE, rows))
