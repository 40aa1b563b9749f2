import json
import re
from collections import Counter
from importlib.resources import files
from itertools import combinations

import pytest

from hf_storal.data.bundled import bundled_morals, fable_morals, sample_pairs, tempting_rows
from hf_storal.errors import UserError
from hf_storal.text.words import HAN, content_words, normalize

SENTENCE = {"en": r"[A-Z][a-z]*(,? [a-z'-]+){5,17}[.?]", "zh": f"[{HAN}，、]{{8,28}}。"}
in_each_language = pytest.mark.parametrize("language", SENTENCE)


@in_each_language
def test_the_bank_is_500_or_more_distinct_morals_with_the_fables_first(language):
    bank, fables = bundled_morals(language), [pair["moral"] for pair in sample_pairs(language)]
    assert len(set(map(normalize, bank))) == len(bank) >= 500
    assert bank[: len(fables)] == fables == fable_morals(language)


@in_each_language
def test_each_moral_is_one_short_sentence_in_its_language(language):
    assert [moral for moral in bundled_morals(language) if not re.fullmatch(SENTENCE[language], moral)] == []


@in_each_language
def test_no_two_morals_share_most_of_their_words(language):
    words = {moral: set(content_words(moral)) for moral in bundled_morals(language)}
    alike = [
        (one, other)
        for one, other in combinations(words, 2)
        if 2 * len(words[one] & words[other]) > max(len(words[one]), len(words[other]))
    ]
    assert alike == []


@in_each_language
def test_each_fable_has_its_moral_and_its_own_three_tempting_answers(language):
    lines = (files("hf_storal.data") / "sample" / f"tempting_{language}.jsonl").read_text("utf-8").splitlines()
    for row, pair, wrong in zip(tempting_rows(language), sample_pairs(language), map(json.loads, lines), strict=True):
        assert wrong.pop("title") == pair["title"]
        assert dict(zip(row["kinds"], row["candidates"], strict=True)) == wrong | {"moral": pair["moral"]}
        assert (row["story"], row["candidates"][row["label"]]) == (pair["story"], pair["moral"])


@in_each_language
def test_tempting_answers_are_distinct_sentences_that_quote_no_story(language):
    texts = [(normalize(row["story"]), text) for row in tempting_rows(language) for text in row["candidates"]]
    form = {"en": r"[A-Z][A-Za-z ,'-]{30,80}\.", "zh": SENTENCE["zh"]}[language]
    assert [text for story, text in texts if normalize(text) in story or not re.fullmatch(form, text)] == []
    assert len({normalize(text) for _, text in texts}) == 400


@in_each_language
def test_neither_place_nor_length_gives_the_moral_away(language):
    rows = tempting_rows(language)
    assert max(Counter(row["label"] for row in rows).values()) <= 35
    for choose in (min, max):
        assert sum(choose(row["candidates"], key=len) == row["candidates"][row["label"]] for row in rows) <= 35


def test_changing_a_bank_leaves_the_next_callers_whole():
    bundled_morals("en").clear()
    assert bundled_morals("en")


def test_another_language_is_refused():
    with pytest.raises(UserError, match="choose zh or en"):
        bundled_morals("fr")
