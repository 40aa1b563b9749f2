"""A picker's logits, kept by row, so that fitting another blend scores nothing twice."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.inference.pickers.picker import Picker, Question, Result, Scores
from hf_storal.models.ranking import digest_texts
from hf_storal.models.scorer_options import speak_of_each_other
from hf_storal.store.replacing import naming_failures


def key_of(question: Question) -> str:
    """Stored scores of a row that is now asked otherwise must not serve."""
    key = digest_texts(question.story, *question.candidates)
    return (
        digest_texts(key, question.question) if question.question or speak_of_each_other(question.candidates) else key
    )


class Cached(Picker):
    """With a `folder`, they are added to a file there as they come, so a kill loses few. Its name begins `label`."""

    def __init__(self, picker: Picker, folder: Path | None = None, label: str = "scores") -> None:
        self.picker, self.rows_at_once = picker, picker.rows_at_once
        self.path = folder and folder / f"{label}-{picker.identity}.jsonl"
        self.known: dict[str, list[float] | int] = {}  # the logits, or a pick that has no confidence
        self.cut: dict[str, bool] = {}  # which the file does not hold
        for line in self.path.read_bytes().splitlines() if self.path and self.path.exists() else ():
            with contextlib.suppress(ValueError, TypeError):  # a line that a kill cut short
                self.known |= json.loads(line)

    @property
    def identity(self) -> str:  # type: ignore[override]
        return self.picker.identity

    def score(self, questions: Sequence[Question]) -> list[Result]:
        keys = list(map(key_of, questions))
        new = {key: question for key, question in zip(keys, questions, strict=True) if key not in self.known}
        found = dict(zip(new, self.picker.score(list(new.values())) if new else [], strict=True))
        self._keep({key: result for key, result in found.items() if not isinstance(result, UserError)})
        return [found.get(key) or self._recalled(key, question) for key, question in zip(keys, questions, strict=True)]

    def _keep(self, found: dict[str, Scores]) -> None:
        logits = {
            key: scores.logits.tolist() if scores.has_confidence else int(scores.logits.argmax())
            for key, scores in found.items()
        }
        self.known |= logits
        self.cut |= {key: scores.was_cut for key, scores in found.items()}
        if self.path and logits:
            with naming_failures(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("a", encoding="utf-8") as file:
                    file.write("\n" + json.dumps(logits))

    def _recalled(self, key: str, question: Question) -> Scores:
        if key not in self.cut:
            self.cut[key] = self.picker.cuts(question)
        known = self.known[key]
        scores = Scores.only_pick(known, len(question.candidates)) if isinstance(known, int) else Scores(known)
        return replace(scores, was_cut=self.cut[key])
