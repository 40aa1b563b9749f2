"""A list as people type or paste it: numbered, bulleted or tagged, with rules between its lines, and with repeats."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from .texts import HAN_CHARACTER

NESTING = 4  # markers within markers, as in "<li>- 1. (a) Be kind."
HIGHEST_NUMBER = 999  # or the list's length. Above that, "1914." and "1915." are years.
INVISIBLE = "\u200b\u2060\ufeff"
WORD = re.compile(r"[^\W_]")
CAPITAL = rf"(?:[A-Z][a-z ']|{HAN_CHARACTER.pattern})"

ATTRIBUTES = r"(?:\s[^<>=]*+=[^<>]*+)?\s?/?>"
BLOCKS = "li|ul|ol|p|div|br|hr|td|tr|table|tbody"
TAG = re.compile(rf"</?(?:{BLOCKS}|a|b|i|u|em|strong|span|font){ATTRIBUTES}", re.IGNORECASE)
# At the edge of a text, and not as a word of it.
MARKUP = re.compile(rf"^<(?i:{BLOCKS}){ATTRIBUTES}(?! [a-z]|$)|(?<!\w )<(?i:/(?:{BLOCKS})|[bh]r ?/?)>$")

RULE = re.compile(r"(?:[-_=*~#+.`·•…–—―─━═－＿＝＊] ?){3,}+|[…—―]{2}")
HEADING = re.compile(r"#+ .*|.*[:：]")
DOTS = "•◦▪▫●○■□◆◇▶►▸➢➤‣⁃・·∙✓✔✅☐☑※\uf0a7\uf0b7\uf0d8"  # Word's are private characters
DASHES = r"\-*+>–—－＊"
ANY_BULLET = re.compile(rf"(?:[{DOTS}]\ufe0f?|(?:[{DASHES}]|\[[ x]\])(?=\s|$)|[-–—－*](?={CAPITAL}[^*]*$))")
SIGNED = re.compile(rf"[{DASHES}]\s++\d(?!\d*[.)]\s)")  # "- 5 degrees" is a bullet only among bullets
BOLD = re.compile(r"\*\*([^*]+)\*\*")

CIRCLED = "[①-⒛❶-❿㉑-㉟㈠-㈩]"
ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx".split()  # noqa: SIM905
BARE_NUMBER = re.compile(rf"(\d{{1,6}})\s+(?={CAPITAL}.*[.!?。！？]$)")


class Numbering:
    """One kind of sign, in any of the ways that it is set off from its text."""

    def __init__(self, sign: str, place: Callable[[str], float], highest: int = HIGHEST_NUMBER) -> None:
        is_digits = bool(re.fullmatch(sign, "1"))
        self.place, self.highest, self.is_digits = place, highest, is_digits
        enclosed = rf"[(（\[【]\s?({sign})\s?[)）\]】]" + (f"|({CIRCLED})" if is_digits else "")
        unless = r"[\d.]" if is_digits else r"\.|\s?[A-Za-z]\."  # 1.5, A..., A.D. and C. S. Lewis
        after = rf"\s?[.．]?[)）]|\s?[.．。、](?!{unless})|(?:\s?[:：]| [-–—] )(?!\s?\d)|\t|\ufe0f?\u20e3"
        self.enclosed = re.compile(enclosed)
        self.mark = re.compile(
            rf"(?:{enclosed})[.．:：、]?|(?:(?i:option|choice|moral) |选项|寓意|#)?({sign})(?:{after})"
        )

    def __call__(self, lines: list[str]) -> list[str]:
        highest = max(len(lines) + 2, self.highest)
        marks = {at: mark for at, line in enumerate(lines) if (mark := self.mark.match(line))}
        places = {at: self.place(mark[mark.lastindex or 0]) for at, mark in marks.items()}
        rests = {at: lines[at][mark.end() :] for at, mark in marks.items() if places[at] <= highest}
        counted = {places[at] for at, rest in rests.items() if rest.strip()}
        is_counting = any(place + 1 in counted for place in counted) or (self.is_digits and 1 in counted)
        # "(1) and (2)" names the items of some other list.
        refers = any(self.enclosed.match(lines[at]) and self.enclosed.search(rest) for at, rest in rests.items())
        return [rests.get(at, line) for at, line in enumerate(lines)] if is_counting and not refers else lines


def letter_place(sign: str) -> float:
    return ord(unicodedata.normalize("NFKC", sign).upper()) - ord("A") + 1


def han_place(sign: str) -> float:
    tens, ten, units = sign.rpartition("十")
    return (10 * unicodedata.numeric(tens or "一") if ten else 0) + unicodedata.numeric(units or "〇")


NUMBERINGS = [
    Numbering(r"\d{1,6}", lambda sign: int(sign) if sign.isdecimal() else unicodedata.numeric(sign)),
    Numbering("(?a:(?i:{}))".format("|".join(ROMAN)), lambda sign: ROMAN.index(sign.lower()) + 1),
    Numbering("[A-Za-zＡ-Ｚａ-ｚ]", letter_place, highest=0),  # in a short list, "J." and "K." are initials
    Numbering("[二三四五六七八九]?十[一二三四五六七八九]?|[一二三四五六七八九]", han_place),
    Numbering("[甲乙丙丁戊己庚辛]", lambda sign: "甲乙丙丁戊己庚辛".index(sign) + 1),
]


def without_tags(lines: list[str]) -> list[str]:
    is_markup = [bool(MARKUP.search(line)) for line in lines]
    if not any(is_markup):
        return lines
    bare = [TAG.sub("", line) for line in lines]
    return [
        html.unescape(text) if marked or not text.strip() else line
        for line, text, marked in zip(lines, bare, is_markup, strict=True)
    ]


def without_rules(lines: list[str]) -> list[str]:
    """Unless no line has a word, as in a choice of "*", "**" and "***"."""
    return ["" if RULE.fullmatch(line) else line for line in lines] if any(map(WORD.search, lines)) else lines


def without_bullets(lines: list[str]) -> list[str]:
    rests = {at: line[mark.end() :] for at, line in enumerate(lines) if (mark := ANY_BULLET.match(line))}
    if not any(len(WORD.findall(rest[:40])) > 1 and not SIGNED.match(lines[at]) for at, rest in rests.items()):
        return lines
    return [rests.get(at, line) for at, line in enumerate(lines)]


def without_bare_numbers(lines: list[str]) -> list[str]:
    """Only before different whole sentences, counted from 1: "1 apple" and "2 apples" keep theirs."""
    marks = [mark for line in lines if (mark := BARE_NUMBER.match(line))]
    numbers, rests = {int(mark[1]) for mark in marks}, {mark.string: mark.string[mark.end() :] for mark in marks}
    is_counting = numbers == set(range(1, len(numbers) + 1)) and len(marks) == sum(map(bool, lines))
    return [rests.get(line, line) for line in lines] if is_counting and len(set(rests.values())) > 1 else lines


def without_bold(lines: list[str]) -> list[str]:
    return [bold[1] if (bold := BOLD.fullmatch(line)) else line for line in lines]


STEPS: list[Callable[[list[str]], list[str]]] = [
    without_tags,
    without_rules,
    without_bold,
    without_bullets,
    *NUMBERINGS,
    without_bare_numbers,
]


def trimmed(lines: Sequence[str]) -> list[str]:
    return [line.strip().strip(INVISIBLE).strip() for line in lines]


def likeness(text: str) -> str:
    """Equal for repeats. Case and punctuation may be the very choice, so only a sentence's two ends are let off."""
    text = " ".join(text.split())
    return text[0].lower() + text[1:].removesuffix(".") if " " in text else text.removesuffix("。")


