"""Chinese in one script, so that two spellings of a text are read alike."""

import re
from functools import cache
from operator import ne
from typing import Any

from hf_storal.text.words import HAN

_HAN_RUN = re.compile(f"[{HAN}]+")


def simplified(text: str) -> str:
    """Traditional characters become Simplified ones. Text with no Chinese does not load OpenCC."""
    plain = _converted(text, "t2s")
    # Taiwan writes 著 for 着. Its table would spoil Simplified text, so it gets only what is Traditional.
    return _converted(text, "tw2s") if plain != text and "著" in plain and "么" not in text else plain


def traditional(text: str) -> str:
    return _converted(text, "s2tw")


def is_traditional(text: str) -> bool:
    """By most of its characters, since a Simplified text may hold a stray Traditional one."""
    to_simple, to_full = (sum(map(ne, text, other)) for other in (simplified(text), traditional(text)))
    return bool(to_simple > to_full)


def _converted(text: str, table: str) -> str:
    return _HAN_RUN.sub(lambda run: _converter(table).convert(run[0]), text)


@cache
def _converter(table: str) -> Any:
    import opencc

    return opencc.OpenCC(table)
