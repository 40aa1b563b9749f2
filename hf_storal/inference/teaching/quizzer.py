"""A story to a quiz item: its moral, among wrong answers that tempt and that a model has checked."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import log
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from hf_storal.errors import UserError
from hf_storal.inference.pickers.picker import RowError, raise_first
from hf_storal.inference.teaching import cautions
from hf_storal.inference.teaching.stated_moral import without_moral
from hf_storal.inference.teaching.tagger import Tagger
from hf_storal.inference.teaching.wrong_answers import (
    DRAFTS,
    OPPOSITE,
    OTHER,
    PLOT,
    SAMPLING,
    brief_for,
    ending_as,
    in_script_of,
    is_in,
    language_in,
    other_morals,
    sound_drafts,
    stock_morals,
)
from hf_storal.inference.writer.choosing import NothingWritten
from hf_storal.inference.writer.facade import Writer
from hf_storal.inference.writer.generator import CannotWrite, Drafts
from hf_storal.inference.writer.open import load_writer
from hf_storal.models.ranking import digest_texts
from hf_storal.models.rows import INPUT, check_story
from hf_storal.models.texts import SURROGATE, as_list, tidy
from hf_storal.text.words import normalize

VERSION = 1  # of how items are made, so that a stopped job does not mix two ways
MORAL, GIVEN, WRITTEN = "moral", "given", "written"
WRONG_KINDS = (PLOT, OPPOSITE, OTHER)
OPTIONS = 1 + len(WRONG_KINDS)
DEALT_TOGETHER = 2 * OPTIONS  # with one of each, every fourth answer would follow from the three before it
SHORTER, LONGER = 0.8, 1.25  # the lengths aimed at, beside the moral's
OTHERS_CHECKED = 2  # of each length
# Probabilities of being right, chosen on validation stories.
MOST_FOR_WRONG, LEAST_FOR_MORAL = 0.2, 0.1
LENGTH_GIVEAWAY = 1.6

Item = dict[str, Any]
Pools = dict[str, list[str]]  # the morals of other stories, by language


@dataclass(frozen=True)
class Order:
    """One item to make. It is number `number`, from 0, of the quiz whose digest is `quiz`."""

    story: str
    moral: str  # or "", to have one written
    number: int
    quiz: str
    seed: int

    def dealt(self, what: str) -> int:
        """A number below `OPTIONS`. Each comes as often as the others, in an order that can't be foreseen."""
        block, at = divmod(self.number, DEALT_TOGETHER)
        draw = random.Random(f"{self.seed} {self.quiz} {what} {block}")
        return draw.sample(range(DEALT_TOGETHER), DEALT_TOGETHER)[at] % OPTIONS

    def draw(self) -> random.Random:
        return random.Random(f"{self.seed} {self.story}")

    def lengths(self) -> dict[str, float]:
        """For each kind, such that the moral is the shortest, second, third or longest equally often."""
        kinds, shorter = self.draw().sample(WRONG_KINDS, len(WRONG_KINDS)), self.dealt("length")
        return {kind: len(self.moral) * (SHORTER if at < shorter else LONGER) for at, kind in enumerate(kinds)}


class Option(NamedTuple):
    text: str
    kind: str
    chance: float = 0.0  # of being right


