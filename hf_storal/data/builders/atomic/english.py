"""English sentences from ATOMIC's triples, with just enough grammar to make a free-text tail agree with its subject."""

import functools
import re
from pathlib import Path

from hf_storal.data.builders.atomic.files import Unusable

_LISTS = Path(__file__).with_name("english_words.txt").read_text(encoding="utf-8")
_WORDS = {name: frozenset(words.split()) for name, words in re.findall(r"\[(\w+)].*\n([^[]*)", _LISTS)}

VERBS, FINITE, ADJECTIVES, ADVERBS = (_WORDS[name] for name in ("verbs", "finite", "adjectives", "adverbs"))
DETERMINERS, PREPOSITIONS, BODY = (_WORDS[name] for name in ("determiners", "prepositions", "body"))
_IRREGULAR = {"be": "is", "are": "is", "am": "is", "were": "was", "have": "has", "don't": "doesn't", "dont": "doesn't"}

NAME, OTHER_NAME, THIRD_NAME = "Tom", "Mary", "Jack"
# xAttr is from Qian et al. (2023). A tail brings its own "to", because it may also be a noun: "he needs money".
TEMPLATES = {
    "xIntent": "{head}, because he wants {tail}.",
    "xNeed": "Before {head}, he needs {tail}.",
    "xAttr": "{head}, he is {tail}.",
    "xEffect": "{head}, as a result he {tail}.",
    "xReact": "{head}, he feels {tail}.",
    "xWant": "{head}, then he wants {tail}.",
    "oEffect": "{head}, as a result {other} {tail}.",
    "oReact": "{head}, {other} feels {tail}.",
    "oWant": "{head}, then {other} wants {tail}.",
}

_NAMES = {"x": NAME, "y": OTHER_NAME, "z": THIRD_NAME}
_EDGE = " .,;:!?`\"'\\/"
_NONE = frozenset({"", "none", "nan", "n/a", "na", "no", "nothing", "no effect", "non", "null"})
_PERSON = re.compile(r"(?i)\bperson ?([xyz])(?:('?s)\b|\b)|(?<![\w'-])([xy])('s)?(?![\w'-]| rays?)")
_TOKENISED = re.compile(r" (n't|'s|'d|'ll|'re|'ve|'m|'(?= |$)|,)")
_VERB_WITH_APOSTROPHE = re.compile(r"\b(get|see|want)'s\b")
_BLANKS = [
    (re.compile(r"\b(goes|went) _{2,}"), r"\1 somewhere"),
    (re.compile(r"\b(thanks|invites|helps|meets) _{2,}"), r"\1 someone"),
    (
        re.compile(r"\b(asks|tells|gives|teaches|shows) _{2,}(?= (?:an?|the|for|that|about|how|Tom|Mary)\b)"),
        r"\1 someone",
    ),
    (re.compile(r"\bevery _{2,}"), "everything"),
    (re.compile(r"\b(?:the|an?|this|that) _{2,}"), "something"),
    (re.compile(r"\b(another|each|any|one|no) _{2,}"), r"\1 thing"),
    (
        re.compile(
            r"(?:(?<=['’]s )|(?<=s' )|\b(these |those |some |many |all |other |such |two |[a-z]+ly (?!_)))_{2,}"
        ),
        r"\1things",
    ),
    (re.compile(r"_{2,}"), "something"),
]
_HEAD_SLIPS = {
    " about to ": " is about to ",
    " evens ": " even ",
    " never been ": " has never been ",
    " not does ": " does not do ",
}
_BARE_NAME = re.compile(rf"(\w+) (?:{NAME}|{OTHER_NAME})(?= ([a-z]+))")
_OWN_SUBJECT = {
    "x": re.compile(rf"(?i)^(?:{NAME}|he or she|he/she|s/he|s?he|they|i|you|(?:the )?person)(?: |$)"),
    "o": re.compile(
        rf"(?i)^(?:{OTHER_NAME}|he or she|he/she|s/he|s?he|they|(?:the )?(?:others?|people|person))(?: |$)"
    ),
}
_LEAD_IN = {
    "Attr": re.compile(r"^(?:is|was|are|to be|be|being) "),
    "React": re.compile(r"^(?:(?:will|would|may|might|to) )?(?:feels?|felt|feeling|is|was|are|were|be) "),
    "Goal": re.compile(
        r"^(?:because |in order )?(?:(?:will|would|may|might) )?(?:(?:want|need)(?:s|ed)? |(?:has|had) (?=to ))?"
    ),
}
_NOUN_ENDING = re.compile(r"(?:ness|tion|sion|ment|ance|ence|ity|ship)$")
_PARTICIPLE = re.compile(r"..(?:ed|(?<!th)ing)$")
_SOMEBODY = re.compile(rf"\b(?:{NAME}|{OTHER_NAME}|people|others|someone|everyone|them|they)\b")
_THEIR = re.compile(r"\b(their|themselves|themself)\b")
_OWN_PRONOUNS = {
    "he": {"their": "his", "themselves": "himself", "themself": "himself"},
    OTHER_NAME: {"their": "her", "themselves": "herself", "themself": "herself"},
}


