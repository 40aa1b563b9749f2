import pytest

from hf_storal.text.hints import hint_words, with_hint
from hf_storal.text.retellings import Retellings, retelling_groups
from tests.data.invented_pairs import invented_texts
from tests.rows import read_jsonl
from tests.shared_data import SHARED, needs_shared

HINT = "(Related words: greed, loss.)"


def test_shared_words_come_first_and_the_rest_by_nearness():
    hints = ["Pride, pride goes before a fall.", f"Greed is {'x' * 25} costly.", "Greed brings a fall."]
    assert hint_words(hints, 9) == ["fall", "greed", "pride", "goes", "costly", "brings"]
    assert hint_words(hints, 3) == ["fall", "greed", "pride"]


@pytest.mark.parametrize(
    "hinted",
    [
        f"A dog lost his bone. {HINT}",
        f'A dog barked. "Who is there?" {HINT}',
        f"Who barked? It was my_dog {HINT}",
        f'A dog said "Mine." {HINT} Why did Mr. Lee laugh?',
        f"A dog barked! {HINT} The dog was _ .",
        f"A dog barked. {HINT} The moral is:",
        f"{HINT} Why do dogs bark?",
        f"A dog barked. {'and barked ' * 40}or did he? {HINT}",
    ],
)
def test_a_hint_ends_the_story_and_leaves_a_question_last(hinted):
    assert with_hint(" ".join(hinted.replace(HINT, "").split()), ["greed", "loss"], False) == hinted


def test_a_chinese_hint_and_no_hint():
    assert (
        with_hint("狗说：“我的。” 它为什么叫？", ["贪心", "失去"], True)
        == "狗说：“我的。”（相关词：贪心、失去）它为什么叫？"
    )
    assert with_hint("A dog barked. Why?", [], False) == "A dog barked. Why?"


def test_copies_edits_and_retellings_of_a_new_text_are_found():
    stories = invented_texts(40, 20)
    stories.append(stories[0].upper())
    reworded = " ".join(reversed(stories[2].split()))
    texts = [stories[0], f"Long ago {stories[1]} Why?", reworded, invented_texts(1, 20, seed=1)[0], "🦊"]
    assert [set(found) for found in Retellings(stories).of(texts)] == [{0, 40}, {1}, {2}, set(), set()]


def test_stories_of_one_pattern_are_not_all_retellings():
    stories = [f"The farmer went out to his field one morning and counted {number} sheep" for number in range(30)]
    assert list(Retellings(stories).of(stories[3:4])) == [[3]]


@needs_shared
def test_no_test_story_of_storal_misses_a_retelling_that_grouping_finds():
    train, test = (
        [row["story"] for row in read_jsonl(SHARED / "storal-en" / "pairs" / f"{split}.jsonl")]
        for split in ("train", "test")
    )
    groups = retelling_groups(train + test)
    retold = [story for story, group in zip(test, groups[len(train) :], strict=True) if group in groups[: len(train)]]
    assert retold and all(Retellings(train).of(retold))
