"""English sentences from ATOMIC's triples."""

import functools
import re

from hf_storal.data.builders import english_grammar as grammar
from hf_storal.data.builders.atomic_files import Unusable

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
_BLANKS = [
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
# "PersonX loses PersonY temper" has lost its 's; after these verbs, or before these words, PersonY is an object.
_TAKES_A_PERSON = frozenset(
    ["gives", "gave", "tells", "told", "shows", "asks", "asked", "sends", "offers", "teaches", "buys", "bought", "makes", "made", "lets", "helps", "sees", "hears", "watches", "brings", "gets", "got", "owes", "pays", "lends", "hands", "calls", "wishes", "keeps", "leaves", "finds", "wants", "thinks", "knows", "realizes", "feels", "says", "hopes", "costs", "causes", "saves", "serves", "feeds", "writes", "bids", "drives", "sets", "considers", "grants", "denies", "affords", "allows", "has", "promises", "that", "if", "when", "what", "how", "where", "because", "and"]
)
_FOLLOWS_A_PERSON = (
    grammar.DETERMINERS
    | grammar.PREPOSITIONS
    | grammar.FINITE
    | grammar.ADVERBS
    | frozenset(
        ["up", "down", "away", "back", "around", "again", "along", "aside", "apart", "across", "through", "together", "home", "there", "here", "so", "as", "and", "or", "but", "if", "when", "what", "how", "why", "where", "who", "well", "much", "enough", "today", "tomorrow", "yesterday", "once", "twice", "one", "last", "next", "first", "very", "anyway", "without", "against", "upon", "behind", "like", "forward", "outside", "inside", "something", "everything", "anything", "nothing", "best", "better", "hard", "has", "does", "wants", "likes", "needs", "until", "since", "during", "towards", "toward", "onto", "beyond", "alone", "forever", "right", "close", "tight"]
    )
)
_BARE_OTHER = re.compile(rf"(\w+) {OTHER_NAME}(?= ([a-z]+))")
_MAIN_AS_SUBJECT = re.compile(rf"\b{NAME}(?= (?:{'|'.join(sorted(grammar.FINITE | grammar.BASE_FORMS.keys()))})\b)")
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
_THEIR = re.compile(r"\b(their|themselves|themself)\b")
_OWN_PRONOUNS = {
    "he": {"their": "his", "themselves": "himself", "themself": "himself"},
    OTHER_NAME: {"their": "her", "themselves": "herself", "themself": "herself"},
}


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
    if kind == "Effect" and _is_clause(tail):
        return f"{head}, as a result {_pronouns_for_main(tail, as_object=NAME)}."
    tail = _fit(kind, tail)
    if pronouns := _OWN_PRONOUNS.get("he" if side == "x" else other):
        tail = _THEIR.sub(lambda found: pronouns[found[1]], tail)
    if side == "x":
        tail = _pronouns_for_main(tail, as_object="himself")
    return TEMPLATES[relation].format(head=head, tail=tail, other=other)


def _tidy(text: str) -> str:
    text = _PERSON.sub(
        lambda found: _NAMES[(found[1] or found[3]).lower()] + ("'s" if found[2] or found[4] else ""), text
    )
    text = _TOKENISED.sub(r"\1", text).replace("cann't", "can't")
    if "__" in text:
        for blank, words in _BLANKS:
            text = blank.sub(words, text)
    return text


@functools.lru_cache(maxsize=2**16)
def _event(head: str) -> str:
    head = _tidy(" ".join(head.split()).strip(" ."))
    if not head.startswith(NAME):
        raise Unusable("no_subject")
    rest = _BARE_OTHER.sub(_restore_possessive, head.removeprefix(NAME))
    return NAME + _pronouns_for_main(rest, as_object="himself")


def _restore_possessive(found: re.Match[str]) -> str:
    before, after = found.groups()
    is_object = before in _TAKES_A_PERSON or after in _FOLLOWS_A_PERSON or after.endswith(("ly", "ing", "ed"))
    return found[0] if is_object and after != "family" else f"{found[0]}'s"


def _pronouns_for_main(text: str, as_object: str) -> str:
    if NAME not in text:
        return text
    text = _MAIN_AS_SUBJECT.sub("he", text.replace(f"{NAME}'s", "his"))
    return re.sub(rf"\b{NAME}\b", as_object, text)


def _is_clause(tail: str) -> bool:
    """True if an effect names a subject of its own: "the car breaks down"."""
    first, *rest = tail.split()
    if first in _NAMES.values() or first in ("it", "people", "everyone", "others", "he", "she", "they"):
        return bool(rest)
    if _starts_with_verb(first) and first not in grammar.VERBS or first in grammar.ADVERBS:
        return False
    finite = [word in grammar.FINITE or word in grammar.BASE_FORMS or word in ("are", "were") for word in rest]
    has_determiner = first in grammar.DETERMINERS or first.endswith("'s")
    return any(finite[1:]) if has_determiner else first not in grammar.VERBS and any(finite[:1])


def _starts_with_verb(word: str) -> bool:
    return grammar.needs_agreement(word) or word in grammar.FINITE or word in grammar.BASE_FORMS


def _fit(kind: str, tail: str) -> str:
    if kind == "Effect":
        return _as_predicate(tail.removeprefix("to "))
    if kind in _LEAD_IN:
        return _as_state(_LEAD_IN[kind].sub("", tail), kind)
    return _as_goal(_LEAD_IN["Goal"].sub("", tail))


def _as_state(tail: str, kind: str) -> str:
    first, *rest = tail.split()
    is_action = first in grammar.BASE_FORMS or first in ("to", "will") or first in _NAMES.values()
    if is_action or (first in grammar.VERBS and rest and rest[0] in grammar.DETERMINERS and first != "like"):
        raise Unusable("ungrammatical_tail")
    if kind == "Attr" and _NOUN_ENDING.search(tail):
        raise Unusable("ungrammatical_tail")
    return tail


def _as_goal(tail: str) -> str:
    first, space, rest = tail.partition(" ")
    if first == "to":
        if not rest:
            raise Unusable("none_tail")
        first, space, rest = rest.partition(" ")
        return f"to {grammar.BASE_FORMS.get(first.lower(), first.lower())}{space}{rest}"
    if first in grammar.VERBS or first in grammar.BASE_FORMS or first == "not":
        return f"to {grammar.BASE_FORMS.get(first, first)}{space}{rest}"
    if first in grammar.FINITE or first.endswith(("ed", "ing")) and not first.endswith("thing"):
        raise Unusable("ungrammatical_tail")
    # An unlisted word with an object after it is a verb; anything else is the thing that is wanted.
    following = rest.partition(" ")[0]
    has_object = following in grammar.DETERMINERS or following in ("it", "them", "him", "up", *_NAMES.values())
    return f"to {tail}" if has_object and first not in grammar.DETERMINERS | grammar.PREPOSITIONS else tail


def _as_predicate(tail: str) -> str:
    first, space, rest = tail.partition(" ")
    following = rest.partition(" ")[0]
    if rest and first != "not" and (first in grammar.ADVERBS or first.endswith("ly") and _starts_with_verb(following)):
        return f"{first} {_as_predicate(rest)}"
    if grammar.needs_agreement(first):
        return f"{grammar.third_person(first)}{space}{rest}"
    if _starts_with_verb(first):
        return tail
    if first.endswith("ed") and (following in grammar.DETERMINERS or following in ("it", *_NAMES.values())):
        return tail
    if first.endswith(("ed", "ing", "ful", "ous", "ive", "py", "gry")) and not first.endswith("thing"):
        return f"is {tail}"
    if re.fullmatch(r"[a-z]+[^sui]s", first) and (not rest or following in _FOLLOWS_A_PERSON):
        return tail
    raise Unusable("ungrammatical_tail")
