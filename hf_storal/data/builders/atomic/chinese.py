"""Chinese sentences from ATOMIC-ZH's machine-translated triples."""

import functools
import re

import rjieba

from hf_storal.data.builders.atomic.files import Unusable

NAME, OTHER_NAME, THIRD_NAME = "汤姆", "玛丽", "杰克"
# xEffect, xAttr and xIntent are from Qian et al. (2023); the rest follow their pattern.
TEMPLATES = {
    "xIntent": "{head}，因为他想{tail}。",
    "xNeed": "{head}，在此之前他需要{tail}。",
    "xAttr": "{head}，他是{tail}。",
    "xEffect": "{head}，结果他{tail}。",
    "xReact": "{head}，他感到{tail}。",
    "xWant": "{head}，之后他想{tail}。",
    "oEffect": "{head}，结果{other}{tail}。",
    "oReact": "{head}，{other}感到{tail}。",
    "oWant": "{head}，之后{other}想{tail}。",
}

_EDGE = " \t\u3000。．.，,；;！!？?、"
_HAN = re.compile("[一-鿿]")
_NONE = re.compile(
    r"(?i)none|nan|n/?a|毫?无|无人|不适用|没什么|一点也不|(一个|什么)?[也都]?没有(一个|任何|人|一个人|什么)?"
)
# Placeholders that the translation left in Latin letters: PersonX, person y, X人, 人Y.
_LATIN_PERSON = re.compile(
    r"(?i)(?:person ?|个人|人物?|某|(?<![a-z]))([xyz])(?!(?!person)[a-z]|光|射线|染色体)(?:某?人(?![们类生]))?"
)
_LATIN_NAMES = {"x": NAME, "y": OTHER_NAME, "z": THIRD_NAME}
_SPACE_BESIDE_HAN = re.compile(r"(?<=[一-鿿])\s+|\s+(?=[一-鿿])")
_BLANK = re.compile("_{2,}")
_SOMEONE = "(?<![所没拥持])有人|某个?人"
_SOMEONE_ELSE = "(?<![特个性区告])别的?人|其他人|另一个人"
# 最后有人笑了: what stands before 有人 is an adverb, and belongs after a name.
_SUBJECT = re.compile(
    rf"^(?:{NAME}|某个?人|[他她](?![们的人])|(?P<never>从来没有)人"
    rf"|(?:但是)?(?P<adverb>(?:(?!{_SOMEONE_ELSE}|[让说道见现]).){{0,6}}?)(?<![所没拥持])有人)"
)
# 扮演者, 有学位的毕业生: the translation made a thing of the event.
_NOUN_PHRASE = re.compile(r"者$|(?<![人他她己])的")
_NOT_THE_SUBJECT = re.compile(rf"没有人|[我你它]|[他她]们|{OTHER_NAME}|{_SOMEONE_ELSE}")
_SECOND_PERSON = re.compile(f"{_SOMEONE}|{_SOMEONE_ELSE}")
_HIMSELF = re.compile("(?<![其吉])[他她](?![们人])")
_SPEAKER = re.compile("(?<![自迷忘])[我你您]")
# After a name, 什么 would ask a question, unless it is denied or reported.
_SOMETHING = re.compile("(?<![为些点])什么(?:东西|$)(?![都也])")
_DENIES_OR_REPORTS = re.compile("[不没问]|知道|告诉")
_LACKS_OBJECT = re.compile(
    rf"(?:(?:追溯|[看听闻]|感觉|注意|意识)到了?|但是|而且|因为|(?:{OTHER_NAME}|自己)的)$|^(?:说|认为|[让使]{OTHER_NAME})$"
)
_NEEDS_A_VERB = re.compile("^(?:为了|根据)")
_OTHER_IN_TAIL = re.compile(_SOMEONE_ELSE)
_OWN_SUBJECT = {
    "x": re.compile(rf"^(?:{NAME}|有人|某人|这个人|[他她我]们?)(?![的们人])"),
    "o": re.compile(rf"^(?:{OTHER_NAME}|{_SOMEONE_ELSE}|有人|某人|人们|[他她]们?)(?![的们人])"),
}
_OWN_POSSESSIVE = {
    "x": re.compile(f"^(?:{NAME}|[他她]们?)(?=的)"),
    "o": re.compile(f"^(?:{OTHER_NAME}|[他她]们?)(?=的)"),
}
# The English "to", and verbs that the template already has. 以为, 以…方式 and 想办法 are words of their own.
_LEAD_IN = re.compile(
    r"^(?:因为|[他她](?=想)|为了|为的是|以便|需要|必须|希望|想要|想(?![象念出起到法着一想]|办法|清楚)|要(?![求么是回])"
    r"|以(?![为前后往免防]|身作则|牙还牙|.{1,8}(?:方式|速度|价格|名义|身份|态度|为[荣傲生])))+"
)
_FEELS = re.compile(r"^(?:会?感到|感觉到?|觉得)")
_IS = re.compile(r"^(?:是|很)(?=..)")
_BARE_ADJECTIVE = re.compile(r"^([^被很是][^目]?)的$")
_NOUN = re.compile(r"^一[个位名]|[者人家狂员鬼师]$|(?:学生|朋友|英雄|高手|骗子|小偷|领袖|父亲|母亲)$")
_ADJECTIVE_LIKE_A_NOUN = re.compile(r"(?:[迷感动惊吓烦诱过]|助|[爱顾恋想])[人家]$")