def list_items(lines: Sequence[str]) -> dict[int, str]:
    """The bare text of each distinct item, by the place of its first line."""
    given = texts = trimmed(lines)
    for _ in range(NESTING):
        before = texts
        for step in STEPS:
            texts = trimmed(step(texts))
        if texts == before:
            break
    items = {at: text for at, text in enumerate(texts) if text}
    plain = [at for at, text in items.items() if text == given[at]]
    if len(items) > 2 and plain == [min(items)] and HEADING.fullmatch(given[plain[0]]):
        del items[plain[0]]
    firsts = {likeness(text): at for at, text in reversed(items.items())}
    return {at: items[at] for at in sorted(firsts.values())}


def to_rank(given: list[Any], least: int) -> tuple[Sequence[int], list[Any]]:
    """The places and texts to score. A list that is faulty, or would be left too short, is scored or refused whole."""
    is_text = all(issubclass(kind, str) for kind in set(map(type, given)))
    places, texts = remembered_items(tuple(given)) if is_text else ((), ())
    return (places, list(texts)) if len(places) >= least else (range(len(given)), given)


@lru_cache(maxsize=4)  # a bank comes again with every story
def remembered_items(lines: tuple[str, ...]) -> tuple[tuple[int, ...], tuple[str, ...]]:
    items = list_items(lines) if all(map(str.strip, lines)) else {}
    return tuple(items), tuple(items.values())
