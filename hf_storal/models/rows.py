"""Rows as callers hand them over, and rankings in the callers' own terms."""

from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any, NamedTuple

from .errors import ModelError
from .layouts import MAX_CANDIDATES
from .lists import Item, to_rank
from .ranking import Ranking
from .texts import ENDING, SURROGATE, as_list, tidy

INPUT = "input"  # what messages call rows that come from no file
MAX_CHARACTERS = 1_000_000


class GivenRow(NamedTuple):
    story: str
    texts: Any  # what is scored: the list's distinct items, without their numbers, bullets and tags
    items: Sequence[Item]  # where each text is in the caller's own list, and how it is written there
    question: str = ""

    def as_given(self, ranking: Ranking) -> Ranking:
        """A ranking of the texts, with each one's index and wording in the caller's own list."""
        items = [self.items[each["index"]] for each in ranking]
        return [each | {"candidate": own.written, "index": own.at} for each, own in zip(ranking, items, strict=True)]


def is_row(value: Any) -> bool:
    """A dict, or one row of a pandas table."""
    return isinstance(value, Mapping) or (hasattr(value, "keys") and value.ndim == 1 and "story" in value)


def is_one_row(inputs: Any) -> bool:
    return is_row(inputs) or not isinstance(inputs, Iterable) or isinstance(inputs, str)


def given_rows(inputs: Any) -> list[GivenRow]:
    """From one `{"story", "candidates"}`, many of them, or a table."""
    rows = [inputs] if is_one_row(inputs) else inputs.to_dict("records") if hasattr(inputs, "iterrows") else inputs
    found = []
    for number, row in enumerate(rows, 1):
        if not is_row(row) or not {"story", "candidates"} <= set(row.keys()):
            raise ModelError('expected {"story": ..., "candidates": [...]}', "unusable", INPUT, number)
        check_story(row["story"], number)
        given = None if isinstance(row["candidates"], Set) else as_list(row["candidates"])
        items, texts = to_rank(given, least=2) if given else ((), given)
        question = tidy(own) if isinstance(own := row.get("question"), str) else ""
        question = "" if question.isdigit() else question  # its number
        found.append(GivenRow(with_question(row["story"], question), texts, items, question))
    return found


def with_question(story: str, question: str) -> str:
    """As a file's row is read: every model gets a row's own question, at the end of its story."""
    return story if question == ENDING or tidy(story).endswith(question) else f"{tidy(story)} {question}".lstrip()


def check_story(story: Any, row: int) -> None:
    if not isinstance(story, str):
        raise ModelError(f"the story must be a text, not {type(story).__name__}", "unusable", INPUT, row)
    if not story.strip():
        raise ModelError("the story is empty", "empty_story", INPUT, row)
    if SURROGATE.search(story):
        raise ModelError("the story holds bytes that are not UTF-8", "not_utf8", INPUT, row)


def check_top_k(top_k: Any) -> None:
    if top_k is not None and not (isinstance(top_k, Integral) and int(top_k) >= 1):
        raise ModelError(f"top_k must be a whole number from 1, not {top_k!r}")


def check_call(options: Mapping[str, Any]) -> None:
    # The last two are every pipeline's. Here batches are cut by their tokens, which changes no score.
    if unknown := options.keys() - {"top_k", "batch_size", "num_workers"}:
        raise ModelError(f"the pipeline takes top_k, and has no argument {min(unknown)!r}")
    check_top_k(options.get("top_k"))


def clean_row(story: Any, given: Any, least: int = 2) -> tuple[str, list[str]]:
    candidates = None if isinstance(given, set | frozenset) else as_list(given)  # a set has no order for a label
    if candidates is None or not all(isinstance(text, str) for text in (story, *candidates)):
        raise ModelError("the story must be a text, and the candidates a list of texts")
    if len(candidates) > MAX_CANDIDATES:
        raise ModelError(f"{len(candidates)} candidates, and the limit is {MAX_CANDIDATES}", "too_many_candidates")
    if max(map(len, (story, *candidates))) > MAX_CHARACTERS:
        raise ModelError(f"a text is longer than the limit of {MAX_CHARACTERS:,} characters")
    if any(map(SURROGATE.search, (story, *candidates))):
        raise ModelError("a text holds bytes that are not UTF-8", "not_utf8")
    if len(candidates) < least:
        raise ModelError("a choice needs two or more candidates")
    texts = list(map(tidy, candidates))
    if "" in texts:
        raise ModelError(f"candidate {texts.index('') + 1} is empty", "empty_candidate")
    return tidy(story), texts
