"""A network that was trained with retrieval, which reads each story with words from its nearest training stories."""

from collections.abc import Sequence
from typing import Any

from hf_storal.inference.pickers.network import Network
from hf_storal.inference.pickers.picker import BankScorer, Picker, Question, Result, checked
from hf_storal.inference.retrieval import RetrievalIndex


class Hinted(Picker):
    def __init__(self, network: Network, index: RetrievalIndex) -> None:
        self.network, self.index, self.is_quick_on_banks = network, index, network.is_quick_on_banks

    @property
    def identity(self) -> str:  # type: ignore[override]
        return self.network.identity  # the index is one of its files

    def score(self, questions: Sequence[Question]) -> list[Result]:
        results: list[Any] = list(map(checked, questions))
        sound = {at: row for at, row in enumerate(results) if isinstance(row, Question)}
        stories = self.index.add_hints([row.story for row in sound.values()])
        hinted = [Question(story, row.candidates) for story, row in zip(stories, sound.values(), strict=True)]
        for at, result in zip(sound, self.network.score(hinted), strict=True):
            results[at] = result
        return results

    def for_bank(self, morals: list[str]) -> BankScorer | None:
        return self.network.for_bank(morals, self._hinted)

    def cuts(self, question: Question) -> bool:
        return self.network.cuts(Question(self._hinted(question.story), question.candidates))

    def load(self) -> None:
        self.network.load()

    def forget_rows(self) -> None:
        self.network.forget_rows()

    def _hinted(self, story: str) -> str:
        return self.index.add_hints([story])[0]
