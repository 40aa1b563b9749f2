"""What `load_pipeline` gives: rows in any shape in, and rankings out, from any picker."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from torch import Tensor

from hf_storal.inference.pickers.picker import BankScorer, Picker, Question, RowError, Scores, best_places, score_all
from hf_storal.models import SCORERS, ModelError
from hf_storal.models.lists import to_rank
from hf_storal.models.ranking import Ranking, rank, saying_cut
from hf_storal.models.rows import INPUT, GivenRow, check_call, check_story, check_top_k, given_rows, is_one_row
from hf_storal.models.texts import as_list

logger = logging.getLogger(__name__)

SUGGESTIONS = 5
STORIES_AHEAD = 16


class ChoicePipeline:
    """Takes `{"story", "candidates"}`, or many of them, and ranks each row's candidates, best first.

    A list's numbers, bullets and tags are not scored, and its repeats and ruled lines are left out. The best one also
    says whether the story was `cut` and, if the picker is calibrated, whether it is `unsure`.
    """

    def __init__(self, picker: Picker) -> None:
        self.picker = picker
        self.banks: deque[tuple[list[str], BankScorer]] = deque(maxlen=2)  # the latest, as for two languages

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """`top_k` is how many candidates to keep of each row. By default all."""
        check_call(options)
        rows = given_rows(inputs)
        found = self._scores([Question(row.story, row.texts, row.question) for row in rows])
        rankings = [ranked(row, scores)[: options.get("top_k")] for row, scores in zip(rows, found, strict=True)]
        return rankings[0] if is_one_row(inputs) else rankings

    def logits(self, stories: Sequence[str], candidates: Sequence[Sequence[str]], source: str = INPUT) -> list[Tensor]:
        """Each row's, in the candidates' order. The candidates are scored as they are, and a story may be empty."""
        questions = [Question(*row) for row in zip(stories, candidates, strict=True)]
        return [scores.logits for scores in self._scores(questions, source)]

    def probabilities(self, stories: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[list[float]]:
        return [row.softmax(-1).tolist() for row in self.logits(stories, candidates)]

    def _scores(self, questions: list[Question], source: str = INPUT) -> list[Scores]:
        found = score_all(self.picker, questions, source)
        report_cut(source, sum(scores.was_cut for scores in found), len(found))
        return found

    @property
    def can_suggest(self) -> bool:
        return self.picker.for_bank([]) is not None

    def suggest(self, story: Any, morals: Iterable[str], top_k: int | None = SUGGESTIONS) -> Any:
        """The best morals of a bank, for one story or for each of many. A score is the chance that it is the one.

        Of a bank in two languages, a story gets the morals in its own. Each `index` is still a place in the bank.
        """
        check_top_k(top_k)
        bank, many = as_list(morals), as_list(story)
        if not bank:
            raise ModelError("the bank holds no morals" if bank == [] else "the bank must be a list of texts")
        stories = [story] if many is None else many
        for number, text in enumerate(stories, 1):
            check_story(text, number)
        rankings = []
        for number, text in enumerate(self.in_turn(stories, len(bank)), 1):
            items, texts = to_rank(bank, least=1, for_story=text)
            score, given = self.bank_scorer(texts), GivenRow("", texts, items)
            try:
                rankings.append(given.as_given(rank_bank(texts, score(text), top_k)))
            except RowError as error:
                raise error.at(INPUT, None if many is None else number) from None
        return rankings[0] if many is None else rankings

    def in_turn(self, stories: Sequence[str], bank_size: int) -> Iterator[str]:
        """For a caller that suggests for each as it comes. The picker is told of several beforehand."""
        for start in range(0, len(stories), STORIES_AHEAD):
            part = stories[start : start + STORIES_AHEAD]
            self.picker.expect([story for story in part if story.strip()], bank_size)
            yield from part

    def bank_scorer(self, morals: list[str]) -> BankScorer:
        """What is worked out for a bank is kept for the next story."""
        known = next((bank for bank in self.banks if bank[0] == morals), None)
        if known:
            self.banks.remove(known)
        elif score := self.picker.for_bank(list(morals)):
            known = list(morals), score
        else:
            advice = f"give candidates, or use scoring {bank_scorings()}"
            raise ModelError(f"this model's scores can't be compared across a bank of morals; {advice}")
        self.banks.append(known)
        return known[1]


def ranked(row: GivenRow, scores: Scores) -> Ranking:
    ranking = row.as_given(saying_cut(rank(row.texts, scores.probabilities), scores.was_cut))
    if scores.threshold is not None:
        ranking[0]["unsure"] = bool(ranking[0]["score"] < scores.threshold)
    return ranking if scores.has_confidence else without_scores(ranking)


def without_scores(ranking: Ranking) -> Ranking:
    """For a pick that has no confidence. The order of the rest means nothing."""
    return [item | {"score": None} for item in ranking]


def rank_bank(morals: Sequence[str], scores: Scores, top_k: int | None) -> Ranking:
    """Each score is a share of the whole bank, times the chance that any of it fits."""
    shares = scores.logits.softmax(-1).numpy()
    best = [
        {"candidate": morals[at], "index": at, "score": float(shares[at]) * scores.chance_of_fit}
        for at in best_places(morals, shares, top_k)
    ]
    ranking = saying_cut(best, scores.was_cut)
    if scores.threshold is not None:
        ranking[0]["unsure"] = bool(ranking[0]["score"] < scores.threshold)
    return ranking


def bank_scorings() -> str:
    return " or ".join(repr(name) for name, scorer in SCORERS.items() if scorer.compares_across_rows)


def report_cut(source: str, cut: int, rows: int) -> None:
    if cut:
        logger.warning("%s: %d of %d rows were cut to the model's length, keeping the ending", source, cut, rows)
