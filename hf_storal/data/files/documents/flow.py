"""Whether paragraphs go on with one story, or each begin their own, in English and Chinese."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from hf_storal.data.files.documents.blocks import MORAL_LABEL, PAUSES, width
from hf_storal.text.scripts import simplified
from hf_storal.text.words import content_words, has_chinese

_START, _READ = 40, 400  # characters
_COMPARED, _REMEMBERED = 60, 3  # paragraphs
_IN_ANY_STORY = frozenset(
    """day time said went came wanted decided old little young man go going got like good new back saw asked told took
    long first two
    一天 一只 看见 看到 发现 时期 后来 于是 回答 说道 知道 认为 朋友 起来 有个 有人 一次 春秋 战国""".split()  # noqa: SIM905
)
_OPENS = re.compile(
    r"(?:An?|Two|Three|Some) (?!few|little while|(?:\w+ )?(?:moment|minute|hour|day|week|month|year|time)s?\b)"
    r"|Once\b(?! more| again| the| s?he)|There (?:was|were|lived|once)\b|(?:Long|Many years) ago"
    r"|从前|古时|古代|很久|相传|传说|春秋|战国|三国|南北朝|五代|[东西南北][汉晋宋魏周]|有一?[个只位头条匹群]|[一两三][只个位头条匹群名棵]"
    r"|.{1,2}(?:[朝代]时|时期|[末初]年|年间)|[汉晋隋唐宋元明清][朝代]|.国(?:有|人)"
)
_LINKS = re.compile(
    r"(?:But|And|So|Then|Soon|Now|Later|Next|Finally|Meanwhile|Suddenly|However|Yet|Still|Thus|This|That|These|Again"
    r"|Instead|Eventually|Luckily|Unfortunately|Afterwards?|Presently|Therefore|Nevertheless|Immediately"
    r"|At (?:last|length|once|this)"
    r"|From th\w+|Just then|In the end|The (?:next|following|other|second|third)|(?:A few|Some|\w+) \w+ later)\b"
    r"|于是|因此|所以|就这样|随后|当时|此[时后]|后来|后人|[之以]后|第[二三]|次日|[这那](?!是一)|可是?|但|然而|不过|不[久料]|过了|最[后终]|终于|从[此那]"
    r"|忽然|突然|结果|接着|然后|没想到|[谁哪]知|说[完罢着]|正[在当]|[一不].?会儿|.{1,3}[天年月]后"
)
_PRONOUN = re.compile(r"(?:He|She|They|His|Her|Their|It)\b|[他她它]")
_SPEECH = re.compile(r"""["“‘'「『—]|[^，。]{1,10}(?:[说道问答喊叫想][：:，]|听[了后完到罢])""")
_LATER = re.compile(
    r"(?:At|By|After)\b(?! an? )|(?:When|As) (?:the|s?he|they|it|\w+ (?:came|fell))\b"
    r"|One (?:night|morning|evening|spring|summer|autumn|winter)"
    r"|到了|等到|当[天晚他她它]|傍晚|[夜晚][里上]|天[亮黑]|[春夏秋冬]天[到来]|[回醒]来"
)
_INTRODUCES = re.compile(r"[^.!?]{0,20}\b(?:an?|named|called) |[^。]{0,20}(?:[有一][个只位头条匹群名]|名?叫)")
_ENGLISH = re.compile(r"(?i)\b(?:the|and|was|to|of|s?he|his|they|it|had|with)\b")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
_SENTENCE_BREAK = re.compile(r"""[.!?]["'”’]? +\S|[。！？][”’」]?[^”’」]""")


class _Paragraph(NamedTuple):
    text: str
    words: list[str]
    sentences: int

    @classmethod
    def of(cls, text: str) -> "_Paragraph":
        text = _opening(text, _READ)
        # We know no other language's function words, but they are short.
        shortest = 1 if has_chinese(text) or _ENGLISH.search(text) else 5
        words = (word for word in content_words(text) if len(word) >= shortest and word not in _IN_ANY_STORY)
        stems = [word.removesuffix("s") for word in words if not word.isdigit()]
        return cls(text, stems, 1 + len(_SENTENCE_BREAK.findall(text)))


