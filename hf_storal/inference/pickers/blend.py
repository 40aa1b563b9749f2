"""Several pickers as one: their logits added up, each times its weight."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from string import ascii_uppercase
from typing import Any

import torch
from torch import Tensor

from hf_storal.data.bundled import fable_morals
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
    best_places,
    checked,
    raise_first,
)
from hf_storal.models import SCORERS, ModelError
from hf_storal.models.rows import INPUT
from hf_storal.models.scorer_options import speak_of_each_other
from hf_storal.models.texts import language_of

LEAD = 1e-6  # of the shortlist's share is spread evenly, so that even its last is above the rest
NEAREST_RIVALS = 2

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

    def _simplified(self, text: str) -> str:
        if not (self.record.simplifies and is_plainly_chinese(text)):
            return text
        from hf_storal.text.scripts import simplified  # which English does without

        return simplified(text)

    def _as_read(self, row: Question) -> Question:
        candidates = list(map(self._simplified, row.candidates))
        if len(set(candidates)) < len(set(row.candidates)):  # a question about the characters themselves
            return row
        story = self._simplified(row.story)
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
        if not any(map(self._compares, self.in_banks)):
            return None
        in_language = cache(lambda language: self._bank(morals, language))
        return lambda story: in_language(language_of(story))(self._simplified(story))

    def _compares(self, member: Member) -> bool:
        if member.scoring:
            return member.scoring not in SCORERS or SCORERS[member.scoring].compares_across_rows
        return self.pickers([member])[0].for_bank([]) is not None

    def _bank(self, morals: list[str], language: str) -> BankScorer:
        """The quick members score the whole bank, and the others add their scores on a shortlist."""
        if not all(isinstance(moral, str) and moral.strip() for moral in morals):
            raise ModelError("the bank must be a list of texts, none of them empty", "empty_candidate")
        morals, length, weights = list(map(self._simplified, morals)), self.bank.shortlist, self.in_banks
        own, fables = set(morals), fable_morals(language)
        scored = morals + [moral for moral in fables if moral not in own]
        places = {moral: at for at, moral in enumerate(scored)}
        background = torch.tensor([places[moral] for moral in fables])
        quick = self._quick_members()
        slow = [member for member in weights if member not in quick]
        banks: list[Any] = [picker.for_bank(scored) for picker in self.pickers(quick)]

        def score(story: str) -> Scores:
            read = [bank(story) for bank in banks]
            weighed = [weights[member] * each.logits for member, each in zip(quick, read, strict=True)]
            logits = torch.stack(weighed).sum(0)
            shares = logits[: len(morals)].double().softmax(-1)
            order = best_places(morals, shares.numpy(), length + 1)
            short, floor = order[:length], shares[order[length]] if len(order) > length else 0.0
            totals, others = logits[short].double(), slow if len(short) > 1 else []
            found: list[Any] = score_together(self.pickers(others), [Question(story, [morals[at] for at in short])])
            for member, results in zip(others, found, strict=True):
                raise_first(results, INPUT)
                totals, read = totals + weights[member] * results[0].logits, read + results
            # They share only what they have above the best of the rest, and so stay ahead of it.
            above = (shares[short] - floor).sum()
            shares[short] = floor + above * (totals.softmax(-1) * (1 - LEAD) + LEAD / len(short))
            fit = chance_that_one_fits(logits[: len(morals)], logits[background])
            threshold, doubts = self.record.threshold, self.record.doubts
            if threshold is not None and doubts and doubts.is_foreign(f"{story} {morals[short[0]]}"):
                threshold = math.inf
            return Scores(shares.log(), any(each.was_cut for each in read), threshold, fit)

        return score

    def _quick_members(self) -> list[Member]:
        """Or, where no network would be among them, all whose scores suit a bank."""
        self.pickers(list(self.in_banks))  # so that their downloads are announced together
        members = list(filter(self._compares, self.in_banks))
        quick = [member for member in members if self.opened[member].is_quick_on_banks]
        return quick if any(not member.is_registered for member in quick) else members


def chance_that_one_fits(bank: Tensor, background: Tensor) -> float:
    """At even odds beforehand, the bank against the fables' morals, less the nearest, which may be right."""
    unrelated = background.sort().values[:-NEAREST_RIVALS]
    own, other = (logits.logsumexp(0) - math.log(len(logits)) for logits in (bank, unrelated))
    return float((own - other).sigmoid())
