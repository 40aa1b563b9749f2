import numpy as np
import pytest
from scipy import stats

from hf_storal.evaluation.statistics import mcnemar_p_value, paired_difference, wilson_interval


def outcomes(both, only_a, only_b, neither):
    counts = [both, only_a, only_b, neither]
    return np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts)


@pytest.mark.parametrize(("right", "n"), [(0, 1), (1, 1), (0, 20), (20, 20), (7, 10), (293, 421), (1695, 1871)])
def test_wilson_interval_agrees_with_scipy(right, n):
    expected = stats.binomtest(right, n).proportion_ci(method="wilson")
    low, high = wilson_interval(right / n, n)
    assert (low, high) == pytest.approx((expected.low, expected.high))
    assert 0 <= low <= right / n <= high <= 1


@pytest.mark.parametrize(("only_a", "only_b"), [(0, 0), (1, 7), (6, 0), (5, 5), (121, 59), (6, 16)])
def test_mcnemar_is_twice_the_binomial_tail(only_a, only_b):
    expected = min(1, 2 * stats.binom.cdf(min(only_a, only_b), only_a + only_b, 0.5))
    assert mcnemar_p_value(only_a, only_b) == pytest.approx(expected)


def test_known_table():
    a, b = outcomes(1, 1, 7, 12)
    difference = paired_difference([a], [b])
    margin = stats.norm.ppf(0.975) * np.sqrt(2 + 8 - (2 - 8) ** 2 / 23) / 23
    assert difference.value == pytest.approx(-6 / 21)
    assert (difference.ci_low, difference.ci_high) == pytest.approx((-6 / 23 - margin, -6 / 23 + margin))
    assert difference.p_value == pytest.approx(18 / 256)
    assert difference.within_noise


def test_identical_models_still_have_an_interval():
    a, b = outcomes(70, 0, 0, 30)
    difference = paired_difference([a], [b])
    assert difference.ci_low < difference.value == 0 < difference.ci_high
    assert difference.p_value == 1


def test_interval_covers_the_true_difference():
    rng = np.random.default_rng(0)
    tables = [outcomes(*counts) for counts in rng.multinomial(140, [0.6, 0.1, 0.05, 0.25], size=400)]
    differences = [paired_difference([a], [b]) for a, b in tables]
    assert 0.93 <= np.mean([d.ci_low <= 0.05 <= d.ci_high for d in differences]) <= 0.985


def test_repeating_a_seed_adds_no_evidence():
    a, b = outcomes(60, 12, 7, 21)
    once, ten_times = paired_difference([a], [b]), paired_difference([a] * 10, [b] * 10)
    assert (ten_times.ci_low, ten_times.ci_high) == pytest.approx((once.ci_low, once.ci_high))
    assert ten_times.within_noise


def test_with_very_many_rows_the_seed_test_is_welchs():
    a, b = [0.80, 0.70, 0.78], [0.66, 0.70, 0.69, 0.71]
    rows = np.arange(200_000) / 200_000
    difference = paired_difference([rows < share for share in a], [rows < share for share in b])
    expected = stats.ttest_ind(a, b, equal_var=False)
    assert difference.p_value == pytest.approx(expected.pvalue, rel=0.01)
    assert (difference.ci_low, difference.ci_high) == pytest.approx(expected.confidence_interval(), abs=1e-3)
