import random

import pytest

from hf_storal.data.tasks.antonyms import read_antonyms, swap_antonym
from hf_storal.errors import UserError
from tests.data.table_files import write


@pytest.mark.parametrize(
    ("moral", "word", "antonym", "swapped"),
    [
        ("Be a kind man.", "kind", "unkind", "Be an unkind man."),
        ("An honest word.", "honest", "dishonest", "A dishonest word."),
        ("A dishonest word.", "dishonest", "honest", "An honest word."),
        ("An idle tool.", "idle", "useful", "A useful tool."),
        ("A big thing.", "big", "unimportant", "An unimportant thing."),
        ("An odd town.", "odd", "united", "A united town."),
        ("A known man.", "known", "unidentified", "An unidentified man."),
        ("A GOOD DEED", "good", "evil", "AN EVIL DEED"),
        ('Do a "good" deed.', "good", "evil", 'Do an "evil" deed.'),
        ("Good wins.", "good", "evil", "Evil wins."),
        ("Tea good.", "good", "evil", "Tea evil."),
        ("Goodness, good-natured good's.", "good", "evil", None),
        ("做人要诚实。", "诚实", "虚伪", "做人要虚伪。"),
        ("大家要小心。", "大", "小", None),
        ("The 道 won't fail.", "won", "lost", None),
        ("Be not naïve about 道.", "naïve", "wary", "Be not wary about 道."),
        ("做人要honest才好。", "honest", "sly", "做人要sly才好。"),
        ("Practise 诚实 daily.", "诚实", "虚伪", "Practise 虚伪 daily."),
    ],
)
def test_one_whole_word_is_swapped(moral, word, antonym, swapped):
    assert swap_antonym(moral, {word: [antonym]}, random.Random(0)) == swapped


def test_a_content_word_is_preferred():
    lexicon = {"on": ["off"], "friends": ["enemies"]}
    assert {swap_antonym("Rely on friends", lexicon, random.Random(seed)) for seed in range(9)} == {"Rely on enemies"}


def test_a_noisy_file_is_read_in_both_directions(tmp_path, caplog):
    lines = ["word,antonym", "好——坏", "好--差", "高-低", "好─坏", "上2--下", "", "Well-off\tpoor", "up down", "a,a"]
    assert read_antonyms(write(tmp_path, "a.txt", "\r\n".join(lines))) == {
        **{"好": ["坏", "差"], "坏": ["好"], "差": ["好"], "高": ["低"], "低": ["高"]},
        **{"well-off": ["poor"], "poor": ["well-off"], "up": ["down"], "down": ["up"]},
    }
    assert "skipped 2 lines that are not two words, first line 6" in caplog.text


def test_a_file_without_pairs_is_refused(tmp_path):
    with pytest.raises(UserError, match="a.txt: no antonyms"):
        read_antonyms(write(tmp_path, "a.txt", "good\nbad\n"))
