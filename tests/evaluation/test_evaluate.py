import json

import pytest
from datasets import Dataset

from hf_storal.evaluation.evaluate import tfidf_predictions
from hf_storal.evaluation.predictions import write_predictions
from hf_storal.evaluation.results import SplitResult
from hf_storal.evaluation.statistics import wilson_interval
from tests.evaluation.runs import choice_rows, score_choices

FIRST, SECOND = [0.9, 0.1], [0.1, 0.9]


def test_metrics_and_controls():
    rows = Dataset.from_list(choice_rows(8))
    result = score_choices(rows, [FIRST] * 3 + [SECOND] * 5, [FIRST] + [SECOND] * 7)
    assert json.loads(json.dumps(result.metrics)) == {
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
    assert result.predictions[1].items() >= (rows[1] | {"tfidf_prediction": 1, "no_story_prediction": 1}).items()


def test_chance_follows_each_rows_count_and_empty_metrics_are_left_out():
    rows = [{"story": "fox", "candidates": ["fox", *others], "label": 0} for others in (["ox"], ["ox", "hen", "cat"])]
    result = score_choices(rows, [FIRST, [0.7, 0.1, 0.1, 0.1]], None)
    assert result.metrics["chance"] == pytest.approx(0.375)
    assert result.metrics["hard_n"] == 0
    assert not {"hard_accuracy", "no_story_accuracy"} & set(result.metrics)


def test_unlabelled_rows_get_predictions_only():
    result = score_choices([{"story": "", "candidates": ["a", "b"]}], [SECOND], None)
    assert (result.metrics, result.predictions[0]["prediction"], result.labels) == ({}, 1, [None])


def test_accuracy_is_a_value_for_each_labelled_row_also_by_group_and_from_a_file(tmp_path):
    rows = choice_rows(4)
    del rows[3]["label"]
    result = score_choices(rows, [FIRST, SECOND, FIRST, FIRST]).with_columns([{"set": at} for at in "aabb"], ["set"])
    write_predictions(tmp_path / "rows.jsonl", result.predictions)
    for found in (result, SplitResult.read(tmp_path / "rows.jsonl")):
        assert found.values["accuracy"].tolist() == pytest.approx([1, 0, 1, float("nan")], nan_ok=True)
        assert found.by_group("set")["b"].ids == [result.ids[2]]
    assert [result.metrics[key] for key in ("n", "accuracy[set=a]", "n[set=b]")] == [3, 0.5, 1]


def test_an_undecided_model_gains_nothing_from_the_right_answer_coming_first():
    rows = [{"story": "", "candidates": [f"right {i}", f"wrong {i}"], "label": 0} for i in range(200)]
    result = score_choices(rows, [[0.5, 0.5]] * 200, [[0.5, 0.5]] * 200)
    assert all(0.35 < result.metrics[name] < 0.65 for name in ("accuracy", "tfidf_accuracy", "no_story_accuracy"))


def test_picks_the_candidate_that_shares_words():
    stories = ["The FOX wanted the grapes.", "乌龟坚持爬到了终点。"]
    candidates = [
        ["Slow and steady wins.", "A fox scorns Grapes."],
        ["坚持才能到达终点。", "说谎的人没人相信。", "别贪心。"],
    ]
    assert tfidf_predictions(stories, candidates) == [1, 0]


@pytest.mark.parametrize("story", ["", "Nothing in common."])
def test_ties_ignore_position(story):
    lists = [[f"right{i}", f"wrong{i}"] for i in range(200)]
    forward = tfidf_predictions([story] * 200, lists)
    backward = tfidf_predictions([story] * 200, [candidates[::-1] for candidates in lists])
    assert forward == [1 - index for index in backward]
    assert 70 < forward.count(0) < 130


def test_texts_without_any_word_still_get_a_pick():
    assert tfidf_predictions(["", ""], [["!", "?"], ["?", "!"]]) in ([0, 1], [1, 0])


def test_related_chinese_words_match_by_their_characters():
    candidates = ["贪婪害人。", "诚实可贵。", "团结有力。", "骄傲误事。"]
    assert tfidf_predictions(["贪心的狗", "老实的羊", "傲慢的鹅"], [candidates] * 3) == [0, 1, 3]


def test_a_rare_swapped_in_word_gives_nothing_away():
    lists = [[f"fox{i} kind", f"fox{i} cruel{i}"] for i in range(200)]
    assert 70 < tfidf_predictions([f"fox{i}" for i in range(200)], lists).count(0) < 130
