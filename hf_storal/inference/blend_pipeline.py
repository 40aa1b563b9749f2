"""The pipeline of a blend, or of one blend for each language."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from hf_storal.data.bundled import fable_morals
from hf_storal.inference.cascade import Cascade
from hf_storal.inference.engine.memory import forget_rows
from hf_storal.inference.members import Members
from hf_storal.inference.pickers.blend_record import Blend, Member
from hf_storal.models import SCORERS, ModelError, MoralChoicePipeline
from hf_storal.models.pipeline_moral_choice import Scored
from hf_storal.models.processing_moral_choice import clean_row
from hf_storal.models.ranking import Ranking, best_places, rank_bank, saying_cut
from hf_storal.models.texts import is_chinese

SHORTLIST = 8
LEAD = 1e-6  # of the shortlist's share is spread evenly, so that even its last is above the rest
NEAREST_RIVALS = 2

Rows = dict[int, tuple[str, list[str]]]  # stories and their candidates, by their places in the input


def language_of(story: str, candidates: Sequence[str] = ()) -> str:
    return "zh" if is_chinese(story or " ".join(candidates)) else "en"


@contextlib.contextmanager
def numbered_as(rows: Sequence[int]) -> Iterator[None]:
    """A member that is given some of the rows counts them from 1."""
    try:
        yield
    except ModelError as error:
        message = re.sub(r", row (\d+):", lambda found: f", row {rows[int(found[1]) - 1] + 1}:", str(error), count=1)
        raise ModelError(message) from None


class BlendPipeline(MoralChoicePipeline):
    """Adds up its members' logits, each times its weight. The best candidate also says whether it is `unsure`."""

    def __init__(self, blends: dict[str, Blend], members: Members) -> None:
        # Pipeline's own set-up is all about one network.
        self.blends, self.members, self.task = blends, members, "moral-choice"
        self.banks: dict[Any, Any] = {}  # the last one in each language

    def forward(self, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        return self._forward(columns)

    @property
    def device(self) -> torch.device:
        return torch.device(self.members.options.get("device") or torch.accelerator.current_accelerator(True) or "cpu")

    def save_pretrained(self, *_: Any, **__: Any) -> None:
        raise ModelError("a blend holds no network to save; `hf-storal blend` writes one's folder")

    def forget_rows(self) -> None:
        for member in self.members.opened.values():
            forget_rows(member)

    def _active(self, language: str) -> list[Member]:
        members = [member for member in self.blends[language].members if member.weight]
        self.members.announce(members)
        return members

    def _cascade(self, language: str) -> Cascade | None:
        return None if self.members.exhaustive else self.blends[language].cascade

    def score(
        self,
        stories: Sequence[str],
        candidates: Sequence[Sequence[str]],
        source: str = "input",
        on_rows_done: Callable[[int], object] | None = None,
    ) -> Scored:
        rows = [
            self._checked(*row, f"{source}, row {at}")
            for at, row in enumerate(zip(stories, candidates, strict=True), 1)
        ]
        totals: dict[int, Tensor] = {}
        cut: set[int] = set()
        for language in self.blends:
            if own := {at: row for at, row in enumerate(rows) if language_of(*row) == language}:
                totals |= self._blended(language, own, source, on_rows_done or (lambda _: None), cut)
        return Scored([totals[at] for at in range(len(rows))], [at in cut for at in range(len(rows))])

    def _blended(
        self, language: str, rows: Rows, source: str, report: Callable[[int], object], cut: set[int]
    ) -> dict[int, Tensor]:
        """`cut` gains the rows of which a member that was asked read only part."""
        members, cascade = self.blends[language].members, self._cascade(language)
        scores: dict[Member, dict[int, Tensor]] = {}

        def added(weights: list[float], own: Rows, on_rows_done: Callable[[int], object] | None) -> dict[int, Tensor]:
            weighed = [(member, weight) for member, weight in zip(members, weights, strict=True) if weight]
            new = list(dict.fromkeys(member for member, _ in weighed if member not in scores))
            self.members.announce(new)
            advance = in_shares(on_rows_done, sum(not member.is_registered for member in new))  # it takes no time
            for member in new:
                with numbered_as(list(own)):
                    scored = self.members.open(member).score(*zip(*own.values(), strict=True), source, advance)
                scores[member] = dict(zip(own, scored.logits, strict=True))
                cut.update(compress(own, scored.cut))
            return {
                at: sum((weight * scores[member][at] for member, weight in weighed), torch.zeros(len(texts)))
                for at, (_, texts) in own.items()
            }

        settled = {}
        if cascade:
            first = added(cascade.weights, rows, None)
            settled = {at: row for at, row in first.items() if cascade.settles(float(row.softmax(0).max()), len(row))}
            report(len(settled))
        rest = {at: row for at, row in rows.items() if at not in settled}
        return settled | (added([member.weight for member in members], rest, report) if rest else {})

    def _checked(self, story: str, given: Any, place: str) -> tuple[str, list[str]]:
        """Before any member is loaded."""
        try:
            story, texts = clean_row(story, given)
            if len(texts) < 2 or not all(texts):
                raise ModelError("a choice needs two or more candidates, none of them empty")
            self._check_languages(story, texts)
        except ModelError as error:
            raise ModelError(f"{place}: {error}") from None
        return story, texts

    def _check_languages(self, story: str, texts: Sequence[str]) -> None:
        offered = " ".join(texts)
        is_by_language = self.blends["en"] is not self.blends["zh"]
        if is_by_language and story and any(map(str.isalpha, offered)) and language_of(story) != language_of(offered):
            raise ModelError(
                "the story and the candidates are in different languages, and this model reads one at a time"
            )

    def thresholds(self, stories: Sequence[str]) -> list[float | None]:
        return [(self._cascade(language) or self.blends[language]).threshold for language in map(language_of, stories)]

    def postprocess(self, outputs: dict[str, list[Any]], top_k: int | None = None) -> list[Ranking]:
        rankings = super().postprocess(outputs, top_k)
        for ranking, threshold in zip(rankings, self.thresholds(outputs["stories"]), strict=True):
            ranking[0] |= {} if threshold is None else {"unsure": ranking[0]["score"] < threshold}
        return rankings

    def cuts(self, story: str, candidates: list[str]) -> bool:
        members = (member for member in self._active(language_of(story)) if not member.is_registered)
        return any(self.members.open(member).cuts(story, candidates) for member in members)

    @property
    def can_suggest(self) -> bool:
        return all(any(map(self._compares, blend.members)) for blend in self.blends.values())

    def _compares(self, member: Member) -> bool:
        if member.scoring:
            return bool(member.weight and SCORERS[member.scoring].compares_across_rows)
        return bool(member.weight and self.members.open(member).can_suggest)

    def _with_background(self, morals: list[str], language: str) -> tuple[list[str], Tensor]:
        """The bank, then the fables' morals that it lacks, and the places of all the fables' morals."""
        bank = self.banks.get(language)
        if not bank or bank[0] != morals:
            if not all(isinstance(moral, str) and moral.strip() for moral in morals):
                raise ModelError("the bank must be a list of texts, none of them empty")
            own, background = set(morals), fable_morals(language)
            scored = morals + [moral for moral in background if moral not in own]
            places = {moral: at for at, moral in enumerate(scored)}
            bank = self.banks[language] = morals, scored, torch.tensor([places[moral] for moral in background])
        return bank[1], bank[2]

    def _rank_bank(self, story: str, morals: list[str], top_k: int | None) -> Ranking:
        """The quick members score the whole bank, and the others add their scores on a shortlist."""
        language = language_of(story)
        scored, background = self._with_background(morals, language)
        self._check_languages(story, morals[:100])
        quick = self._quick_members(language)
        read = [self.members.open(member).score_bank(story, scored) for member in quick]
        logits = torch.stack([member.weight * own for member, (own, _) in zip(quick, read, strict=True)]).sum(0)
        was_cut = any(cut for _, cut in read)
        shares = logits[: len(morals)].double().softmax(-1)
        order = best_places(morals, shares.numpy(), SHORTLIST + 1)
        short, floor = order[:SHORTLIST], shares[order[SHORTLIST]] if len(order) > SHORTLIST else 0.0
        totals = logits[short].double()
        for member in (member for member in self._active(language) if member not in quick and len(short) > 1):
            (own,), (cut,) = self.members.open(member).score([story], [[morals[at] for at in short]])
            totals, was_cut = totals + member.weight * own, was_cut or cut
        # They share only what they have above the best of the rest, and so stay ahead of it.
        shares[short] = floor + (shares[short] - floor).sum() * (totals.softmax(-1) * (1 - LEAD) + LEAD / len(short))
        ranking = saying_cut(rank_bank(morals, shares.numpy(), top_k), was_cut)
        if (threshold := self.blends[language].threshold) is not None:
            confidence = ranking[0]["score"] * chance_that_one_fits(logits[: len(morals)], logits[background])
            ranking[0] |= {"confidence": confidence, "unsure": confidence < threshold}
        return ranking

    def _quick_members(self, language: str) -> list[Member]:
        """Or, where shared words would be the only one, all whose scores suit a bank."""
        members = list(filter(self._compares, self._active(language)))
        quick = [m for m in members if m.is_registered or self.members.open(m).processor.scorer.is_quick_on_banks]
        return quick if any(not member.is_registered for member in quick) else members


def chance_that_one_fits(bank: Tensor, background: Tensor) -> float:
    """At even odds beforehand, the bank against the fables' morals, less the nearest, which may be right."""
    unrelated = background.sort().values[:-NEAREST_RIVALS]
    own, other = (logits.logsumexp(0) - math.log(len(logits)) for logits in (bank, unrelated))
    return float((own - other).sigmoid())


def in_shares(on_rows_done: Callable[[int], object] | None, members: int) -> Callable[[int], None]:
    """A row is done once every member has scored it."""
    scored = 0

    def advance(rows: int) -> None:
        nonlocal scored
        if on_rows_done:
            on_rows_done((scored + rows) // members - scored // members)
        scored += rows

    return advance
