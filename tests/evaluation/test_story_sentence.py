import json

import pytest

from hf_storal import Picker, Scores, UserError
from hf_storal.data.bundled import tempting_rows
from hf_storal.evaluation import story_sentence
from hf_storal.evaluation.statistics import wilson_interval
from hf_storal.evaluation.story_sentence import story_sentence_metrics, story_sentence_rows, with_story_sentence
from tests.rows import write_jsonl

PLOT = "Mr. Otter kept a smooth pebble for cracking mussels."
END = "One spring the flood carried it far away."
MORAL = "He who will not lend will beg in vain."


def row_of(story, right=MORAL, **more):
    return {"story": story, "candidates": ["Trains leave on time.", right], "label": 1} | more


@pytest.mark.parametrize("language", ["en", "zh"])
def test_one_wrong_candidate_becomes_a_whole_sentence_of_the_story(language):
    replaced = set()
    for row in tempting_rows(language):
        changed = with_story_sentence(row)
        (at,) = [at for at in range(4) if changed["candidates"][at] != row["candidates"][at]]
        before, sentence, after = row["story"].partition(changed["candidates"][at])
        assert after and sentence[-1] in ".。！？”" and before.strip()[-1:] in ".。！？”"
        assert (changed["story"], changed["label"], changed["kinds"][at]) == (row["story"], row["label"], "sentence")
        replaced.add(row["kinds"][at])
    assert replaced == {"plot", "opposite", "beginning"}


@pytest.mark.parametrize(
    ("sentence", "right"),
    [
        (MORAL, MORAL),
        ("His mother had said that those who never lend must beg in vain.", MORAL),
        ("Do to others as they do to you, she said.", "Do to others as they do to you."),
        ("The moral is that misers end up friendless.", MORAL),
        ("母亲常说，贪心的人最后会失去一切。", "贪心会让人失去一切。"),
        ("这个故事告诉我们，做人要懂得知足。", "贪心会让人失去一切。"),
        ("He slept.", MORAL),
        ("He swam " + "on and " * 20 + "on.", MORAL),
        ("The Otter\n\nHe lived alone beside the river.", MORAL),
        ("“Give me back my pebble at once.", MORAL),
    ],
)
def test_a_sentence_that_may_be_right_or_is_of_the_wrong_form_is_never_used(sentence, right):
    assert with_story_sentence(row_of(f"{sentence} {END}", right)) is None
    assert with_story_sentence(row_of(f"{sentence} {PLOT} {END}", right))["candidates"] == [PLOT, right]


@pytest.mark.parametrize(
    "change",
    [
        {"story": PLOT},
        {"story": ""},
        {"label": None},
        {"label": -1},
        {"question": "What comes next?"},
        {"candidates": [MORAL, MORAL]},
        {"candidates": [PLOT, MORAL, "Be kind."]},
    ],
)
def test_rows_that_the_control_is_not_for(change):
    assert with_story_sentence(row_of(f"{PLOT} {END}", question=None))
    assert with_story_sentence(row_of(f"{PLOT} {END}") | change) is None


def test_the_rows_are_capped_and_do_not_depend_on_their_order_or_neighbours(monkeypatch):
    monkeypatch.setattr(story_sentence, "MAX_ROWS", 5)
    rows = tempting_rows("en")[:20]
    chosen = story_sentence_rows(rows)
    assert len(chosen) == 5 and chosen == story_sentence_rows([row_of(PLOT)] * 9 + rows[::-1])


def test_a_row_that_the_picker_refuses_is_not_counted():
    picker = Picker()
    picker.score = lambda questions: [Scores([0, 1]), UserError("too long"), Scores([1, 0])]
    metrics = story_sentence_metrics(picker, [row_of(PLOT)] * 3)
    assert (metrics["story_sentence_accuracy"], metrics["story_sentence_n"]) == (0.5, 2)


def test_evaluate_shows_that_matching_words_fails_it_unless_controls_are_skipped(cli, tmp_path):
    rows = [row_of(story, "Lend your pebble while you can.") for story in (f"{PLOT} {END}", PLOT)]
    path = write_jsonl(tmp_path / "rows.jsonl", rows)
    metrics, fewer = (json.loads(cli("evaluate", "overlap", path, *flags)) for flags in ([], ["--no_controls"]))
    assert metrics["accuracy"] == 1 and metrics.pop("no_story_accuracy") is not None
    control = {"accuracy": 0, "ci_low": 0, "ci_high": wilson_interval(0, 1)[1], "n": 1}
    assert metrics == fewer | {f"story_sentence_{key}": value for key, value in control.items()}
    assert "story_sentence_n" not in fewer
