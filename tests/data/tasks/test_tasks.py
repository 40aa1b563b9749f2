import random
from collections import Counter

import pytest
from datasets import Dataset

from hf_storal.data.bundled import sample_pairs
from hf_storal.data.tasks.cpt_and_pref import build_cpt, build_pref, split_pairs
from hf_storal.data.tasks.topics import topics
from hf_storal.errors import UserError
from tests.data.invented_pairs import invented_pairs, invented_texts
from tests.data.table_files import read_pairs
from tests.shared_data import SHARED, needs_shared


def retold(story, seed):
    """The same words in another order, so that no phrase is shared."""
    return " ".join(random.Random(seed).sample(story.split(), len(story.split())))


def sizes(splits):
    return [len(splits[name]) for name in ("train", "validation", "test")]


@pytest.mark.parametrize(("count", "expected"), [(200, [160, 20, 20]), (30, [20, 5, 5]), (3, [1, 1, 1])])
def test_splits_are_8_1_1_and_lose_nothing(count, expected):
    pairs = Dataset.from_list(invented_pairs(count))
    splits = split_pairs(pairs, 0)
    assert sizes(splits) == expected
    assert sorted(story for split in splits.values() for story in split["story"]) == sorted(pairs["story"])


@pytest.mark.parametrize("seed", range(3))
def test_tellings_of_one_story_stay_together(seed):
    tellings = [str, str.upper, lambda story: f"Long ago {story}", lambda story: retold(story, seed)]
    pairs = [{**pair, "story": tell(pair["story"])} for tell in tellings for pair in invented_pairs(40)]
    splits = split_pairs(Dataset.from_list(pairs), seed)
    assert sizes(splits) == [128, 16, 16]
    assert sum(len(set(split["moral"])) for split in splits.values()) == 40


def test_stories_written_to_a_pattern_still_split_and_build():
    frame = invented_texts(1, 40)[0]
    pairs = [{"story": f"{frame} {number}", "moral": f"Lesson number {number}."} for number in range(50)]
    splits = split_pairs(Dataset.from_list(pairs), 0)
    assert sizes(splits) == [40, 5, 5]
    assert [len(row) for row in build_cpt(splits["test"], 0)["candidates"]] == [5] * 5


@pytest.mark.parametrize("language", ["zh", "en"])
def test_cpt_sets_the_moral_against_four_unrelated_ones(language):
    pairs = Dataset.from_list(sample_pairs(language))
    rows = build_cpt(pairs, 0)
    for pair, row in zip(pairs, rows, strict=True):
        assert row["candidates"].pop(row["label"]) == pair["moral"]
        assert len(set(row["candidates"]) & set(pairs["moral"][:])) == 4
        assert all(topics(pair["moral"]).isdisjoint(topics(wrong)) for wrong in row["candidates"])


def test_neither_position_nor_frequency_gives_the_answer_away():
    rows = build_cpt(Dataset.from_list(invented_pairs(200)), 0)
    assert Counter(rows["label"]) == dict.fromkeys(range(5), 40)
    assert set(Counter(moral for row in rows["candidates"] for moral in row).values()) <= {4, 5, 6}


def test_a_retellings_moral_is_never_a_wrong_candidate():
    pairs = invented_pairs(7)
    pairs[1]["story"] = retold(pairs[0]["story"], 0)
    for seed in range(5):
        assert pairs[1]["moral"] not in build_cpt(Dataset.from_list(pairs), seed)[0]["candidates"]


def test_few_pairs_give_fewer_candidates_and_a_warning(caplog):
    assert [len(row) for row in build_cpt(Dataset.from_list(invented_pairs(3)), 0)["candidates"]] == [3, 3, 3]
    assert "3 have fewer than five candidates" in caplog.text


@pytest.mark.parametrize("language", ["zh", "en"])
def test_pref_sets_the_moral_against_a_changed_copy(language):
    pairs = sample_pairs(language)
    morals = {pair["story"]: pair["moral"] for pair in pairs}
    rows = build_pref(Dataset.from_list(pairs), 0)
    assert len(rows) > 0.8 * len(pairs)
    assert abs(2 * sum(rows["label"]) - len(rows)) <= 1
    for row in rows:
        assert row["candidates"][row["label"]] == morals[row["story"]] != row["candidates"][1 - row["label"]]


@pytest.mark.parametrize("build", [build_cpt, build_pref, lambda pairs, seed: split_pairs(pairs, seed)["test"]])
def test_the_seed_decides_the_rows(build):
    pairs = Dataset.from_list(sample_pairs("en"))
    assert build(pairs, 1).to_list() == build(pairs, 1).to_list() != build(pairs, 2).to_list()


@pytest.mark.parametrize(
    ("build", "cause"), [(split_pairs, "too few to split"), (build_cpt, "unrelated topics"), (build_pref, "--antonyms")]
)
def test_impossible_tasks_say_why(build, cause):
    with pytest.raises(UserError, match=cause):
        build(Dataset.from_list(invented_pairs(1) * 9), 0)


@needs_shared
@pytest.mark.parametrize(("source", "lexicon"), [("aesop-zh", "zh.txt"), ("storal-en", "en.tsv")])
def test_real_pairs_and_noisy_lexicons(source, lexicon):
    pairs = read_pairs(SHARED / source / "pairs/test.jsonl")
    assert len(build_pref(pairs, 0, SHARED / "antonyms" / lexicon)) > 0.7 * len(pairs)
    assert [len(row) for row in build_cpt(pairs, 0)["candidates"]] == [5] * len(pairs)
