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
    rf"^(?:{NAME}|某个?人|[他她](?![们的人])|(?P<adverb>(?:(?!{_SOMEONE_ELSE}).){{0,4}}?)(?<![所没拥持])有人)"
)
_NOT_THE_SUBJECT = re.compile(rf"没有人|[我你它]|[他她]们|{OTHER_NAME}|{_SOMEONE_ELSE}")
_SECOND_PERSON = re.compile(f"{_SOMEONE}|{_SOMEONE_ELSE}")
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
    if subject := _SUBJECT.match(head):
        rest = (subject["adverb"] or "") + head[subject.end() :]
    elif _NOT_THE_SUBJECT.match(head):
        raise Unusable("no_subject")
    else:
        rest = head
    if not rest or _stops_short(rest):
        raise Unusable("incomplete_head")
    return NAME + _SECOND_PERSON.sub(OTHER_NAME, rest).replace(NAME, "自己")


def _stops_short(event: str) -> bool:
    """有人把雨伞, 有人把椅子搬到: a 把 whose verb, or whose verb's object, is missing."""
    tags = rjieba.tag(event) if "把" in event else []
    if ("把", "p") not in tags:
        return False
    after = [tag for _, tag in tags[tags.index(("把", "p")) + 1 :]]
    return event.endswith(("到", "给", "成", "在")) or all(tag in ("n", "ns", "r", "uj", "m") for tag in after)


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
