import json

import pytest
from datasets import Dataset

from hf_storal.evaluation.scoring import score_split
from hf_storal.evaluation.statistics import wilson_interval
from tests.evaluation.runs import choice_rows

FIRST, SECOND = [0.9, 0.1], [0.1, 0.9]


def test_metrics_and_controls():
    rows = Dataset.from_list(choice_rows(8))
    metrics, predictions = score_split(rows, [FIRST] * 3 + [SECOND] * 5, [FIRST] + [SECOND] * 7)
    assert json.loads(json.dumps(metrics)) == {
        "accuracy": 3 / 8,
        "ci_low": wilson_interval(3 / 8, 8)[0],
        "ci_high": wilson_interval(3 / 8, 8)[1],
        "n": 8,
        "chance": 0.5,
        "tfidf_accuracy": 0.5,
        "no_story_accuracy": 1 / 8,
        "hard_accuracy": 1 / 4,
        "hard_ci_low": wilson_interval(1 / 4, 4)[0],
        "hard_ci_high": wilson_interval(1 / 4, 4)[1],
        "hard_n": 4,
        "calibration_error": pytest.approx(0.9 - 3 / 8),
        **{f"accuracy_at_{percentage}": 3 / 8 for percentage in (25, 50, 75)},
    }
    assert predictions[1].items() >= (rows[1] | {"tfidf_prediction": 1, "no_story_prediction": 1}).items()


def test_chance_follows_each_rows_count_and_empty_metrics_are_left_out():
    rows = [{"story": "fox", "candidates": ["fox", *others], "label": 0} for others in (["ox"], ["ox", "hen", "cat"])]
    metrics, _ = score_split(rows, [FIRST, [0.7, 0.1, 0.1, 0.1]], None)
    assert metrics["chance"] == pytest.approx(0.375)
    assert metrics["hard_n"] == 0
    assert not {"hard_accuracy", "no_story_accuracy"} & set(metrics)


def test_unlabelled_rows_get_predictions_only():
    metrics, predictions = score_split([{"story": "", "candidates": ["a", "b"]}], [SECOND], None)
    assert (metrics, predictions[0]["prediction"], "label" in predictions[0]) == ({}, 1, False)


def test_an_undecided_model_gains_nothing_from_the_right_answer_coming_first():
    rows = [{"story": "", "candidates": [f"right {i}", f"wrong {i}"], "label": 0} for i in range(200)]
    metrics, _ = score_split(rows, [[0.5, 0.5]] * 200, [[0.5, 0.5]] * 200)
    assert all(0.35 < metrics[name] < 0.65 for name in ("accuracy", "tfidf_accuracy", "no_story_accuracy"))
