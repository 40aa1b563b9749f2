"""The titles that only their look gives away."""

import re
from itertools import pairwise, takewhile

from hf_storal.data.files.documents import flow
from hf_storal.data.files.documents.blocks import (
    BOLD,
    BULLET,
    ENDS_SENTENCE,
    GUESSED,
    MORAL_LABEL,
    NUMBER,
    RULE,
    RULE_LINE,
    TEXT,
    Block,
    width,
)
from hf_storal.text.words import has_chinese

_LABELLED_TEXT = re.compile(r"[:：.—–】\]]\W*\w")
_NUMBERED = re.compile(
    rf"(?i)(?:(?:fable|story|tale|book|part|chapter) |[第卷（(])?{NUMBER}(?:[.、．)）则則篇章回卷辑輯]|\s|$)"
)
_ENDS_CLAUSE = re.compile(r"""[,;:，；：、—"”」]$""")
_WIDEST_TITLE = 70  # in columns, of which a Chinese character takes two
_WIDEST_CHINESE_TITLE = 44
_MARKED = re.compile(
    r"(?i)(?:#{1,6}|(?:title|[标標][题題]) ?[:：]|(?=[=*~-]{2}.*[=*~-]{2}$))[ =*~-]*([^\W\d_].*?)[ #=*~-]*"
)
_BRACKETED = re.compile(r"[\[【](.+)[\]】]")
_CHINESE_CRY = re.compile(r"[^，。；：！？]{2,18}(?<![呢吗嗎吧啊呀])[！？!?]")


def could_be_title(text: str) -> bool:
    """A short line that is not a sentence, or is one in the capitals of a title."""
    if len(text) > _WIDEST_TITLE or "\n" in text or not any(map(str.isalnum, text)) or MORAL_LABEL.fullmatch(text):
        return False
    if _MARKED.fullmatch(text):
        return True
    text = _bare(text)
    if text.startswith((BULLET, '"', "“", "「")) or _ENDS_CLAUSE.search(text):
        return False
    if has_chinese(text):
        return width(text) <= _WIDEST_CHINESE_TITLE and bool(
            _CHINESE_CRY.fullmatch(text) or not ENDS_SENTENCE.search(text)
        )
    if ENDS_SENTENCE.search(text):
        return bool(_NUMBERED.fullmatch(text)) or (_has_title_capitals(text) and text.endswith((".", "?", "!")))
    return not text[0].islower()


def is_surely_title(text: str) -> bool:
    return could_be_title(text) and bool(
        _has_title_capitals(text) or _NUMBERED.match(text) or _MARKED.fullmatch(text) or text.startswith("《")
    )


def _bare(title: str) -> str:
    return found[1] if (found := _MARKED.fullmatch(title) or _BRACKETED.fullmatch(title)) else title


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
    marked = _without_title_numbers(marked)
    could = [block.level == TEXT and could_be_title(block.text) for block in marked]
    titled, below = list(marked), None  # `below` is the place of the next block that is not a rule
    for place in reversed(range(len(marked))):
        if could[place] and below is not None and _is_title(marked, place, titled[below]):
            titled[place] = Block(_bare(marked[place].text), GUESSED)
        below = below if marked[place].level == RULE else place
    # A book's name and the like stand above the first title. With no title, a short first line is one.
    opening = list(takewhile(lambda place: could[place] or marked[place].level != TEXT, range(len(marked))))
    headings = [place for place in opening if titled[place].is_heading]
    for place in opening[: max(headings, default=len(opening) < len(marked))]:
        titled[place] = Block(_bare(marked[place].text), GUESSED) if could[place] else titled[place]
    return titled


def _as_marked(block: Block) -> Block:
    """Bold type also stresses a sentence, and a moral's heading belongs to its story."""
    if block.level == TEXT and RULE_LINE.fullmatch(block.text):
        return Block("", RULE)
    is_stress = block.level == BOLD and not could_be_title(block.text)
    return Block(block.text) if is_stress or MORAL_LABEL.fullmatch(block.text) else block


def _without_title_numbers(blocks: list[Block]) -> list[Block]:
    """Numbered titles are stored as the items of a list, but each stands alone."""
    is_item = [False, *(block.text.startswith(BULLET) for block in blocks), False]
    found = list(blocks)
    for place, (text, level) in enumerate(blocks):
        if is_item[place : place + 3] == [False, True, False] and could_be_title(title := text.removeprefix(BULLET)):
            found[place] = Block(title, level)
    return found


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
        is_sentence = ENDS_SENTENCE.search(text) and not _NUMBERED.fullmatch(text)
        return not (is_sentence and below.is_heading and above.level == TEXT)
    if ENDS_SENTENCE.search(text) and above.level == TEXT and flow.going_on([above.text, below.text]) > 0:  # a cry
        return False
    return not below.is_heading and width(below.text) > width(text)
