"""Words from other texts, written into a text as a hint."""

import re
from collections import Counter
from collections.abc import Iterable

from hf_storal.data.text.words import content_words

_LONGEST_WORD = 24  # in characters
_LONGEST_QUESTION = 300
_TITLES = "".join(rf"(?<!\b{title})" for title in ("Mr", "Mrs", "Ms", "Dr", "St", "Prof"))
_CLOSERS = r"""["'”’」』)）]*"""
_BEFORE_SENTENCE = re.compile(rf"(?:[。！？]+{_CLOSERS}|(?:{_TITLES}\.|[!?]){_CLOSERS}\s|\n)\s*(?=.*\w)")
_ASKS = re.compile(r"[?？:：]$|(?<![^\W_])_|__")  # a question, or a sentence left to be completed


def hint_words(hints: Iterable[str], limit: int) -> list[str]:
    """Their content words: first those that most hints share, and then those of the earlier hints."""
    counts = Counter(
        word for hint in hints for word in dict.fromkeys(content_words(hint)) if len(word) <= _LONGEST_WORD
    )
    return [word for word, _ in counts.most_common(limit)]


def with_hint(text: str, words: list[str], is_chinese: bool) -> str:
    """At the end, which is kept when a long text is cut, but before a closing question."""
    if not words:
        return text
    start = _question_start(text)
    story, question = text[:start].rstrip(), text[start:]
    if is_chinese:
        return f"{story}（相关词：{'、'.join(words)}）{question}"
    return f"{story} (Related words: {', '.join(words)}.) {question}".strip()


def _question_start(text: str) -> int:
    earliest = max(len(text) - _LONGEST_QUESTION, 0)
    start = max((found.end() for found in _BEFORE_SENTENCE.finditer(text, earliest)), default=0)
    return start if start >= earliest and _ASKS.search(text, start) else len(text)