class _Step(NamedTuple):
    own: _Paragraph
    before: _Paragraph
    shared: set[str]  # its words that the last few paragraphs have too


# In log odds that a paragraph goes on, mostly rounded from a fit to real stories.
_WITH_NO_SIGN = -1.0
_SIGNS: list[tuple[float, Callable[[_Step], object]]] = [
    (-2.5, lambda step: _OPENS.match(step.own.text)),
    (-0.5, lambda step: _INTRODUCES.match(step.own.text)),
    (-2.0, lambda step: step.own.text[:3] == step.before.text[:3] != "The"),  # as in a sorted file
    (3.5, lambda step: _LINKS.match(step.own.text) or MORAL_LABEL.fullmatch(step.own.text)),
    (3.5, lambda step: step.before.text.endswith(PAUSES)),
    (2.5, lambda step: _SPEECH.match(step.own.text)),
    (2.5, lambda step: _PRONOUN.match(step.own.text)),
    (1.5, lambda step: _LATER.match(step.own.text)),
    (2.0, lambda step: step.shared),
    (1.5, lambda step: len(step.shared) > 2),
    (0.5, lambda step: step.shared.intersection(step.own.words[:4])),
    (2.0, lambda step: len(step.shared.intersection(step.own.words[:12])) > 1),
    (1.5, lambda step: step.shared.intersection(map(str.lower, _NAME.findall(step.own.text)))),
    (0.5, lambda step: step.own.sentences == 1 < step.before.sentences),
    (-1.5, lambda step: step.own.sentences > 2),
    (-1.5, lambda step: min(step.own.sentences, step.before.sentences) > 2),
    (-1.0, lambda step: width(step.own.text) > 200),
]


def odds(texts: Sequence[str]) -> list[float]:
    """For each text after the first: above 0 if it seems to go on from those before it."""
    paragraphs = list(map(_Paragraph.of, texts[:_COMPARED]))
    found = []
    for place, (before, own) in enumerate(pairwise(paragraphs), 1):
        earlier = {word for each in paragraphs[max(place - _REMEMBERED, 0) : place] for word in each.words}
        # Lines that were made from one pattern share words, and no story.
        step = _Step(own, before, set() if _begin_alike(own, before) else earlier.intersection(own.words))
        found.append(_WITH_NO_SIGN + sum(weight for weight, is_shown in _SIGNS if is_shown(step)))
    return found


def going_on(texts: Sequence[str]) -> float:
    """Above 0 if they seem to be one story."""
    return fmean(odds(texts) or [0])


def surely_going_on(texts: Sequence[str]) -> float:
    """The share of the later texts that could not begin a story."""
    starts = (_opening(text, _START) for text in texts[1:])
    return fmean([any(sign.match(start) for sign in (_LINKS, _PRONOUN, _SPEECH)) for start in starts] or [0])


def beginning_anew(stories: Sequence[Sequence[str]]) -> bool:
    """Whether most of their later paragraphs open as a story does."""
    later = [_opening(text, _START) for paragraphs in stories for text in _without_moral(paragraphs)[1:]]
    return 2 * sum(bool(_OPENS.match(start)) for start in later) > max(len(later), len(stories) - 1)


def _opening(text: str, length: int) -> str:
    return simplified(re.sub(r"^\s*\d{1,5}[.、．)]?\s*", "", text[:length]).strip())


def _begin_alike(own: _Paragraph, before: _Paragraph) -> bool:
    count = 2 if own.text[:6] == before.text[:6] else 4
    return own.words[:count] == before.words[:count]


def _without_moral(paragraphs: Sequence[str]) -> Sequence[str]:
    is_moral = len(paragraphs) > 1 and len(paragraphs[-1]) < 0.4 * fmean(map(len, paragraphs[:-1]))
    return paragraphs[:-1] if is_moral else paragraphs
