"""Several pickers as one: their logits added up, each times its weight."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor

from hf_storal.data.bundled import fable_morals
from hf_storal.errors import UserError
from hf_storal.inference.identity import identity_of_blends
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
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
from hf_storal.models.texts import language_of

SHORTLIST = 8
LEAD = 1e-6  # of the shortlist's share is spread evenly, so that even its last is above the rest
NEAREST_RIVALS = 2


class Blend(Picker):
    """`open_members` is asked for a member only when a row needs it, so one that no row needs is never downloaded."""

    def __init__(
        self, record: BlendRecord, open_members: Callable[[list[Member]], list[Picker]], options: Options
    ) -> None:
        self.record, self.open_members, self.options = record, open_members, options
        self.cascade = None if options.exhaustive else record.cascade
        self.is_calibrated = (self.cascade or record).threshold is not None
        self.active = [member for member in record.members if member.weight]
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
        return any(picker.cuts(question) for picker in self.pickers(self.active))

    def score(self, questions: Sequence[Question]) -> list[Result]:
        results: list[Any] = list(map(checked, questions))  # before any member is loaded
        waiting = {at: row for at, row in enumerate(results) if isinstance(row, Question)}
        found: dict[int, dict[Member, Result]] = {at: {} for at in waiting}
        own_weights = [member.weight for member in self.record.members]
        for weights in [self.cascade.weights, own_weights] if self.cascade else [own_weights]:
            if not waiting:
                break
            weighed = [(member, weight) for member, weight in zip(self.record.members, weights, strict=True) if weight]
            new = [member for member in dict(weighed) if member not in found[next(iter(waiting))]]
            for member, own in zip(new, score_together(self.pickers(new), list(waiting.values())), strict=True):
                for at, result in zip(waiting, own, strict=True):
                    found[at][member] = result
            for at, question in waiting.items():
                results[at] = self._added(weighed, found[at], len(question.candidates))
            waiting = {at: question for at, question in waiting.items() if self._is_open(results[at])}
        return results

    def _added(self, weighed: list[tuple[Member, float]], found: dict[Member, Any], candidates: int) -> Result:
        if errors := [result for result in found.values() if isinstance(result, UserError)]:
            return errors[0]
        logits = sum((weight * found[member].logits for member, weight in weighed), torch.zeros(candidates))
        return Scores(logits, any(each.was_cut for each in found.values()), (self.cascade or self.record).threshold)

    def _is_open(self, result: Result) -> bool:
        """Whether the cheap members leave it to the others."""
        if isinstance(result, UserError) or not self.cascade:
            return False
        return not self.cascade.settles(max(result.probabilities), len(result.logits))

    def for_bank(self, morals: list[str]) -> BankScorer | None:
        if not any(map(self._compares, self.active)):
            return None
        in_language = cache(lambda language: self._bank(morals, language))
        return lambda story: in_language(language_of(story))(story)

    def _compares(self, member: Member) -> bool:
        if member.scoring:
            return SCORERS[member.scoring].compares_across_rows
        return self.pickers([member])[0].for_bank([]) is not None

    def _bank(self, morals: list[str], language: str) -> BankScorer:
        """The quick members score the whole bank, and the others add their scores on a shortlist."""
        if not all(isinstance(moral, str) and moral.strip() for moral in morals):
            raise ModelError("the bank must be a list of texts, none of them empty", "empty_candidate")
        own, fables = set(morals), fable_morals(language)
        scored = morals + [moral for moral in fables if moral not in own]
        places = {moral: at for at, moral in enumerate(scored)}
        background = torch.tensor([places[moral] for moral in fables])
        quick = self._quick_members()
        slow = [member for member in self.active if member not in quick]
        banks: list[Any] = [picker.for_bank(scored) for picker in self.pickers(quick)]

        def score(story: str) -> Scores:
            read = [bank(story) for bank in banks]
            logits = torch.stack([member.weight * each.logits for member, each in zip(quick, read, strict=True)]).sum(0)
            shares = logits[: len(morals)].double().softmax(-1)
            order = best_places(morals, shares.numpy(), SHORTLIST + 1)
            short, floor = order[:SHORTLIST], shares[order[SHORTLIST]] if len(order) > SHORTLIST else 0.0
            totals, others = logits[short].double(), slow if len(short) > 1 else []
            found: list[Any] = score_together(self.pickers(others), [Question(story, [morals[at] for at in short])])
            for member, results in zip(others, found, strict=True):
                raise_first(results, INPUT)
                totals, read = totals + member.weight * results[0].logits, read + results
            # They share only what they have above the best of the rest, and so stay ahead of it.
            above = (shares[short] - floor).sum()
            shares[short] = floor + above * (totals.softmax(-1) * (1 - LEAD) + LEAD / len(short))
            fit = chance_that_one_fits(logits[: len(morals)], logits[background])
            return Scores(shares.log(), any(each.was_cut for each in read), self.record.threshold, fit)

        return score

    def _quick_members(self) -> list[Member]:
        """Or, where no network would be among them, all whose scores suit a bank."""
        self.pickers(self.active)  # so that their downloads are announced together
        members = list(filter(self._compares, self.active))
        quick = [member for member in members if self.opened[member].is_quick_on_banks]
        return quick if any(not member.is_registered for member in quick) else members


def chance_that_one_fits(bank: Tensor, background: Tensor) -> float:
    """At even odds beforehand, the bank against the fables' morals, less the nearest, which may be right."""
    unrelated = background.sort().values[:-NEAREST_RIVALS]
    own, other = (logits.logsumexp(0) - math.log(len(logits)) for logits in (bank, unrelated))
    return float((own - other).sigmoid())
