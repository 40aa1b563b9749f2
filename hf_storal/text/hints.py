"""Words from other texts, written into a text as a hint."""

import re
from collections import Counter
from collections.abc import Iterable

from hf_storal.text.sentences import last_sentence_start
from hf_storal.text.words import content_words

_LONGEST_WORD = 24  # in characters
_LONGEST_QUESTION = 300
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
    story, question = text[:start], text[start:].lstrip()
    if is_chinese:
        return f"{story}（相关词：{'、'.join(words)}）{question}"
    return f"{story} (Related words: {', '.join(words)}.) {question}".strip()


def _question_start(text: str) -> int:
    start = last_sentence_start(text)
    return start if len(text) - start <= _LONGEST_QUESTION and _ASKS.search(text, start) else len(text)
