import pytest

from hf_storal.evaluation.choices import tfidf_predictions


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
