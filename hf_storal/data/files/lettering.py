"""Candidates that carry their own letters, numbers or bullets, as in "(A) Run." and "B、等待"."""

import re
from itertools import pairwise

from hf_storal.text.words import fold

_SIGN = "(?P<sign>[A-Za-zＡ-Ｚａ-ｚ]|[0-9]{1,2})"
_STYLES = [
    re.compile(style)
    for style in (
        rf"[(（\[【]\s?{_SIGN}\s?[)）\]】][.．:：、]?",
        rf"{_SIGN}\s?[.．]?[)）]",
        rf"(?![0-9]+\s?[.．:：、]\s?[0-9]){_SIGN}\s?[.．:：、](?![A-Za-z]\.|\.)",  # not 1.5, 2:30, A.D. or A...
        rf"(?![0-9]){_SIGN} [-–—] ",
        "(?P<sign>[①-⑳])",
    )
]
_BULLET = re.compile(r"[•◦▪●○■◆►‣・·\uf0b7]\s*+(?=[^\W_].)|[-*+–—]\s++(?=[^\W\d_].)")  # not "- 5" or "- x"


def without_bullets(candidates: list[str]) -> list[str] | None:
    """The bare texts, if all the candidates begin with the same bullet."""
    marks = [mark for text in candidates if (mark := _BULLET.match(text))]
    if len(marks) < len(candidates) or len({mark[0].strip() for mark in marks}) > 1:
        return None
    return [mark.string[mark.end() :] for mark in marks]


def without_letters(candidates: list[str]) -> list[str] | None:
    """The bare texts, if all the candidates form the sequence A, B, C or 1, 2, 3 in one style."""
    for style in _STYLES:
        marks = [mark for text in candidates if (mark := style.match(text))]
        if len(marks) == len(candidates) and _is_sequence([mark["sign"] for mark in marks]):
            texts = [mark.string[mark.end() :].strip() for mark in marks]
            return texts if all(texts) else None
    return None


def split_lettered(text: str) -> list[str] | None:
    """The candidates of one text such as "A. Run. B. Wait.", each still with its letter."""
    for style in _STYLES:
        if not style.match(text):
            continue
        marks = [mark for mark in style.finditer(text) if not text[mark.start() - 1 : mark.start()].isalnum()]
        if len(marks) > 1 and _is_sequence([mark["sign"] for mark in marks]):
            starts = [*(mark.start() for mark in marks), len(text)]
            return [text[start:end].strip().rstrip(",;，；").strip() for start, end in pairwise(starts)]
    return None


def sign_place(sign: str) -> int | None:
    """Where a letter or number sorts: A is 1."""
    sign = fold(sign).strip(" ().")
    if re.fullmatch("[0-9]{1,2}", sign):
        return int(sign)
    return ord(sign) - ord("a") + 1 if re.fullmatch("[a-z]", sign) else None


def _is_sequence(signs: list[str]) -> bool:
    one_kind = len({sign.isdigit() for sign in signs}) == 1
    return one_kind and [sign_place(sign) for sign in signs] == list(range(1, len(signs) + 1))
