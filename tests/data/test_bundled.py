import re
from itertools import combinations

import pytest

from hf_storal.data.bundled import bundled_morals, fable_morals, sample_pairs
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


def test_changing_a_bank_leaves_the_next_callers_whole():
    bundled_morals("en").clear()
    assert bundled_morals("en")


def test_another_language_is_refused():
    with pytest.raises(UserError, match="choose zh or en"):
        bundled_morals("fr")
