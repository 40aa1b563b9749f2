"""Just enough grammar to make ATOMIC's free-text tails agree with a subject."""

import re
from pathlib import Path

_LISTS = Path(__file__).with_name("english_words.txt").read_text(encoding="utf-8")
_WORDS = {name: frozenset(words.split()) for name, words in re.findall(r"\[(\w+)].*\n([^[]*)", _LISTS)}

VERBS, FINITE, ADJECTIVES, ADVERBS = (_WORDS[name] for name in ("verbs", "finite", "adjectives", "adverbs"))
DETERMINERS, PREPOSITIONS, BODY = (_WORDS[name] for name in ("determiners", "prepositions", "body"))
_IRREGULAR = {"be": "is", "are": "is", "am": "is", "were": "was", "have": "has", "don't": "doesn't", "dont": "doesn't"}


def third_person(verb: str) -> str:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if verb.endswith("y") and verb[-2] not in "aeiou":
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")


def needs_agreement(word: str) -> bool:
    return word in VERBS or word in _IRREGULAR


BASE_FORMS = {third_person(verb): verb for verb in VERBS}


def is_finite(word: str) -> bool:
    return word in FINITE or word in BASE_FORMS or word in ("are", "were")


def is_adjective(word: str) -> bool:
    return word in ADJECTIVES or (word.endswith(("ful", "ous", "ive", "ible", "able")) and word != "table")


def is_verb(word: str) -> bool:
    return needs_agreement(word) or is_finite(word)


def lacks_possessive(before: str, after: str) -> bool:
    """Whether a name between these words has lost its 's, as in "loses Mary temper" but not "gives Mary aid"."""
    if after in _WORDS["belongings"] or (after in BODY and after != "back"):
        return True
    takes_an_object = {before, third_person(before) if before in VERBS else before} & _WORDS["before_an_object"]
    if takes_an_object or after.endswith(("ly", "ing", "ed")) or is_finite(after):
        return False
    return not any(
        after in words for words in (DETERMINERS, PREPOSITIONS, ADVERBS, ADJECTIVES, _WORDS["after_an_object"])
    )
