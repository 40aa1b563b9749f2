"""A blend's scores for a whole bank. The quick members score all of it, and the others add theirs on a shortlist."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from hf_storal.data.bundled import fable_morals
from hf_storal.errors import UserError
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.network import score_together
from hf_storal.inference.pickers.picker import Options, Question, Scores, best_places, raise_first
from hf_storal.models import ModelError
from hf_storal.models.rows import INPUT

if TYPE_CHECKING:
    from hf_storal.inference.pickers.blend import Blend

LEAD = 1e-6  # of the shortlist's share is spread evenly, so that even its last is above the rest
NEAREST_RIVALS = 2


class Drafting:
    """A member's own moral for a story, which is more like the bank's right one than the story is."""

    def __init__(self, member: Member, options: Options) -> None:
        from hf_storal.inference.writer.open import writer_of  # which opens pickers

        self.writer = writer_of(member, replace(options, prompt=None))
        self.latest: dict[str, str] = {}

    def morals(self, stories: Sequence[str]) -> list[str]:
        """Empty where nothing was written. The latest are kept, so that many can be written together beforehand."""
        if new := [story for story in dict.fromkeys(stories) if story not in self.latest]:
            written = zip(new, self.writer.gists(new), strict=True)
            self.latest = {story: self.latest.get(story, "") for story in stories}
            self.latest |= {story: moral for story, moral in written if not isinstance(moral, UserError)}
        return [self.latest[story] for story in stories]


class BlendBank:
    def __init__(self, blend: "Blend", morals: list[str], language: str) -> None:
        if not all(isinstance(moral, str) and moral.strip() for moral in morals):
            raise ModelError("the bank must be a list of texts, none of them empty", "empty_candidate")
        self.blend, self.morals, self.weights = blend, list(map(blend.simplified, morals)), blend.in_banks
        own, fables = set(self.morals), fable_morals(language)
        scored = self.morals + [moral for moral in fables if moral not in own]
        places = {moral: at for at, moral in enumerate(scored)}
        self.background = torch.tensor([places[moral] for moral in fables])
        quick = self._quick_members()
        self.slow = [member for member in self.weights if member not in quick]
        self.banks: dict[Member, Any] = {
            member: picker.for_bank(scored) for member, picker in zip(quick, blend.pickers(quick), strict=True)
        }

    def _quick_members(self) -> list[Member]:
        """Or, where no network would be among them, all whose scores suit a bank."""
        self.blend.pickers(list(self.weights))  # so that their downloads are announced together
        members = list(filter(self.blend.compares, self.weights))
        quick = [member for member in members if self.blend.opened[member].is_quick_on_banks]
        return quick if any(not member.is_registered for member in quick) else members

    def _quick_scores(self, text: str) -> Scores:
        read = {member: bank(text) for member, bank in self.banks.items()}
        logits = torch.stack([self.weights[member] * each.logits for member, each in read.items()]).sum(0)
        return Scores(logits, any(each.was_cut for each in read.values()))

    def __call__(self, story: str) -> Scores:
        morals, record, length = self.morals, self.blend.record, self.blend.bank.shortlist
        quick = self._quick_scores(story)
        logits = quick.logits
        if drafting := self.blend.drafting(len(morals)):
            (written,) = drafting.morals([story])
            logits = (logits + self._quick_scores(written).logits) / 2 if written else logits
        shares = logits[: len(morals)].double().softmax(-1)
        order = best_places(morals, shares.numpy(), length + 1)
        short, floor = order[:length], shares[order[length]] if len(order) > length else 0.0
        totals, others, read = logits[short].double(), self.slow if len(short) > 1 else [], [quick]
        is_ranked_anew = bool(others) and self.blend.bank.only_shortlists
        totals = torch.zeros_like(totals) if is_ranked_anew else totals
        found: list[Any] = score_together(self.blend.pickers(others), [Question(story, [morals[at] for at in short])])
        for member, results in zip(others, found, strict=True):
            raise_first(results, INPUT)
            totals, read = totals + self.weights[member] * results[0].logits, read + results
        if is_ranked_anew:  # the rest follow the shortlist's last
            shares *= totals.softmax(-1).min() / shares[short].min() / 2
            shares[short] = totals.softmax(-1)
        else:  # they share only what they have above the best of the rest, and so stay ahead of it
            above = (shares[short] - floor).sum()
            shares[short] = floor + above * (totals.softmax(-1) * (1 - LEAD) + LEAD / len(short))
        fit, threshold = chance_that_one_fits(logits[: len(morals)], logits[self.background]), record.threshold
        if threshold is not None and record.doubts and record.doubts.is_foreign(f"{story} {morals[short[0]]}"):
            threshold = math.inf
        return Scores(shares.log(), any(each.was_cut for each in read), threshold, fit)


def chance_that_one_fits(bank: Tensor, background: Tensor) -> float:
    """At even odds beforehand, the bank against the fables' morals, less the nearest, which may be right."""
    unrelated = background.sort().values[:-NEAREST_RIVALS]
    own, other = (logits.logsumexp(0) - math.log(len(logits)) for logits in (bank, unrelated))
    return float((own - other).sigmoid())
