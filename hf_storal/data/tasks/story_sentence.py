"""A sentence of a story that can stand as a wrong candidate for its moral."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from hf_storal.models.ranking import digest_texts
from hf_storal.text.sentences import first_sentence
from hf_storal.text.words import normalize, terms, words

MAX_SENTENCES = 100  # looked at, from the story's start
WORD_COUNTS = range(5, 31)
SHARED_TERMS, SHARED_WORDS = 0.5, 0.75  # of the shorter text's, from which two texts are nearly the same
_STATES_A_LESSON = re.compile(r"(?i)\b(?:morals?|lessons?|teach(?:es)?)\b|寓意|道理|教训|启示|告诉我们|故事|寓言")
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")  # inside a sentence, it follows a heading


def story_sentence(story: str, candidates: Sequence[str], label: int) -> str | None:
    """Digests of the story choose among those that are unlike the right candidate. There may be none."""
    seed = digest_texts(story)
    sentences = sorted(islice(_sentences(story), MAX_SENTENCES), key=lambda text: digest_texts(seed, text))
    return next((text for text in sentences if _is_usable(text, candidates, label)), None)


def _sentences(story: str) -> Iterator[str]:
    """All but the last, which is where a story states its moral, or was cut off."""
    sentence, rest = first_sentence(story)
    while rest:
        if not _PARAGRAPH_BREAK.search(sentence):
            yield " ".join(sentence.split())
        sentence, rest = first_sentence(rest)


def _is_usable(sentence: str, candidates: Sequence[str], label: int) -> bool:
    is_whole = sentence.count('"') % 2 == 0 and sentence.count("“") == sentence.count("”")
    return (
        is_whole
        and len(words(sentence)) in WORD_COUNTS
        and not _STATES_A_LESSON.search(sentence)
        and normalize(sentence) not in map(normalize, candidates)
        and not _is_near(sentence, candidates[label])
    )


def _is_near(one: str, other: str) -> bool:
    # Terms relate 贪心 to 贪婪, and words serve a moral that has only function words.
    for split, share in ((terms, SHARED_TERMS), (words, SHARED_WORDS)):
        fewer, more = sorted((set(split(one)), set(split(other))), key=len)
        if fewer and (fewer <= more or len(fewer & more) >= max(2, share * len(fewer))):
            return True
    return False
