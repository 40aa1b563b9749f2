"""The words that tie a moral to one story: its characters, and its props."""

import re
from collections import Counter
from functools import cache

import rjieba

from hf_storal.data.bundled import bundled_morals
from hf_storal.models.texts import is_chinese
from hf_storal.text.words import content_words, words

IN_MORALS = 3  # a word that so many of the bundled morals use, such as "friend", is general
MENTIONS = 2
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
AFTER_ARTICLE = re.compile(r"\b(?:the|an?) (?:(?:little|old|young|big|poor) )?([a-z]+)")
PLURALS = (("ves", "f"), ("ies", "y"), ("xes", "x"), ("sses", "ss"), ("mice", "mouse"), ("geese", "goose"))


def singular(word: str) -> str:
    for plural, ending in PLURALS:
        if word.endswith(plural):
            return word.removesuffix(plural) + ending
    return word if word.endswith("ss") else word.removesuffix("s")


@cache
def general_words() -> frozenset[str]:
    morals = bundled_morals("en") + bundled_morals("zh")
    counts = Counter(word for moral in morals for word in set(map(singular, content_words(moral))))
    return frozenset(word for word, count in counts.items() if count >= IN_MORALS)


def particular_words(text: str) -> set[str]:
    return set(map(singular, content_words(text))) - general_words()


def characters(story: str) -> set[str]:
    """Its names, and the things that it keeps speaking of."""
    if is_chinese(story):
        names, things = [], [word for word, part in rjieba.tag(story) if part.startswith("n")]
    else:
        names, things = NAME.findall(story), AFTER_ARTICLE.findall(story.lower())
    counts = Counter(map(singular, words(story)))
    return particular_words(" ".join(names)) | {word for word in map(singular, things) if counts[word] >= MENTIONS}


def names_character(moral: str, story: str) -> bool:
    return not particular_words(moral).isdisjoint(characters(story))


def props_in(moral: str, story: str) -> int:
    return len(particular_words(moral) & particular_words(story))
