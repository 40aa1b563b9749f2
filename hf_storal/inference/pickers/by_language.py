"""A picker for each language."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from hf_storal.inference.pickers.picker import BankScorer, Picker, Question, Result, RowError, Scores, checked
from hf_storal.models.ranking import digest_texts
from hf_storal.models.rows import INPUT
from hf_storal.models.texts import language_of

LANGUAGE_SAMPLE = 100  # of a bank's morals


class ByLanguage(Picker):
    def __init__(self, pickers: dict[str, Picker]) -> None:
        self.pickers = pickers
        self.is_calibrated = any(picker.is_calibrated for picker in pickers.values())

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        return digest_texts(*(picker.identity for picker in self.pickers.values()))

    def score(self, questions: Sequence[Question]) -> list[Result]:
        results: list[Any] = [
            mismatch(row) or row if isinstance(row, Question) else row for row in map(checked, questions)
        ]
        languages = {
            at: language_of(row.story, row.candidates) for at, row in enumerate(results) if isinstance(row, Question)
        }
        for language, picker in self.pickers.items():
            if own := [at for at, found in languages.items() if found == language]:
                for at, result in zip(own, picker.score([results[at] for at in own]), strict=True):
                    results[at] = result
        return results

    def for_bank(self, morals: list[str]) -> BankScorer | None:
        banks: dict[str, Any] = {language: picker.for_bank(morals) for language, picker in self.pickers.items()}

        def score(story: str) -> Scores:
            if error := mismatch(Question(story, list(map(str, morals[:LANGUAGE_SAMPLE])))):
                raise error.at(INPUT)
            return banks[language_of(story)](story)

        return score if all(banks.values()) else None

    def cuts(self, question: Question) -> bool:
        return self.pickers[language_of(question.story, question.candidates)].cuts(question)

    def forget_rows(self) -> None:
        for picker in self.pickers.values():
            picker.forget_rows()


def mismatch(question: Question) -> RowError | None:
    offered = " ".join(question.candidates)
    if question.story and any(map(str.isalpha, offered)) and language_of(question.story) != language_of(offered):
        cause = "the story and the candidates are in different languages, and this model reads one at a time"
        return RowError(cause, "mixed_languages")
    return None