def third_person(verb: str) -> str:
    if verb in _IRREGULAR:
        return _IRREGULAR[verb]
    if verb.endswith("y") and verb[-2] not in "aeiou":
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")


def needs_agreement(word: str) -> bool:
    return word in VERBS or word in _IRREGULAR


BASE_FORMS = {third_person(verb): verb for verb in VERBS}
_MAIN_AS_SUBJECT = re.compile(rf"\b{NAME}(?= (?:{'|'.join(sorted(FINITE | BASE_FORMS.keys()))})\b)")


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


def linearize_english(head: str, relation: str, tail: str) -> str:
    tail = " ".join(tail.split()).strip(_EDGE)
    if tail.lower() in _NONE:
        raise Unusable("none_tail")
    head = _event(head)
    side, kind = relation[0], relation[1:]
    tail = _tidy(tail.lower() if tail.isupper() else tail)
    other = OTHER_NAME if OTHER_NAME in head or tail.startswith(f"{OTHER_NAME} ") else "someone else"
    first, space, rest = tail.partition(" ")
    if first.removesuffix("'s") not in _NAMES.values():
        tail = first.lower() + space + rest
    tail = _OWN_SUBJECT[side].sub("", tail)
    if not tail:
        raise Unusable("none_tail")
    if kind == "Effect" and _is_about_the_body(tail):
        owner = "his" if side == "x" else f"{other}'s"
        return f"{head}, as a result {owner} {_pronouns_for_main(tail, as_object='him')}."
    if kind == "Effect" and _is_clause(tail):
        return f"{head}, as a result {_pronouns_for_main(tail, as_object=NAME)}."
    tail = _fit(kind, tail)
    pronouns = _OWN_PRONOUNS.get("he" if side == "x" else other)
    if pronouns and not _SOMEBODY.search(tail):
        tail = _THEIR.sub(lambda found: pronouns[found[1]], tail)
    if side == "x":
        tail = _pronouns_for_main(tail, as_object="himself")
    return TEMPLATES[relation].format(head=head, tail=tail, other=other)


def _tidy(text: str) -> str:
    text = _PERSON.sub(
        lambda found: _NAMES[(found[1] or found[3]).lower()] + ("'s" if found[2] or found[4] else ""), text
    )
    text = _TOKENISED.sub(r"\1", text).replace("cann't", "can't")
    text = _VERB_WITH_APOSTROPHE.sub(r"\1s", text)
    if "__" in text:
        for blank, words in _BLANKS:
            text = blank.sub(words, text)
    return _BARE_NAME.sub(_restore_possessive, text) if NAME in text or OTHER_NAME in text else text


@functools.lru_cache(maxsize=2**16)
def _event(head: str) -> str:
    head = _tidy(" ".join(head.split()).strip(" ."))
    if not head.startswith(NAME):
        raise Unusable("no_subject")
    rest = head.removeprefix(NAME)
    for slip, words in _HEAD_SLIPS.items():
        if rest.startswith(slip):
            rest = rest.replace(slip, words, 1)
    return NAME + _pronouns_for_main(rest, as_object="himself")


