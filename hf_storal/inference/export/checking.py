"""The rows that a model is traced on, and the others on which its folder must then give our logits."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_storal.inference.export.chooser import MoralChooser, run_session
from hf_storal.inference.pickers.network_bank import CHINESE, ENGLISH
from hf_storal.models import ModelError, MoralChoiceProcessor
from hf_storal.models.batching import Example, merge, score_examples

ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE = 1e-3, 1e-4
# The words in each row's story, and in each of its candidates.
TRACED = ((9, (1, 3, 2)), (7, (2, 1, 1)))
CHECKED = ((30, (4, 1, 2, 1, 3)), (3, (1, 1)), (0, (2, 1)))

TextRow = tuple[str, list[str]]


class Probes:
    """Made of the words of a language that the model reads, and short enough for a small `max_length`."""

    def __init__(self, processor: MoralChoiceProcessor) -> None:
        self.processor = processor
        try:
            processor.vocabulary.check_coverage(ENGLISH, "")
            self.words, self.space = " ".join(ENGLISH).split(), " "
        except ModelError:
            self.words, self.space = list("".join(CHINESE)), ""
        self.traced = self.examples([self.row(*sizes) for sizes in TRACED])
        variants = self.text(0, 12), [self.text(20, 3) + self.space + self.text(start, 2) for start in (30, 40)]
        longest = self.row(processor.max_length + 1, (1, 2))
        self.checked = list(filter(self.fits, [*(self.row(*sizes) for sizes in CHECKED), variants, longest]))

    def text(self, start: int, count: int) -> str:
        return self.space.join(self.words[(start + at) % len(self.words)] for at in range(count))

    def row(self, story: int, candidates: tuple[int, ...]) -> TextRow:
        return self.text(story, story), [self.text(1 + 7 * at, count) for at, count in enumerate(candidates)]

    def examples(self, rows: list[TextRow]) -> list[Example]:
        return self.processor.encode(*zip(*rows, strict=True), source="a short example")[0]

    def fits(self, row: TextRow) -> bool:
        with contextlib.suppress(ModelError):
            return bool(self.examples([row]))
        return False

    def expected(self, model: Any) -> np.ndarray:
        return np.concatenate(score_examples(model, self.examples(self.checked), self.processor.layouts.pad))

    def found(self, folder: Path) -> np.ndarray:
        """By the code that the folder holds a copy of. The short rows go in one padded batch, and the last alone."""
        chooser, logits = MoralChooser(folder, threads=torch.get_num_threads()), []
        *short, last = chooser.lay_out(*zip(*self.checked, strict=True))[0]
        for batch in (merge(examples, chooser.layouts.pad) for examples in (short, [last])):
            logits.append(run_session(chooser.session, batch)["logits"][batch["candidate_mask"]])
        return np.concatenate(logits)


def tolerance(expected: np.ndarray) -> float:
    return ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * float(np.abs(expected).max())
