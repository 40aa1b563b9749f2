"""Several pickers as one: their logits added up, each times its weight."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import torch

from hf_storal.errors import UserError
from hf_storal.inference.identity import identity_of_blends
from hf_storal.inference.pickers.blend_record import Bank, BlendRecord, Member, is_plainly_chinese
from hf_storal.inference.pickers.network import score_together
from hf_storal.inference.pickers.picker import (
    BankScorer,
    Options,
    Picker,
    Question,
    Result,
    Scores,
    checked,
)
from hf_storal.models import SCORERS
from hf_storal.models.scorer_options import speak_of_each_other
from hf_storal.models.texts import language_of

if TYPE_CHECKING:
    from hf_storal.inference.pickers.blend_bank import Drafting

Steps = tuple[tuple[float, ...], ...]  # the members' weights, and those for the rows that the first leave open


class Blend(Picker):
    """`open_members` is asked for a member only when a row needs it, so one that no row needs is never downloaded."""

    def __init__(
        self, record: BlendRecord, open_members: Callable[[list[Member]], list[Picker]], options: Options
    ) -> None:
        self.record, self.open_members, self.options = record, open_members, options
        self.cascade = None if options.exhaustive else record.cascade
        self.is_calibrated = (self.cascade or record).threshold is not None
        self.bank = record.bank or Bank([member.weight for member in record.members])
        self.in_banks = dict(self._weighed(self.bank.weights))
        self.opened: dict[Member, Picker] = {}

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        settings = {"precision": self.options.precision, "others": self.options.unusual()}
        return identity_of_blends([self.record], self.record.members, settings)

    def pickers(self, members: list[Member]) -> list[Picker]:
        new = [member for member in dict.fromkeys(members) if member not in self.opened]
        self.opened.update(zip(new, self.open_members(new), strict=True))
        return [self.opened[member] for member in members]

    def forget_rows(self) -> None:
        for picker in self.opened.values():
            picker.forget_rows()

    def cuts(self, question: Question) -> bool:
        weighed = self._weighed(self._weights_for(question)[-1])
        return any(picker.cuts(self._as_read(question)) for picker in self.pickers(list(dict(weighed))))

    def score(self, questions: Sequence[Question]) -> list[Result]:
        results: list[Any] = list(map(checked, questions))  # before any member is loaded
        alike: dict[Steps, dict[int, Question]] = defaultdict(dict)
        for at, row in enumerate(results):
            if isinstance(row, Question):
                alike[self._weights_for(row)][at] = self._as_read(row)
        for steps, waiting in alike.items():
            for at, result in self._score(steps, waiting).items():
                results[at] = result
        return results

    def _weights_for(self, question: Question) -> Steps:
        """`question_weights` are for members that read letters, so a row that has too many candidates goes without."""
        is_other = question.question or self.options.prompt or speak_of_each_other(question.candidates)
        if self.record.question_weights and is_other and len(question.candidates) <= len(ascii_uppercase):
            return (tuple(self.record.question_weights),)
        own = tuple(member.weight for member in self.record.members)
        return (tuple(self.cascade.weights), own) if self.cascade else (own,)

    def _weighed(self, weights: Sequence[float]) -> list[tuple[Member, float]]:
        return [(member, weight) for member, weight in zip(self.record.members, weights, strict=True) if weight]

    def simplified(self, text: str) -> str:
        if not (self.record.simplifies and is_plainly_chinese(text)):
            return text
        from hf_storal.text.scripts import simplified  # which English does without

        return simplified(text)

    def _as_read(self, row: Question) -> Question:
        candidates = list(map(self.simplified, row.candidates))
        if len(set(candidates)) < len(set(row.candidates)):  # a question about the characters themselves
            return row
        story = self.simplified(row.story)
        is_at_the_end = row.question and row.story.endswith(row.question)
        return Question(story, candidates, story[-len(row.question) :] if is_at_the_end else row.question)

    def _score(self, steps: Steps, waiting: dict[int, Question]) -> dict[int, Result]:
        found: dict[int, dict[Member, Result]] = {at: {} for at in waiting}
        results: dict[int, Result] = {}
        for weighed in map(self._weighed, steps):
            if not waiting:
                break
            new = [member for member in dict(weighed) if member not in found[next(iter(waiting))]]
            for member, own in zip(new, score_together(self.pickers(new), list(waiting.values())), strict=True):
                for at, result in zip(waiting, own, strict=True):
                    found[at][member] = result
            results |= {at: self._added(weighed, found[at], question) for at, question in waiting.items()}
            waiting = {at: question for at, question in waiting.items() if self._is_open(results[at])}
        return results

    def _added(self, weighed: list[tuple[Member, float]], found: dict[Member, Any], question: Question) -> Result:
        if errors := [result for result in found.values() if isinstance(result, UserError)]:
            return errors[0]
        start, threshold = torch.zeros(len(question.candidates)), (self.cascade or self.record).threshold
        logits = sum((weight * found[member].logits for member, weight in weighed), start)
        if threshold is not None and self.record.doubts:
            threshold = self.record.doubts.threshold(threshold, question, question.candidates[logits.argmax()])
        return Scores(logits, any(each.was_cut for each in found.values()), threshold)

    def _is_open(self, result: Result) -> bool:
        """Whether the cheap members leave it to the others."""
        if isinstance(result, UserError) or not self.cascade:
            return False
        return not self.cascade.settles(max(result.probabilities), len(result.logits))

    def for_bank(self, morals: list[str]) -> BankScorer | None:
        if not any(map(self.compares, self.in_banks)):
            return None
        from hf_storal.inference.pickers.blend_bank import BlendBank  # which picking does without

        in_language = cache(lambda language: BlendBank(self, morals, language))
        return lambda story: in_language(language_of(story))(self.simplified(story))

    def compares(self, member: Member) -> bool:
        if member.scoring:
            return member.scoring not in SCORERS or SCORERS[member.scoring].compares_across_rows
        return self.pickers([member])[0].for_bank([]) is not None

    def expect(self, stories: Sequence[str], bank_size: int) -> None:
        if drafting := self.drafting(bank_size):
            drafting.morals(list(map(self.simplified, stories)))

    def drafting(self, bank_size: int) -> "Drafting | None":
        """A bank that is shortlisted whole needs none."""
        return self._drafting if self.bank.writer is not None and bank_size > self.bank.shortlist else None

    @cached_property
    def _drafting(self) -> "Drafting":
        from hf_storal.inference.pickers.blend_bank import Drafting

        self.pickers(list(self.in_banks))  # so that their downloads are announced together
        return Drafting(self.record.members[self.bank.writer or 0], self.options)
