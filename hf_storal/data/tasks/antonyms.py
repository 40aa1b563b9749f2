"""Antonym lexicons, and the one-word swap that turns a moral into its opposite."""

import logging
import random
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hf_storal.data.files.decoding import OpenFile
from hf_storal.errors import UserError
from hf_storal.text.words import FUNCTION_WORDS, HAN, find_words

logger = logging.getLogger(__name__)

Lexicon = Mapping[str, Sequence[str]]

# The first that splits a line in two wins, so that a hyphen inside a word is left alone.
_SEPARATORS = [
    re.compile(pattern) for pattern in (r"\t+", r"[—─―–-]*[—─―–][—─―–-]*|--+| - |[,，;；:：|/]", r"\s+", "-")
]
_ENTRY = re.compile(f"[{HAN}]+|[^\\W\\d_{HAN}]+(?:['-][^\\W\\d_]+)*")
_HEADERS = ("antonym", "antonyms", "反义词")
_WHOLE_WORD = re.compile(r"\w+(?:['’-]\w+)*")
_ARTICLE = re.compile(r"(?<![\w'’-])(an?)(\s+[\"'“‘(]?)$", re.IGNORECASE)
_VOWEL_SOUND = re.compile(
    r"h(?:onest|onou?r|our|eir)|(?!eu|ewe|onc?e\b|u[bklrstv][aeiou]|unanim|uni(?![mn]|de))[aeiou]"
)


def read_antonyms(path: str | Path, encoding: str | None = None) -> Lexicon:
    """Each word's antonyms, in both directions, from a file with a pair on each line."""
    if not Path(path).is_file():
        raise UserError("no such file of antonyms", file=str(path))
    lexicon: dict[str, set[str]] = {}
    skipped = []
    for number, line in enumerate(OpenFile(path, encoding).lines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        pair = _pair(line.strip().lower())
        if pair is None:
            skipped.append(number)
        elif lexicon or pair[1] not in _HEADERS:
            for word, antonym in (pair, pair[::-1]):
                lexicon.setdefault(word, set()).add(antonym)
    if not lexicon:
        raise UserError("no antonyms; write two words a line, with a tab, comma or dash between them", file=str(path))
    if skipped:
        logger.warning("%s: skipped %d lines that are not two words, first line %d", path, len(skipped), skipped[0])
    return {word: sorted(antonyms) for word, antonyms in lexicon.items()}


def swap_antonym(moral: str, lexicon: Lexicon, rng: random.Random) -> str | None:
    """The moral with one whole word replaced by an antonym, or None if the lexicon has none of its words."""
    found = [(match.start(), match[0]) for match in find_words(moral, _WHOLE_WORD) if match[0].lower() in lexicon]
    if not found:
        return None
    # Swapping "on" or 上 mostly breaks the grammar, which gives the answer away without the story.
    telling = [(start, word) for start, word in found if len(word) > 1 and word.lower() not in FUNCTION_WORDS]
    start, word = rng.choice(telling or found)
    antonym = rng.choice(lexicon[word.lower()])
    return _fit_article(moral[:start], antonym, word.isupper()) + _same_case(antonym, word) + moral[start + len(word) :]


def _pair(line: str) -> tuple[str, str] | None:
    for separator in _SEPARATORS:
        parts = [part.strip(' "') for part in separator.split(line)]
        if len(parts) == 2:
            return (parts[0], parts[1]) if parts[0] != parts[1] and all(map(_ENTRY.fullmatch, parts)) else None
    return None


def _same_case(antonym: str, word: str) -> str:
    if word.isupper() and len(word) > 1:
        return antonym.upper()
    return antonym.capitalize() if word[0].isupper() else antonym


def _fit_article(before: str, antonym: str, in_capitals: bool) -> str:
    article = _ARTICLE.search(before)
    if article is None:
        return before
    ending = ("N" if in_capitals and article[1].isupper() else "n") if _VOWEL_SOUND.match(antonym) else ""
    return before[: article.start() + 1] + ending + article[2]
