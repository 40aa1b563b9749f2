"""Several drafts of a moral to the best few: repeats and retellings go, and a choice model ranks the rest."""

from collections.abc import Sequence
from typing import Any

from hf_storal.inference.members import Members
from hf_storal.inference.open import find_blends, load_pipeline
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.models import ModelError
from hf_storal.models.ranking import rank
from hf_storal.models.texts import is_chinese
from hf_storal.text.words import content_words, normalize, words

REPEAT_SHARE = 0.8  # of two drafts' words
COPIED_SHARE = 0.5  # of a draft's runs of three words
BORROWED_SHARE, BORROWED_WORDS = 0.75, 4  # of its content words, where it has that many
SOURCE = "the drafts"  # how an error begins that is about them, and not about the ranker


def open_chooser(name: str) -> Any:
    """A blend, or one member of a blend: `MODEL`, `MODEL:SCORING` or `overlap`."""
    member = Member.parse(name)
    if not (member.is_registered or member.scoring) and find_blends(name):
        return load_pipeline(name)
    return Members(precision="float32").open(member)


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


def shortlist(drafts: Sequence[str], story: str) -> tuple[list[str], str | None]:
    """Where every draft has a fault, one is kept, and its fault is given too."""
    faults = {draft: fault_of(draft, story) for draft in without_repeats(drafts)}
    sound = [draft for draft, fault in faults.items() if not fault]
    return (sound, None) if sound else (list(faults)[:1], next(iter(faults.values()), None))


def listed(morals: list[str], warning: str | None) -> list[dict[str, Any]]:
    return [{"moral": moral, "score": 1 / len(morals)} | ({"warning": warning} if warning else {}) for moral in morals]


def ranked(ranker: Any, stories: list[str], lists: list[list[str]]) -> list[list[dict[str, Any]]]:
    """A row that the ranker can't read keeps its drafts, and costs the other rows nothing."""
    try:
        logits = ranker.logits(stories, lists, SOURCE)
    except ModelError as error:
        if not str(error).startswith(SOURCE):
            raise
        if len(stories) == 1:
            return [listed(lists[0], f"the ranker could not order the drafts: {str(error).partition(': ')[2]}")]
        return [ranked(ranker, [story], [morals])[0] for story, morals in zip(stories, lists, strict=True)]
    return [
        [{"moral": item["candidate"], "score": item["score"]} for item in rank(morals, own.softmax(-1).tolist())]
        for morals, own in zip(lists, logits, strict=True)
    ]


def best_morals(stories: Sequence[str], drafts: Sequence[Sequence[str]], ranker: Any) -> list[list[dict[str, Any]]]:
    """`ranker` is a function that gives the choice model, which is not loaded until there is a choice."""
    lists = [shortlist(*row) for row in zip(drafts, stories, strict=True)]
    open_rows = [row for row, (morals, _) in enumerate(lists) if len(morals) > 1]
    asked = [stories[row] for row in open_rows], [lists[row][0] for row in open_rows]
    ordered = dict(zip(open_rows, ranked(ranker(), *asked) if open_rows else [], strict=True))
    return [ordered.get(row) or listed(morals, fault) for row, (morals, fault) in enumerate(lists)]
