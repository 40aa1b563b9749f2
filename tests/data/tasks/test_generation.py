import pytest

from hf_storal.data.bundled import sample_pairs
from hf_storal.data.tasks.st2mo_and_mo2st import outline_of, split_source, story_source
from hf_storal.text.phrases import key_phrases


@pytest.mark.parametrize(
    ("parts", "source"),
    [
        (("Be kind.", "A fox ran.", ["red hen", "barn"]), "Be kind. # A fox ran. # red hen # barn"),
        (("要善良。", "狐狸跑了。", ["母鸡", "谷仓"]), "要善良。#狐狸跑了。#母鸡#谷仓"),
        (("Be kind.", "", []), "Be kind."),
        (("Be kind.", "A fox ran.", []), "Be kind. # A fox ran."),
        (("Be kind.", "", ["barn"]), "Be kind. # # barn"),
        (("要善良。", "", ["谷仓"]), "要善良。##谷仓"),
        (("Be #1.", "Press # now.", ["C#", "#"]), "Be ﹟1. # Press ﹟ now. # C﹟ # ﹟"),
        (("#话题#很热。", "他按了 # 键。", ["＃号"]), "﹟话题﹟很热。#他按了 ﹟ 键。#＃号"),
        (("Be kind to all.", "He wrote 善 on it.", ["ink"]), "Be kind to all. # He wrote 善 on it. # ink"),
    ],
)
def test_a_source_and_its_parts(parts, source):
    assert story_source(*parts) == source
    assert split_source(source) == parts


def test_a_hash_inside_an_english_word_separates_nothing():
    assert split_source("Be #1. # He wrote C#. # code") == ("Be #1.", "He wrote C#.", ["code"])


def test_key_phrases_by_hand():
    # Degree over frequency: old 3, grey 3, wolf 2, so "old grey wolf" has 8, "Red Hen" 4, "barn" 1.
    text = "The barn was his. An old grey wolf didn't, and the Red Hen is with the wolf."
    assert key_phrases(text, 1) == ["old grey wolf"]
    assert key_phrases(text, 2) == ["old grey wolf", "Red Hen"]
    assert key_phrases(text, 8) == ["barn", "old grey wolf", "Red Hen"]
    assert key_phrases("他们在森林里，看见了狐狸。", 8) == ["森林", "看见", "狐狸"]
    assert key_phrases("It was so.", 8) == []


@pytest.mark.parametrize("language", ["en", "zh"])
def test_an_outline_is_quoted_from_the_story_in_another_order(language):
    stories = [pair["story"] for pair in sample_pairs(language)[:20]]
    for story in stories:
        outline, in_order = outline_of(story, 0), key_phrases(story, 8)
        assert len(set(outline)) == 8 and all(phrase in story for phrase in outline)
        assert outline != in_order and sorted(outline) == sorted(in_order)
        assert outline == outline_of(story, 0)
    assert outline_of(stories[0], 0) != outline_of(stories[0], 1)


def test_even_two_phrases_are_never_in_story_order():
    assert {tuple(outline_of("A fox and a hen.", seed)) for seed in range(10)} == {("hen", "fox")}
