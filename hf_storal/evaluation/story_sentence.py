"""The control in which a wrong candidate is a sentence of the story, which a model that matches words will pick."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from hf_storal.evaluation.copies import right_places
from hf_storal.evaluation.predictions import row_id
from hf_storal.evaluation.statistics import subset_metrics
from hf_storal.inference.pickers.picker import Picker, Question, Scores, score_each
from hf_storal.inference.pickers.shared_words import terms
from hf_storal.models.ranking import digest_texts, pick
from hf_storal.text.sentences import first_sentence
from hf_storal.text.words import normalize, words

MAX_ROWS = 200  # a large model takes seconds a row
MAX_SENTENCES = 100  # looked at, from the story's start
WORD_COUNTS = range(5, 31)
SHARED_TERMS, SHARED_WORDS = 0.5, 0.75  # of the shorter text's, from which two texts are nearly the same
_STATES_A_LESSON = re.compile(r"(?i)\b(?:morals?|lessons?|teach(?:es)?)\b|寓意|道理|教训|启示|告诉我们|故事|寓言")
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n")  # inside a sentence, it follows a heading


def with_story_sentence(row: Mapping[str, Any]) -> dict[str, Any] | None:
    """The row with one wrong candidate replaced by a sentence of its story. Digests of its own text choose both.

    None if it has no label, a `question` of its own, no wrong candidate or no usable sentence.
    """
    story, candidates, label = row["story"], list(row["candidates"]), row.get("label")
    if label is None or label < 0 or row.get("question"):
        return None
    right, seed = right_places(candidates, label), digest_texts(story)
    wrong = [at for at in range(len(candidates)) if at not in right]
    sentences = sorted(islice(_sentences(story), MAX_SENTENCES), key=lambda text: digest_texts(seed, text))
    sentence = next((text for text in sentences if _is_usable(text, candidates, label)), None)
    if not wrong or sentence is None:
        return None
    place = min(wrong, key=lambda at: digest_texts(seed, candidates[at]))
    candidates[place] = sentence
    changed = {**row, "candidates": candidates}
    if "kinds" in row:
        changed["kinds"] = ["sentence" if at == place else kind for at, kind in enumerate(row["kinds"])]
    return changed


def story_sentence_rows(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Up to `MAX_ROWS` of the control's rows, whatever the order of the given ones."""
    dealt = sorted(rows, key=lambda row: (row_id(row["story"], row["candidates"]), row.get("label") or 0))
    return list(islice(filter(None, map(with_story_sentence, dealt)), MAX_ROWS))


def story_sentence_metrics(
    picker: Picker, rows: Sequence[Mapping[str, Any]], on_rows_done: Callable[[int], object] | None = None
) -> dict[str, float]:
    """On the control's rows. One that the picker can't use is not counted, since the user did not write it."""
    found = score_each(picker, [Question(row["story"], row["candidates"]) for row in rows], on_rows_done)
    right = [
        pick(row["candidates"], scores.probabilities) in right_places(row["candidates"], row["label"])
        for row, scores in zip(rows, found, strict=True)
        if isinstance(scores, Scores)
    ]
    return subset_metrics("story_sentence", right)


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
