import random

import pytest

from hf_storal.errors import UserError
from hf_storal.evaluation.calibration import accuracy_curve, calibration_error
from tests.evaluation.runs import score_choices

CONFIDENCES, RIGHT = [0.6, 0.9, 0.7, 0.8, 0.55], [True, True, False, True, False]


def metrics_at(thresholds):
    rows = [{"story": "", "candidates": ["a", "b"], "label": 0 if hit else 1} for hit in RIGHT]
    return score_choices(rows, [[p, 1 - p] for p in CONFIDENCES], thresholds=thresholds).metrics


def test_gaps_cancel_within_a_bin_but_not_between_bins():
    confidences = [(99 - i) / 100 for i in range(20)]
    # Bins of two: eight all right (gaps of 0.01 to 0.16), then 0.83 + 0.82 - 1, then 0.81 + 0.80 - 0.
    right = [True] * 16 + [False, True, False, False]
    assert calibration_error(confidences, right) == pytest.approx((1.36 + 0.65 + 1.61) / 20)


def test_a_calibrated_tie_has_no_error_though_it_spans_every_bin():
    assert calibration_error([0.75] * 20, [True] * 15 + [False] * 5) == 0


def test_tied_rows_share_their_accuracy():
    shares, accuracies = accuracy_curve([0.7, 0.9, 0.7, 0.5], [False, True, True, False])
    assert (shares, accuracies) == ([0.25, 0.5, 0.75, 1], [1, 1.5 / 2, 2 / 3, 2 / 4])


@pytest.mark.parametrize("measure", [calibration_error, accuracy_curve])
def test_row_order_changes_nothing(measure):
    generator = random.Random(0)
    rows = [(generator.choice([0.4, 0.6, 0.9]), generator.random() < 0.6) for _ in range(47)]
    assert measure(*zip(*rows, strict=True)) == measure(*zip(*sorted(rows), strict=True))
    with pytest.raises(UserError, match="no labelled rows"):
        measure([], [])


def test_few_rows_get_a_bin_each_and_percentages_round_up():
    metrics = metrics_at(None)
    assert metrics["calibration_error"] == pytest.approx((0.4 + 0.1 + 0.7 + 0.2 + 0.55) / 5)
    assert [metrics[f"accuracy_at_{percentage}"] for percentage in (25, 50, 75)] == [2 / 2, 2 / 3, 3 / 4]


@pytest.mark.parametrize(
    ("thresholds", "expected"),
    [
        ([0.7] * 5, {"": 0.6, "_accuracy": 2 / 3, "_ci_low": 0.2077, "_ci_high": 0.9385, "_n": 3}),
        ([None, 1, 1, 1, 1], {"": 0.2, "_accuracy": 1, "_ci_low": 0.2065, "_ci_high": 1, "_n": 1}),
        ([1] * 5, {"": 0, "_n": 0}),
        ([None] * 5, {}),
    ],
)
def test_answered_rows_are_those_not_called_unsure(thresholds, expected):
    metrics = metrics_at(thresholds)
    found = {key.removeprefix("answered"): value for key, value in metrics.items() if key.startswith("answered")}
    assert found == pytest.approx(expected, abs=1e-4)
