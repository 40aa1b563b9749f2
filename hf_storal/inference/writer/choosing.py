"""Several drafts of a moral to the best few: repeats and retellings go, and a choice model ranks the rest."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from hf_storal.errors import UserError
from hf_storal.inference.pickers.picker import Picker, Question, Result, RowError, Scores, score_each
from hf_storal.inference.writer.asking import languages_of
from hf_storal.inference.writer.characters import names_character, props_in
from hf_storal.models.ranking import rank
from hf_storal.models.texts import LATIN_WORD, is_chinese
from hf_storal.text.words import content_words, normalize, words

REPEAT_SHARE = 0.8  # of two drafts' words
COPIED_SHARE = 0.5  # of a draft's runs of three words
BORROWED_SHARE, BORROWED_WORDS = 0.75, 4  # of its content words, where it has that many
PROP_COST = 1.0  # in logits, for each word of the story that morals seldom use, since rankers reward those
FINAL_STOP = re.compile(r"""[.!?。！？…।؟]["'”’」»\s]*$""")


class NothingWritten(RowError):
    """No mistake of the user's, so the row is kept, and says why it has no moral."""

    was_cut = False


def without_repeats(drafts: Sequence[str]) -> list[str]:
    kept: dict[str, set[str]] = {}
    for draft in filter(normalize, drafts):
        own = set(words(draft))
        if all(len(own & other) < REPEAT_SHARE * len(own | other) for other in kept.values()):
            kept[draft] = own
    return list(kept)


def triples(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    return set(zip(found, found[1:], found[2:], strict=False))


def retells(draft: str, story: str) -> bool:
    """Whether it copies the story, or speaks of little but the story's own cast and props."""
    runs, topics = triples(draft), set(content_words(draft))
    copies = bool(runs) and len(runs & triples(story)) >= COPIED_SHARE * len(runs)
    borrowed = len(topics & set(content_words(story)))
    return copies or (len(topics) >= BORROWED_WORDS and borrowed >= BORROWED_SHARE * len(topics))


def fault_of(draft: str, story: str) -> str | None:
    if is_chinese(draft) != is_chinese(story):
        return "it is not in the story's language"
    return "it only retells the story" if retells(draft, story) else None


def strict_fault_of(draft: str, story: str) -> str | None:
    """More is asked of a chat model. One that was trained writes morals as its rows had them."""
    if not FINAL_STOP.search(draft):
        return "it breaks off"
    if is_chinese(story) and not set(LATIN_WORD.findall(draft)) <= set(LATIN_WORD.findall(story)):
        return "it is not in the story's language"
    if languages_of(story).isdisjoint(languages_of(draft)):
        return "it is not in the story's language"
    return fault_of(draft, story) or ("it names a character" if names_character(draft, story) else None)


def shortlist(drafts: Sequence[str], story: str, is_strict: bool) -> list[str] | UserError:
    faults = {draft: (strict_fault_of if is_strict else fault_of)(draft, story) for draft in without_repeats(drafts)}
    cause = next(iter(faults.values()), "it is empty")
    sound = [draft for draft, fault in faults.items() if not fault]
    return sound or NothingWritten(f"no draft of a moral was sound: {cause}", "nothing_written")


def ranked(morals: list[str], result: Result) -> list[dict[str, Any]]:
    """A row that the ranker can't read keeps its drafts."""
    if isinstance(result, UserError):
        warning = f"the ranker could not order the drafts: {result.cause}"
        return [{"moral": moral, "score": 1 / len(morals), "warning": warning} for moral in morals]
    ranking = rank(morals, result.probabilities)
    return [{"moral": item["candidate"], "score": item["score"] if result.has_confidence else None} for item in ranking]


def best_morals(
    stories: Sequence[str], drafts: Sequence[Sequence[str]], ranker: Callable[[], Picker], is_strict: bool = False
) -> list[list[dict[str, Any]] | UserError]:
    """The ranker is not opened until there is a choice."""
    lists = [shortlist(*row, is_strict) for row in zip(drafts, stories, strict=True)]
    asked = {row: Question(stories[row], own) for row, own in enumerate(lists) if isinstance(own, list) and own[1:]}
    found = dict(zip(asked, score_each(ranker(), list(asked.values())) if asked else [], strict=True))
    for row, result in found.items():
        if is_strict and isinstance(result, Scores) and result.has_confidence:
            props = [props_in(moral, stories[row]) for moral in asked[row].candidates]
            found[row] = Scores(result.logits - PROP_COST * torch.tensor(props))
    return [
        own if isinstance(own, UserError) else ranked(own, found.get(row, Scores([0]))) for row, own in enumerate(lists)
    ]
