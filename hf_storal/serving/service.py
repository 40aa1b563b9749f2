"""What the page and the routes both ask of the models: checked against the limits, and then in turn."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from hf_storal.data.bundled import bundled_morals
from hf_storal.errors import UserError
from hf_storal.inference.pipeline import SUGGESTIONS, ChoicePipeline
from hf_storal.inference.teaching.quizzer import Quizzer
from hf_storal.inference.teaching.tagger import THRESHOLD, Tagger
from hf_storal.inference.writer import CannotWrite, load_writer
from hf_storal.models import ModelError
from hf_storal.models.layouts import MAX_CANDIDATES
from hf_storal.models.lists import list_items
from hf_storal.models.ranking import Ranking
from hf_storal.models.texts import language_of
from hf_storal.serving import refusals
from hf_storal.serving.limits import MAX_BANK, MAX_CHARACTERS, MAX_TAGS
from hf_storal.serving.refusals import Refusal, refusal_for
from hf_storal.serving.turns import Turns

T = TypeVar("T")

WRITTEN = 3


class Service:
    """Any thread may call it. A method raises `Refusal`, and nothing else that a user could fix.

    Args:
        pipe: From `load_pipeline`.
        morals: The bank. By default the bundled one in each story's language.
        open_writer: Gives a `moral-writing` pipeline. It is called when the first moral is to be written.
    """

    def __init__(
        self, pipe: ChoicePipeline, morals: list[str] | None = None, open_writer: Callable[[], Any] | None = None
    ) -> None:
        self.pipe, self.morals, self.turns = pipe, morals, Turns()
        self.writer = cache(open_writer or load_writer)
        self.can_suggest, self.tagger = pipe.can_suggest, Tagger(pipe.picker)

    def bank_for(self, story: str) -> list[str]:
        return self.morals or bundled_morals(language_of(story))

    def pick(self, story: str, candidates: list[str], top_k: int | None = None, question: str = "") -> Ranking:
        check_size(story, [*candidates, question])
        texts = [item.text for item in list_items(candidates)]
        if len(texts) < 2:
            raise Refusal(refusals.TOO_FEW, "a choice needs two or more different candidates")
        if len(texts) > MAX_CANDIDATES:
            raise Refusal(refusals.TOO_MANY, f"{len(texts)} candidates, and the limit is {MAX_CANDIDATES}")
        row = {"story": story, "candidates": candidates, "question": question}
        return self._in_turn(lambda: self.pipe(row, top_k=top_k))

    def suggest(self, story: str, morals: list[str] | None = None, top_k: int = SUGGESTIONS) -> Ranking:
        check_bank(morals or [])
        check_size(story, morals or [])
        if not self.can_suggest:
            raise Refusal(refusals.CANNOT_SUGGEST, "this model can't rank a bank; send candidates to /v1/pick")
        return self._in_turn(lambda: self.pipe.suggest(story, morals or self.bank_for(story), top_k))

    def write(self, story: str, seed: int = 0, top_k: int = WRITTEN) -> list[dict[str, Any]]:
        check_size(story)
        return self._in_turn(lambda: self.writer()(story, seed=seed, top_k=top_k))

    def tag(self, story: str, tags: list[str], threshold: float = THRESHOLD) -> list[dict[str, Any]]:
        check_tags(tags)
        check_size(story, tags)
        return self._in_turn(lambda: self.tagger(story, tags, threshold))

    def quiz(self, story: str, moral: str | None = None, seed: int = 0) -> dict[str, Any]:
        check_size(story, [moral or ""])
        item: dict[str, Any] | None = self._in_turn(lambda: self.quizzer()(story, moral, seed))
        if not item:
            raise Refusal(refusals.NOTHING_WRITTEN, "the model wrote no moral or no wrong answer for this text")
        return item

    def quizzer(self) -> Quizzer:
        return Quizzer(self.writer())

    def _in_turn(self, work: Callable[[], T]) -> T:
        with self.turns.place():
            return self.in_turn(work)

    def in_turn(self, work: Callable[[], T]) -> T:
        """For a caller that holds a place."""
        try:
            return self.turns.take(work)
        except Refusal:
            raise
        except CannotWrite as error:
            raise Refusal(refusals.CANNOT_WRITE, f"{refusal_for(error)} (POST /v1/suggest)") from None
        except (ModelError, UserError, OSError) as error:
            raise refusal_for(error) from None


def check_bank(morals: Sequence[str]) -> None:
    if len(morals) > MAX_BANK:
        raise Refusal(refusals.BANK_TOO_LARGE, f"{len(morals):,} morals, and the limit is {MAX_BANK:,}")


def check_tags(tags: Sequence[str]) -> None:
    if len(tags) > MAX_TAGS:
        raise Refusal(refusals.TOO_MANY_TAGS, f"{len(tags):,} tags, and the limit is {MAX_TAGS}")


def check_size(story: str, texts: Sequence[str] = ()) -> None:
    size = len(story) + sum(map(len, texts))
    if size > MAX_CHARACTERS:
        raise Refusal(refusals.TOO_LONG, f"{size:,} characters of text, and the limit is {MAX_CHARACTERS:,}")
    if not story.strip():
        raise Refusal(refusals.NO_STORY, "the story is empty")
