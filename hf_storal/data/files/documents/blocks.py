"""A document as paragraphs and headings, whatever its format, and the titles that only their look gives away."""

import re
import unicodedata
from itertools import pairwise, takewhile
from typing import NamedTuple

from hf_storal.text.words import HAN, has_chinese

# Below the levels of real headings, which count from 1.
BOLD, GUESSED, RULE, TEXT = range(10, 14)
BULLET = "• "  # before an item of a list, whose number Word and HTML do not store

ENDS_SENTENCE = re.compile(r"""[.!?。！？…]["'”’」』)）\]_*]*$""")
RULE_LINE = re.compile(r"(?:[-=*_~#+—–·•＊☆★◆※] ?){3,}")
NUMBER = r"(?:\d{1,4}|(?-i:[IVXLC]{1,8})|[一二三四五六七八九十百零〇]{1,6})"
MORAL_LABEL = re.compile(
    r"(?is)[【\[(（_*]*(?:(?:the )?(?:moral|lesson)(?: of the story)?|application"
    r"|(?:故事)?(?:寓意|道理|[启啟]示)|[点點][评評])[】\])）_*]*(?:\s*[:：.—–].*|(?<=[】\]]).*)?"
)
_LABELLED_TEXT = re.compile(r"[:：.—–】\]]\W*\w")
_NUMBERED = re.compile(
    rf"(?i)(?:(?:fable|story|tale|book|part|chapter) |[第卷（(])?{NUMBER}(?:[.、．)）则則篇章回卷辑輯]|\s|$)"
)
_ENDS_CLAUSE = re.compile(r"""[,;:，；：、—"”」]$""")
_WIDEST_TITLE = 70  # in columns, of which a Chinese character takes two
_WIDEST_CHINESE_TITLE = 44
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


def could_be_title(text: str) -> bool:
    """A short line that is not a sentence, or is one in the capitals of a title."""
    if len(text) > _WIDEST_TITLE or "\n" in text or not any(map(str.isalnum, text)) or MORAL_LABEL.fullmatch(text):
        return False
    if text.startswith((BULLET, '"', "“", "「")) or _ENDS_CLAUSE.search(text):
        return False
    if has_chinese(text):
        return width(text) <= _WIDEST_CHINESE_TITLE and not ENDS_SENTENCE.search(text)
    if ENDS_SENTENCE.search(text):
        return bool(_NUMBERED.fullmatch(text)) or (_has_title_capitals(text) and text.endswith((".", "?", "!")))
    return not text[0].islower()


def is_surely_title(text: str) -> bool:
    return could_be_title(text) and bool(_has_title_capitals(text) or _NUMBERED.match(text) or text.startswith("《"))


def _has_title_capitals(text: str) -> bool:
    """In "Tom ran." the capital is a sentence's, and "Run!" is a cry."""
    words = re.findall(r"[^\W\d_][\w'’]*", text)
    if ENDS_SENTENCE.search(text) and not (len(words) > 2 or text.isupper()):
        return False
    capitals = [word[0].isupper() for word in words if len(word) > 3 or word is words[-1]]
    return bool(words) and words[0][0].isupper() and all(capitals) and (text.isupper() or len(text) > 3)


def with_titles(blocks: list[Block]) -> list[Block]:
    """Titles are guessed only where fewer than two stories have a heading."""
    marked = list(map(_as_marked, blocks))
    if sum(block.is_heading and not after.is_heading for block, after in pairwise(marked)) > 1:
        return marked
    could = [block.level == TEXT and could_be_title(block.text) for block in marked]
    titled, below = list(marked), None  # `below` is the place of the next block that is not a rule
    for place in reversed(range(len(marked))):
        if could[place] and below is not None and _is_title(marked, place, titled[below]):
            titled[place] = Block(marked[place].text, GUESSED)
        below = below if marked[place].level == RULE else place
    # A book's name and the like stand above the first title. With no title, a short first line is one.
    opening = list(takewhile(lambda place: could[place] or marked[place].level != TEXT, range(len(marked))))
    headings = [place for place in opening if titled[place].is_heading]
    for place in opening[: max(headings, default=len(opening) < len(marked))]:
        titled[place] = Block(marked[place].text, GUESSED) if could[place] else titled[place]
    return titled


def _as_marked(block: Block) -> Block:
    """Bold type also stresses a sentence, and a moral's heading belongs to its story."""
    if block.level == TEXT and RULE_LINE.fullmatch(block.text):
        return Block("", RULE)
    is_stress = block.level == BOLD and not could_be_title(block.text)
    return Block(block.text) if is_stress or MORAL_LABEL.fullmatch(block.text) else block


def _is_title(blocks: list[Block], place: int, below: Block) -> bool:
    """A moral or a line of verse may lack its full stop too."""
    text, above = blocks[place].text, blocks[place - 1] if place else Block("", RULE)
    if above.level == TEXT:
        is_mid_sentence = not (ENDS_SENTENCE.search(above.text) or could_be_title(above.text) or "\n" in above.text)
        is_led_in = above.text.endswith((":", "：", ",", "，")) or (is_mid_sentence and not is_surely_title(text))
        is_label = MORAL_LABEL.fullmatch(above.text) is not None
        if (not _LABELLED_TEXT.search(above.text) if is_label else is_led_in) or (
            blocks[place + 1].level == RULE and below.is_heading
        ):
            return False
    if is_surely_title(text):
        return not (ENDS_SENTENCE.search(text) and below.is_heading and above.level == TEXT)
    return not below.is_heading and width(below.text) > width(text)