class Quizzer:
    """Takes a story, or many, and gives for each `{"story", "candidates", "label", "kinds", "moral_source", ...}`.

    The writer drafts the wrong answers, and its ranker checks them.
    """

    def __init__(self, writer: Writer) -> None:
        self.writer, self.tagger = writer, Tagger(writer.ranker())

    def __call__(self, stories: Any, morals: Any = None, seed: int = 0) -> Any:
        """`morals` are the stories' own. Where there is none, one is written. A text that is no story gets None."""
        many = as_list(stories)
        texts = [stories] if many is None else many
        given = [None] * len(texts) if morals is None else [morals] if many is None else as_list(morals) or []
        if len(given) != len(texts) or not all(each is None or isinstance(each, str) for each in given):
            raise UserError("give one moral for each story, as a text or None", "unusable")
        if not isinstance(seed, Integral):
            raise UserError(f"seed must be a whole number, not {seed!r}", "unusable")
        for number, (story, moral) in enumerate(zip(texts, given, strict=True), 1):
            check_story(story, number)
            if SURROGATE.search(moral or ""):
                raise UserError("the moral holds bytes that are not UTF-8", "not_utf8", INPUT, number)
        pairs = [without_moral(tidy(story), moral or "") for story, moral in zip(texts, given, strict=True)]
        quiz = digest_texts(*texts)
        found = self.make([Order(*pair, at, quiz, int(seed)) for at, pair in enumerate(pairs)], pools_of(pairs))
        items = [None if isinstance(each, NothingWritten) else each for each in found]
        raise_first(items, INPUT)
        return items[0] if many is None else items

    def make(self, orders: Sequence[Order], pools: Pools) -> list[Item | UserError]:
        """For texts that are already checked. A story that gets no item by nobody's mistake gets `NothingWritten`."""
        found: list[Any] = self._with_morals(orders)
        ready = {at: order for at, order in enumerate(found) if isinstance(order, Order)}
        for at, drafts in zip(ready, self._drafts(list(ready.values())), strict=True):
            source = GIVEN if orders[at].moral else WRITTEN
            found[at] = drafts if isinstance(drafts, UserError) else self._item(ready[at], source, drafts, pools)
        return found

    def _with_morals(self, orders: Sequence[Order]) -> list[Order | UserError]:
        found: list[Any] = [self._refusal(order) or order for order in orders]
        lacking = [at for at, order in enumerate(found) if isinstance(order, Order) and not order.moral]
        written = self.writer.write([orders[at].story for at in lacking], orders[0].seed) if lacking else []
        for at, own in zip(lacking, written, strict=True):
            own = own or NothingWritten("the model found no moral in this text", "nothing_written")
            found[at] = own if isinstance(own, UserError) else replace(orders[at], moral=own[0]["moral"])
        return found

    def _refusal(self, order: Order) -> UserError | None:
        try:
            self.writer.generator.check_language(order.story)
        except CannotWrite as error:
            return RowError.of(error)
        return None

    def _drafts(self, orders: list[Order]) -> list[list[Option] | UserError]:
        """A model that follows no instructions would only write more morals."""
        found: list[Any] = [[] for _ in orders]
        for kind in (PLOT, OPPOSITE) if orders and self.writer.generator.is_assistant else ():
            languages = [language_in(order.story) for order in orders]
            briefs = [
                brief_for(kind, order.story if kind == PLOT else order.moral, language, order.lengths()[kind])
                for order, language in zip(orders, languages, strict=True)
            ]
            for at, drafts in enumerate(self.writer.generator.generate(briefs, DRAFTS[kind], orders[0].seed, SAMPLING)):
                if not isinstance(drafts, Drafts):
                    found[at] = drafts
                elif isinstance(found[at], list):
                    found[at] += [Option(text, kind) for text in sound_drafts(drafts.texts, languages[at])]
        return found

    def _item(self, order: Order, source: str, drafts: list[Option], pools: Pools) -> Item | UserError:
        language = language_in(order.story)
        offered = distinct(order, [*drafts, *others_for(order, language, pools)])
        judged = self.tagger.probabilities(order.story, [option.text for option in offered], as_lessons=True)
        if isinstance(judged, UserError):
            return judged
        key, *rest = (option._replace(chance=chance) for option, chance in zip(offered, judged.values, strict=True))
        if not (wrong := best_wrong(key, rest, order.dealt("length"))):
            return NothingWritten("the model wrote no wrong answer in the story's language", "nothing_written")
        options, label = order.draw().sample(wrong, len(wrong)), order.dealt("place") % (len(wrong) + 1)
        options.insert(label, key)
        return {
            "story": order.story,
            "candidates": [option.text for option in options],
            "label": label,
            "moral_source": source,
            "kinds": [option.kind for option in options],
            "warning": " ".join(cautions_for(key, wrong, language)),
            "cut": judged.was_cut,
        }


def pools_of(pairs: Sequence[tuple[str, str]]) -> Pools:
    pools: Pools = {}
    for story, moral in pairs:
        if moral and is_in(language := language_in(story), moral):
            pools.setdefault(language, []).append(moral)
    return pools


def others_for(order: Order, language: str, pools: Pools) -> list[Option]:
    """Some shorter than the moral and some longer, since they also stand in for a kind that has no sound draft."""
    pool = [*pools.get(language, ()), *stock_morals(language)]
    lists = other_morals(pool, order.story, order.moral, [SHORTER, LONGER], order.draw())
    return [Option(text, OTHER) for texts in lists for text in texts[:OTHERS_CHECKED]]


def distinct(order: Order, wrong: list[Option]) -> list[Option]:
    """The moral first, and then each other text once, in the story's script."""
    kept = {normalize(order.moral): Option(order.moral, MORAL)}
    for option in wrong:
        text = ending_as(in_script_of(option.text, order.story), order.moral)
        kept.setdefault(normalize(text), option._replace(text=text))
    return list(kept.values())


def is_doubtful(option: Option, key: Option) -> bool:
    return option.chance > (min(MOST_FOR_WRONG, key.chance) if key.chance >= LEAST_FOR_MORAL else MOST_FOR_WRONG)


def best_wrong(key: Option, offered: list[Option], shorter: int) -> list[Option]:
    """Safety comes first, then one of each kind, then that `shorter` of them are shorter than the moral."""

    def faults(options: tuple[Option, ...]) -> tuple[float, ...]:
        kinds = [option.kind for option in options]
        return (
            sum(option.chance for option in options if is_doubtful(option, key)),
            max(kinds.count(PLOT), kinds.count(OPPOSITE), 1),
            -len(set(kinds)),
            abs(sum(len(option.text) < len(key.text) for option in options) - shorter),
            sum(abs(log(len(option.text) / len(key.text))) + option.chance for option in options),
        )

    return list(min(combinations(offered, min(len(WRONG_KINDS), len(offered))), key=faults))


def cautions_for(key: Option, wrong: list[Option], language: str) -> list[str]:
    lengths, own = [len(option.text) for option in wrong], len(key.text)
    found = {
        cautions.MAY_BE_RIGHT: any(is_doubtful(option, key) for option in wrong),
        cautions.MAY_NOT_FIT: key.chance < LEAST_FOR_MORAL,
        cautions.LENGTH_SHOWS: not min(lengths) / LENGTH_GIVEAWAY <= own <= max(lengths) * LENGTH_GIVEAWAY,
        cautions.LANGUAGE_SHOWS: not is_in(language, key.text),
        cautions.TOO_FEW: len(wrong) < len(WRONG_KINDS),
    }
    return [caution for caution, holds in found.items() if holds]


def load_quizzer(model: str | Path | None = None, **options: Any) -> Quizzer:
    """A function that makes a quiz item of a story. The arguments are those of `load_writer`.

    Example:
        ```python
        quiz = load_quizzer()
        quiz("A hare slept, and lost the race to a tortoise.", "Steady effort wins.")
        ```
    """
    return Quizzer(load_writer(model, task="st2mo", **options))
