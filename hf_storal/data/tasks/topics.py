"""What a moral is about, so that a wrong candidate is never the right one in other words."""

import re
from functools import cache

from hf_storal.data.bundled import LEXICONS
from hf_storal.text.words import content_words, has_chinese, normalize

_SUFFIX = re.compile(r"(?<=...)(?:fulness|iness|ness|ment|ful|ship|ing|ies|ied|ier|iest|ily|ed|er|ly|es|(?<!s)s|e|y)$")
_DOUBLED = re.compile(r"(.)\1$")


def topics(moral: str) -> frozenset[str]:
    """Its content words, in any inflection, and its themes. Unrelated morals share none."""
    stems = {stem for word in content_words(moral) for stem in _stems(word)}
    themes = {theme for stem in stems for theme in _themes().get(stem, ())}
    return frozenset({f"={normalize(moral)}", *stems, *themes})


def _stems(word: str) -> list[str]:
    if has_chinese(word):  # by character pairs, so that 骄傲自满 meets 骄傲
        return [word[start : start + 2] for start in range(max(1, len(word) - 1))]
    return [_DOUBLED.sub(r"\1", _SUFFIX.sub("", _SUFFIX.sub("", word)))]


@cache
def _themes() -> dict[str, list[str]]:
    """The themes of each stem. A line of the lexicon is a theme's name, a tab, and its words."""
    themes: dict[str, list[str]] = {}
    for line in (LEXICONS / "themes.tsv").read_text(encoding="utf-8").splitlines():
        theme, _, theme_words = line.partition("\t")
        for word in theme_words.split():
            for stem in _stems(word):
                themes.setdefault(stem, []).append(f"#{theme}")
    return themes