def _restore_possessive(found: re.Match[str]) -> str:
    return f"{found[0]}'s" if lacks_possessive(*found.groups()) else found[0]


def _pronouns_for_main(text: str, as_object: str) -> str:
    if NAME not in text:
        return text
    text = _MAIN_AS_SUBJECT.sub("he", text.replace(f"{NAME}'s", "his"))
    return re.sub(rf"\b{NAME}\b", as_object, text)


def _is_about_the_body(tail: str) -> bool:
    """ "legs get sore", but not "hands the keys over"."""
    first, *rest = tail.split()
    return first in BODY and bool(rest) and is_verb(rest[0])


def _is_clause(tail: str) -> bool:
    """True if a tail names a subject of its own: "the car breaks down"."""
    first, *rest = tail.split()
    if first in _NAMES.values() or first in ("it", "people", "everyone", "others", "he", "she", "they"):
        return rest[:1] != ["to"] and any(map(is_verb, rest[:2]))
    if first in DETERMINERS or first.endswith("'s"):
        return any(map(is_finite, rest[1:3]))
    is_noun = not is_verb(first) and first not in ADVERBS and first != "to" and not first.endswith("ly")
    return is_noun and any(map(is_finite, rest[:1]))


def _fit(kind: str, tail: str) -> str:
    if kind == "Effect":
        return _as_predicate(tail.removeprefix("to "))
    if kind in _LEAD_IN:
        return _as_state(_LEAD_IN[kind].sub("", tail), kind)
    return _as_goal(_LEAD_IN["Goal"].sub("", tail))


def _as_state(tail: str, kind: str) -> str:
    first, *rest = tail.split()
    is_action = first in BASE_FORMS or first in ("to", "will") or first in _NAMES.values()
    if is_action or (first in VERBS and rest and rest[0] in DETERMINERS and first != "like"):
        raise Unusable("ungrammatical_tail")
    if kind == "Attr" and _NOUN_ENDING.search(tail):
        raise Unusable("ungrammatical_tail")
    return tail


def _as_goal(tail: str) -> str:
    first, space, rest = tail.replace("to to ", "to ", 1).partition(" ")
    if first == "to":
        if not rest:
            raise Unusable("none_tail")
        first, space, rest = rest.partition(" ")
        return f"to {BASE_FORMS.get(first.lower(), first.lower())}{space}{rest}"
    if first in VERBS or first in BASE_FORMS or first == "not":
        return f"to {BASE_FORMS.get(first, first)}{space}{rest}"
    if is_adjective(first) and not rest:
        return f"to be {tail}"
    if _is_clause(tail) or first in FINITE or _PARTICIPLE.search(first):
        raise Unusable("ungrammatical_tail")
    # An unlisted word with an object after it is a verb; anything else is the thing that is wanted.
    following = rest.partition(" ")[0]
    has_object = following in DETERMINERS or following in ("it", "them", "him", "up", *_NAMES.values())
    return f"to {tail}" if has_object and first not in DETERMINERS | PREPOSITIONS else tail


def _as_predicate(tail: str) -> str:
    first, space, rest = tail.partition(" ")
    following = rest.partition(" ")[0]
    if rest and first != "not" and (first in ADVERBS or first.endswith("ly") and is_verb(following)):
        return f"{first} {_as_predicate(rest)}"
    if needs_agreement(first):
        return f"{third_person(first)}{space}{rest}"
    if is_verb(first):
        return tail
    if first.endswith("ed") and (following in DETERMINERS or following in ("it", *_NAMES.values())):
        return tail
    if is_adjective(first) or _PARTICIPLE.search(first):
        return f"is {tail}"
    if re.fullmatch(r"[a-z]+[^sui]s", first) and first not in BODY and not is_verb(following):
        return tail
    raise Unusable("ungrammatical_tail")
