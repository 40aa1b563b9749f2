"""Whether paragraphs go on with one story, or each begin their own. It goes by their first words."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from hf_storal.data.files.documents.blocks import MORAL_LABEL
from hf_storal.text.scripts import simplified
from hf_storal.text.words import content_words, has_chinese

_START, _NEAR = 40, 150  # characters
_IN_ANY_STORY = {
    "day",
    "time",
    "said",
    "went",
    "came",
    "wanted",
    "decided",
    "old",
    "little",
    "一天",
    "一只",
    "看见",
    "看到",
}
_OPENS = re.compile(
    r"(?:An?|Two|Three) (?!few|little while|(?:\w+ )?(?:moment|minute|hour|day|week|month|year)s?\b)"
    r"|Once\b(?! more| again)|There (?:was|were|lived|once)\b|(?:Long|Many years) ago"
    r"|从前|古时|古代|很久|相传|传说|春秋|战国|有[一个只位](?!天|次)|[一两三][只个位头条匹群名棵]|.{1,2}[朝代]时|.国(?:有|人)"
)
_GOES_ON = re.compile(
    r"""["“‘'「『—]|(?:He|She|They|His|Her|Their|But|And|So|Then|Soon|Now|Later|Next|Finally|Meanwhile|Suddenly"""
    r"|However|Yet|Still|Thus|This|That|At last|From then|Just then|In the end|The (?:next|following|other))\b"
    r"|[他她它]|于是|因此|所以|就这样|随后|当时|后来|后人|第[二三]天|这[时下样天]|可是|但是|然而|不久|过了|最后|从此|忽然|突然|结果|接着|然后|没想到|谁知|这[个则](?:故事|寓言)"
)
_MAY_GO_ON = re.compile(
    r"(?:At|By|After|When|As|While|Before|On|One|It|The (?:first|second|last|two|poor))\b(?! an? )|有?一天|到了|等到|当"
)


def surely_going_on(texts: Sequence[str]) -> float:
    """The share of the later texts that could not begin a story."""
    return fmean([bool(_GOES_ON.match(_start(text))) for text in texts[1:]] or [0])


def are_one_story(lines: Sequence[str]) -> bool:
    """For lines that look like a text each, and so need strong signs."""
    surely, maybe = surely_going_on(lines), going_on(lines)
    return surely >= 0.5 or (maybe >= 0.75 and (surely > 0 or len(lines) > 3))


def going_on(texts: Sequence[str]) -> float:
    """The share of the later texts that begin as the middle of a story does, or with what the one before names."""
    return fmean([_goes_on(before, text) for before, text in pairwise(texts)] or [0])


def belong_together(paragraphs: Sequence[str], least: float) -> bool:
    """Whether at least this share go on, and more than open as a story does."""
    opening = fmean([bool(_OPENS.match(_start(text))) for text in _without_moral(paragraphs)[1:]] or [0])
    share = going_on(paragraphs)
    return share >= least and share > opening


def beginning_anew(stories: Sequence[Sequence[str]]) -> bool:
    """Whether most of their later paragraphs open as a story does."""
    later = [text for paragraphs in stories for text in _without_moral(paragraphs)[1:]]
    return 2 * sum(bool(_OPENS.match(_start(text))) for text in later) > max(len(later), len(stories) - 1)


def _start(text: str) -> str:
    return simplified(re.sub(r"^\s*\d{1,5}[.、．)]?\s*", "", text[:_START]).strip())


def _goes_on(before: str, text: str) -> bool:
    start = _start(text)
    if _OPENS.match(start):
        return False
    if _GOES_ON.match(start) or _MAY_GO_ON.match(start) or MORAL_LABEL.fullmatch(text[:_START]):
        return True
    if _start(before)[:6] == start[:6]:  # lines made from one pattern
        return False
    earlier = set(content_words(before[:_NEAR] + " " + before[-_NEAR:])) - _IN_ANY_STORY
    words = content_words(text[:_NEAR])[: 6 if len(text) > _START else 1]
    return any(word in earlier for word in words if len(word) > 1 or has_chinese(word))


def _without_moral(paragraphs: Sequence[str]) -> Sequence[str]:
    is_moral = len(paragraphs) > 1 and len(paragraphs[-1]) < 0.4 * sum(map(len, paragraphs[:-1])) / (
        len(paragraphs) - 1
    )
    return paragraphs[:-1] if is_moral else paragraphs