def linearize_chinese(head: str, relation: str, tail: str) -> str:
    tail = tail.strip(_EDGE)
    if not tail or _NONE.fullmatch(tail):
        raise Unusable("none_tail")
    head = _event(head)
    tail = _tidy(tail)
    has_other = OTHER_NAME in head
    if has_other:
        tail = _OTHER_IN_TAIL.sub(OTHER_NAME, tail)
    other = OTHER_NAME if has_other else "别人"
    side, kind = relation[0], relation[1:]
    tail = _OWN_SUBJECT[side].sub("", tail)
    if kind == "Effect":
        tail = _OWN_POSSESSIVE[side].sub("", tail)
        if tail.startswith(OTHER_NAME if side == "x" else NAME):
            return f"{head}，结果{tail}。"
    tail = _fit(kind, tail.replace(NAME, "自己") if side == "x" else tail.replace("某人", NAME))
    if not tail:
        raise Unusable("none_tail")
    return TEMPLATES[relation].format(head=head, tail=tail, other=other)


def _tidy(text: str) -> str:
    if not _HAN.search(text):
        raise Unusable("untranslated")
    text = _BLANK.sub("某物", _LATIN_PERSON.sub(lambda found: _LATIN_NAMES[found[1].lower()], text))
    return _SPACE_BESIDE_HAN.sub("", text)


@functools.lru_cache(maxsize=2**16)
def _event(head: str) -> str:
    head = _tidy(head.strip(_EDGE))
    bare = _without_subject(head)
    event = _SECOND_PERSON.sub(OTHER_NAME, bare).replace(NAME, "自己")
    # Before anyone else is named, 他 stands for PersonX: 有人给他换油 is "PersonX changes PersonX's oil".
    own, other, rest = event.partition(OTHER_NAME)
    event = _HIMSELF.sub("自己", own) + other + rest
    if not event or _stops_short(event):
        raise Unusable("incomplete_head")
    # A second 别人 may be PersonY or PersonZ.
    if _SPEAKER.search(event) or len(_SECOND_PERSON.findall(bare)) > 1:
        raise Unusable("unclear_person")
    return NAME + (event if _DENIES_OR_REPORTS.search(event) else _SOMETHING.sub("某物", event))


def _without_subject(head: str) -> str:
    if subject := _SUBJECT.match(head):
        rest = head[subject.end() :]
        return rest and (subject["never"] or subject["adverb"] or "") + rest
    event = head.removesuffix("的人")  # 一直喜欢雕塑的人 is "PersonX always loved sculptures"
    if _NOT_THE_SUBJECT.match(event) or _NOUN_PHRASE.search(event) or _are_nouns(rjieba.tag(event)[:1]):
        raise Unusable("no_subject")
    return event


def _stops_short(event: str) -> bool:
    """有人把雨伞, 有人为了他的利益, 有人可以追溯到: a verb, or a verb's object, is missing."""
    if _LACKS_OBJECT.search(event):
        return True
    if preposition := _NEEDS_A_VERB.match(event):
        return _are_nouns(rjieba.tag(event[preposition.end() :]))
    tags = rjieba.tag(event) if "把" in event else []
    if ("把", "p") not in tags:
        return False
    return event.endswith(("到", "给", "成", "在")) or _are_nouns(tags[tags.index(("把", "p")) + 1 :])


def _are_nouns(tags: list[tuple[str, str]]) -> bool:
    """With the pronouns, numbers and 的 that go with them."""
    return all(tag in ("n", "ns", "nr", "nz", "r", "uj", "m", "b") for _, tag in tags)


def _fit(kind: str, tail: str) -> str:
    if kind == "Attr":
        tail = _IS.sub("", tail)
        is_noun = _NOUN.search(tail) and not _ADJECTIVE_LIKE_A_NOUN.search(tail)
        return tail if is_noun or not tail or tail.endswith("的") else f"{tail}的"
    if kind == "React":
        return _FEELS.sub("", tail).removesuffix("的")
    if kind == "Effect":
        return _BARE_ADJECTIVE.sub(r"很\1", tail)
    return _LEAD_IN.sub("", tail)
