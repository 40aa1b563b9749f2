"""Texts as callers hand them over: in any container, with stray spaces, in either language."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

HAN_CHARACTER = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]")
SURROGATE = re.compile("[\ud800-\udfff]")  # what Python makes of an argument's undecodable bytes
ENDING = "How does the story end?"  # the question of a row whose candidates are endings
LATIN_WORD = re.compile("[A-Za-z]+")


def as_list(values: Any) -> list[Any] | None:
    """The items of a list, array, Series, column or generator. One text or one row is no list."""
    is_list = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
    return list(values) if is_list and getattr(values, "ndim", 1) == 1 else None


def tidy(text: str) -> str:
    """As a file's cell is read, so that a text scores the same however it arrives."""
    return text.replace("\r\n", "\n").replace("\xa0", " ").strip()


def is_chinese(text: str) -> bool:
    """By its greater part, so that a quoted name or word changes nothing."""
    return len(HAN_CHARACTER.findall(text)) > len(LATIN_WORD.findall(text))


def language_of(story: str, candidates: Iterable[str] = ()) -> str:
    return "zh" if is_chinese(story or " ".join(candidates)) else "en"
