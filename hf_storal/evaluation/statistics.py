"""Intervals and paired tests for accuracy. The unit of evidence is always the row, however many seeds scored it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

SIGNIFICANCE = 0.05
QUANTILE = 1 - SIGNIFICANCE / 2


@dataclass(frozen=True)
class Difference:
    """Accuracy of A minus accuracy of B on the same rows."""

    value: float
    ci_low: float
    ci_high: float
    p_value: float

    @property
    def within_noise(self) -> bool:
        return self.p_value >= SIGNIFICANCE


def wilson_interval(accuracy: float, n: int) -> tuple[float, float]:
    """Spelled out because scipy's takes whole counts only, and a mean over seeds is not one."""
    weight = float(stats.norm.ppf(QUANTILE)) ** 2 / n
    centre = (accuracy + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * accuracy * (1 - accuracy) + weight**2 / 4) / (1 + weight)
    return (centre - margin if accuracy > 0 else 0.0), (centre + margin if accuracy < 1 else 1.0)


def mcnemar_p_value(only_a: int, only_b: int) -> float:
    """The exact two-sided test, from the counts of rows that just one of two models gets right."""
    return float(stats.binomtest(only_a, only_a + only_b).pvalue) if only_a + only_b else 1.0


def paired_difference(a: Sequence[Sequence[bool]], b: Sequence[Sequence[bool]]) -> Difference:
    """Compare two models, each given as [seeds, rows] of whether the row was right.

    With one seed each, this is the Bonett-Price interval and McNemar's exact test. With more, each row counts once,
    at its mean over seeds, and the variance between seeds is added to that between rows.
    """
    sides = [np.asarray(a, dtype=float), np.asarray(b, dtype=float)]
    gains = sides[0].mean(axis=0) - sides[1].mean(axis=0)
    # One made-up win and one loss keep the interval open when the models hardly ever disagree.
    padded = np.append(gains, [1, -1])
    seed_terms = [(side.mean(axis=1).var(ddof=1) / len(side), len(side) - 1) for side in sides if len(side) > 1]
    variance = padded.var() / len(padded) + sum(term for term, _ in seed_terms)
    # Welch-Satterthwaite: a spread estimated from few seeds gives heavier tails.
    doubt = sum(term**2 / freedom for term, freedom in seed_terms)
    distribution = stats.t(variance**2 / doubt) if doubt else stats.norm()
    centre, error = float(padded.mean()), math.sqrt(variance)
    margin = float(distribution.ppf(QUANTILE)) * error
    if seed_terms:
        p_value = 2 * float(distribution.sf(abs(centre) / error))
    else:
        p_value = mcnemar_p_value(int((gains > 0).sum()), int((gains < 0).sum()))
    return Difference(float(gains.mean()), max(-1.0, centre - margin), min(1.0, centre + margin), p_value)
