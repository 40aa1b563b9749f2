import json
import random

import pytest
import torch
from datasets import Dataset

from hf_storal import Picker, Scores, load_pipeline
from hf_storal.evaluation.writing.matching import matching_groups
from hf_storal.evaluation.writing.rows import WritingRow
from hf_storal.evaluation.writing.scoring import score_written
from hf_storal.inference.pickers.shared_words import SharedWords
from hf_storal.models import ModelError
from tests import tiny_models
from tests.evaluation.writing.rows import fables, moral_row, numbered, story_row, targets

both_tasks = pytest.mark.parametrize("make", [moral_row, story_row])


class Counting(SharedWords):
    def score(self, questions):
        self.calls = [*getattr(self, "calls", []), len(questions)]
        return super().score(questions)


def groups_of(rows):
    return [[rows[at] for at in group.members] for group in matching_groups(list(map(WritingRow.of, rows)))]


@pytest.mark.parametrize("n", [1, 4, 5, 6, 23])
def test_each_row_is_scored_in_one_full_group(n):
    groups = matching_groups(list(map(WritingRow.of, numbered(n))))
    assert sorted(at for group in groups for at in group.own) == list(range(n))
    assert {len(set(group.members)) for group in groups} == {min(n, 5)}


def test_groups_keep_languages_morals_and_stories_apart_in_any_order():
    rows = [moral_row(f"Tale {i}.", f"Moral {i % 6}{'!' * (i % 4)}") for i in range(24)]
    rows += [moral_row(f"tale {i}", f"Other moral {i}.") for i in range(7)] + fables("zh", 0, 7)
    groups = groups_of(rows)
    for group in groups:
        assert len({row["story"].isascii() for row in group}) == 1
        assert [len({row[key].lower().strip(".!") for row in group}) for key in ("story", "moral")] == [5, 5]
    assert groups == groups_of(random.Random(0).sample(rows, len(rows)))


@both_tasks
def test_credit_by_hand(make):
    rows = numbered(5, make)
    outputs = ["beast0", "beast2", "beast2 beast3", "unrelated", ""]  # right, wrong, one of two, and two guesses
    metrics, predictions = score_written(rows, outputs, judge=load_pipeline("overlap"))
    assert [row["scores"]["matching"] for row in predictions] == [1, 0, 0.5, 0.2, 0.2]
    assert (metrics["matching"], metrics["matching_chance"]) == pytest.approx((0.38, 0.2))


@both_tasks
def test_a_fixed_text_gets_exactly_chance_and_the_references_beat_it(make):
    rows, train = (fables("en", *span, make) + fables("zh", *span, make) for span in ((0, 18), (20, 40)))
    metrics, predictions = score_written(Dataset.from_list(rows), targets(rows), train, judge=load_pipeline("overlap"))
    assert {row["scores"]["fixed_matching"] for row in predictions} == {0.2}
    assert metrics["fixed_matching_ci_low"] == metrics["fixed_matching_ci_high"] == 0.2
    assert metrics["matching_vs_fixed"] == pytest.approx(metrics["matching"] - 0.2)
    assert metrics["bleu_2_vs_nearest"] == pytest.approx(1 - metrics["nearest_bleu_2"])
    assert metrics["bleu_2_vs_nearest_p_value"] < 0.001 < metrics["bleu_2_vs_nearest_ci_low"]
    assert [row["fixed_output"].isascii() for row in predictions] == [True] * 18 + [False] * 18
    json.dumps([metrics, predictions], allow_nan=False)


def test_each_story_is_read_once_and_row_order_changes_nothing():
    rows, train, judge = fables("en", 0, 20), fables("en", 20, 40), load_pipeline(Counting())
    outputs = [row["story"][:60] for row in rows]
    metrics, _ = score_written(rows, outputs, train, judge=judge)
    assert judge.picker.calls == [20]
    assert metrics["matching"] > 0.9 and metrics["copied"] > 0.8 > 0.2 > metrics["nearest_copied"]
    assert metrics == pytest.approx(score_written(rows[::-1], outputs[::-1], train[::-1], judge=judge)[0])


def test_controls_by_hand():
    pairs = [("A crow and a jug.", "Be patient."), ("A fox and grapes.", "Be patient, kind."), ("A lion.", "Be kind.")]
    _, (moral,) = score_written([moral_row("The jug broke.", "x")], [""], [moral_row(*pair) for pair in pairs])
    assert (moral["nearest_output"], moral["fixed_output"]) == ("Be patient.", "Be patient, kind.")
    _, (story,) = score_written([story_row("x", "Kind words.")], [""], [story_row(*pair) for pair in pairs])
    assert story["nearest_output"] == "A lion."


def test_without_training_rows_or_a_judge_those_scores_are_absent():
    metrics, _ = score_written(numbered(3), ["a"] * 3, None)
    assert not [key for key in metrics if any(word in key for word in ("nearest", "fixed", "matching"))]
    assert score_written([], [], None) == ({}, [])


def test_a_judge_whose_logits_have_an_offset_for_each_story():
    class Shifted(Picker):
        def score(self, questions):
            return [Scores(row.logits + 100 * at) for at, row in enumerate(SharedWords().score(questions))]

    assert score_written(numbered(10), targets(numbered(10)), judge=load_pipeline(Shifted()))[0]["matching"] == 1


@both_tasks
@pytest.mark.parametrize("scoring", ["likelihood", "options", "embedding"])
def test_no_output_stops_a_real_judge(tiny_t5, make, scoring):
    rows, judge = numbered(5, make), load_pipeline(tiny_t5, scoring, max_seq_length=160)
    outputs = ["", "fox " * 3000, "Ж" * 3000, "别贪心。", "</s> <extra_id_0>"]
    _, predictions = score_written(rows, outputs, numbered(8, make), judge=judge)
    assert [predictions[at]["scores"]["matching"] for at in (0, 3)] == [0.2, 0.2]
    assert {row["scores"]["fixed_matching"] for row in predictions} == {0.2}


def test_a_judge_of_another_language_is_refused(tmp_path):
    english = tiny_models.make_t5(tmp_path, [row["story"] for row in fables("en", 0, 30)])
    rows = fables("zh", 0, 5)
    with pytest.raises(ModelError, match="unknown tokens"):
        score_written(rows, targets(rows), judge=load_pipeline(english))


def test_a_judge_that_overflows_is_refused():
    class Broken(Picker):
        def score(self, questions):
            return [Scores([torch.nan] * len(question.candidates)) for question in questions]

    with pytest.raises(ModelError, match="not numbers"):
        score_written(numbered(5), targets(numbered(5)), judge=load_pipeline(Broken()))
