"""A document as paragraphs and headings, whatever its format."""

import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

from hf_storal.text.words import HAN

# Below the levels of real headings, which count from 1.
BOLD, GUESSED, RULE, TEXT = range(10, 14)
BULLET = "• "  # before an item of a list, whose number Word and HTML do not store

ENDS_SENTENCE = re.compile(r"""[.!?。！？…]["'”’」』)）\]_*]*$""")
PAUSES = (",", ";", ":", "，", "；", "、", "：")
RULE_LINE = re.compile(r"(?:[-=*_~#+—–·•＊☆★◆※] ?){3,}")
NUMBER = r"(?:\d{1,4}|(?-i:[IVXLC]{1,8})|[一二三四五六七八九十百零〇]{1,6})"
MORAL_LABEL = re.compile(
    r"(?is)[【\[(（_*]*(?:(?:the )?(?:moral|lesson)(?: of the story)?|application"
    r"|(?:故事)?(?:寓意|道理|[启啟]示)|[点點][评評])[】\])）_*]*(?:\s*[:：.—–].*|(?<=[】\]]).*)?"
)
_TIGHT_END = re.compile(f"[{HAN}\u3000-\u303f\uff00-\uffef]$|\\S[-—]$")
_TIGHT_START = re.compile(f"[{HAN}\u3000-\u303f\uff00-\uffef]")


class Block(NamedTuple):
    text: str  # with the line breaks that wrap it
    level: int = TEXT

    @property
    def is_heading(self) -> bool:
        return self.level < RULE


def unwrapped(text: str) -> str:
    """Chinese has no spaces between its words, nor has a word that is broken at its hyphen."""
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    tight = (_TIGHT_END.search(line[-2:]) or _TIGHT_START.match(after) for line, after in pairwise(lines))
    return "".join(
        [*(line + ("" if is_tight else " ") for line, is_tight in zip(lines, tight, strict=False)), *lines[-1:]]
    )


def width(line: str) -> int:
    return len(line) if line.isascii() else len(line) + sum(unicodedata.east_asian_width(each) in "WF" for each in line)
