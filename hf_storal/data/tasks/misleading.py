"""Wrong candidates that tempt a model which matches words, or which reads only part of the story."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from hf_storal.data.bundled import LEXICONS, tempting_rows
from hf_storal.data.tasks.antonyms import Lexicon, read_antonyms, swap_antonym
from hf_storal.data.tasks.story_sentence import story_sentence
from hf_storal.data.tasks.topics import topics
from hf_storal.errors import UserError
from hf_storal.text.retellings import retelling_groups
from hf_storal.text.words import normalize

POOL = 500  # morals looked at for one story, so that the time is linear


@dataclass
class Pairs:
    """Stories and morals of one split and language, with what each kind needs to know of them."""

    stories: Sequence[str]
    morals: Sequence[str]
    about: Sequence[frozenset[str]]  # each moral's topics
    language: str
    antonyms: str | None
    rng: random.Random

    @cached_property
    def lexicon(self) -> Lexicon:
        return read_antonyms(self.antonyms or LEXICONS / f"antonyms_{self.language}.tsv")

    @cached_property
    def taught(self) -> list[set[str]]:
        """What each story's moral is about, and those of its retellings."""
        groups = retelling_groups(self.stories)
        by_group: dict[int, set[str]] = {group: set() for group in groups}
        for group, about in zip(groups, self.about, strict=True):
            by_group[group] |= about
        return [by_group[group] for group in groups]


def _sentence(pairs: Pairs, at: int) -> str | None:
    return story_sentence(pairs.stories[at], [pairs.morals[at]], 0)


def _opposite(pairs: Pairs, at: int) -> str | None:
    return swap_antonym(pairs.morals[at], pairs.lexicon, pairs.rng)


def _beginning(pairs: Pairs, at: int) -> str | None:
    """The unrelated moral that has the largest share of its words in the story's first third."""
    story, about = pairs.stories[at], pairs.about
    opening = topics(story[: len(story) // 3])
    pool = pairs.rng.sample(range(len(about)), min(POOL, len(about)))
    near = [other for other in pool if about[other] & opening and about[other].isdisjoint(pairs.taught[at])]
    best = max(near, key=lambda other: len(about[other] & opening) / len(about[other]), default=None)
    return None if best is None else pairs.morals[best]


@dataclass(frozen=True)
class Kind:
    make: Callable[[Pairs, int], str | None] | None  # for a story that has none written
    needs: str  # for the message when no story gets one


KINDS = {
    "sentence": Kind(_sentence, "a whole sentence of 5 to 30 words before the story's last"),
    "opposite": Kind(_opposite, "a moral with a word in the lexicon; see --antonyms"),
    "beginning": Kind(_beginning, "another story's moral that shares a word with this one's first third"),
    "plot": Kind(None, "a writer, so only the bundled fables have it; pass --sample, or use the kind sentence"),
}


@cache
def _written(language: str) -> dict[tuple[str, str], dict[str, str]]:
    """The bundled fables' model-written candidates, by story and moral, and then by kind."""
    rows = [(row["story"], dict(zip(row["kinds"], row["candidates"], strict=True))) for row in tempting_rows(language)]
    return {(normalize(story), normalize(texts["moral"])): texts for story, texts in rows}


def misleading_candidates(pairs: Pairs, kinds: Sequence[str]) -> list[dict[str, str]]:
    """For each story, a text of each of these kinds that it can have."""
    found = []
    for at, (story, moral) in enumerate(zip(pairs.stories, pairs.morals, strict=True)):
        written = _written(pairs.language).get((normalize(story), normalize(moral)), {})
        texts = {
            name: written.get(name) or (kind.make and kind.make(pairs, at))
            for name, kind in KINDS.items()  # in the table's order, so that the flag's changes nothing
            if name in kinds
        }
        found.append({name: text for name, text in texts.items() if text})
    return found


def refuse_absent(kinds: Sequence[str], found: Sequence[Mapping[str, str]]) -> None:
    for name in kinds:
        if not any(name in texts for texts in found):
            raise UserError(f"--misleading {name} suits none of {len(found)} stories: it needs {KINDS[name].needs}")
