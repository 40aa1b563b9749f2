"""A checkpoint's pipeline as the installed package gives it."""

from collections import deque
from typing import Any

from torch import Tensor

from hf_storal.inference.causal_reader import CausalReader
from hf_storal.inference.likelihood_reader import LikelihoodReader
from hf_storal.inference.reader import Reader, RowByRow
from hf_storal.inference.shortlist import Likeness
from hf_storal.inference.t5_reader import T5Reader
from hf_storal.inference.vector_reader import VectorReader
from hf_storal.models import MoralChoicePipeline
from hf_storal.models.pipeline_moral_choice import BANK_SAMPLE
from hf_storal.models.ranking import best_places
from hf_storal.models.scorer import bank_examples

# The first that serves a model is used.
READERS = (T5Reader, CausalReader, VectorReader, RowByRow, LikelihoodReader)
SMALL_BANK = 600  # which the bundled ones are under
SHORTLIST = 64
LEAD = 1e-3  # of the shortlist's last over the best of the rest


class FastPipeline(MoralChoicePipeline):
    """Scores through a `Reader` where one serves the model, and only a shortlist of a large bank."""

    exhaustive = False  # whether a large bank is scored whole too

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._likeness = Likeness(self.device)
        self.forget()

    def forget(self) -> None:
        """Drop every remembered prior, vector and bank."""
        self.banks = {}
        self._reader: Any = None
        self._weights: Any = None
        self._checked_banks: deque[list[str]] = deque(maxlen=2)  # as for two languages

    def forget_rows(self) -> None:
        """Drop what earlier rows left, whose last digits depend on the batch they came in. Banks stay."""
        if isinstance(self._reader, Reader):
            self._reader.memory.clear()

    def _keep_up(self) -> None:
        """What it remembers is void once the caller trains, moves or replaces the model."""
        weights = [(each.data_ptr(), each.is_inference() or each._version) for each in self.model.parameters()]
        if self._weights != weights:
            self.forget()
            serving = (reader(self.model) for reader in READERS if reader.serves(self.model))
            self._reader, self._weights = next(serving, self.model), weights

    @property
    def reader(self) -> Any:
        self._keep_up()
        return self._reader

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        """A pipeline saves its own class's file, and this one can't travel."""
        plain = MoralChoicePipeline(self.model, processor=self.processor, task=self.task, device=self.device)
        plain.save_pretrained(*args, **kwargs)

    def score_bank(self, story: str, morals: list[str]) -> tuple[Tensor, bool]:
        """Of a large bank, the model reads the morals that are most like the story. The rest follow those."""
        self._keep_up()
        if self.exhaustive or len(morals) <= SMALL_BANK or self.processor.scorer.is_quick_on_banks:
            return super().score_bank(story, morals)
        self.processor.check_coverage([story], [morals[:BANK_SAMPLE]], "input")
        if morals not in self._checked_banks:
            bank_examples(self.processor, "", morals)  # a faulty moral is refused now, not when it is shortlisted
            self._checked_banks.append(list(morals))
        rough = self._likeness.logits(story, morals, morals[:BANK_SAMPLE])
        short = best_places(morals, rough.numpy(), SHORTLIST)
        # With no reference stories, which would cost eight more readings of each shortlist.
        read, was_cut = self.processor.scorer.for_bank(self.reader, self.processor, [morals[at] for at in short])(story)
        self.processor.report_cut(int(was_cut), 1)
        logits = rough - rough[short[-1]] + read.min() - LEAD
        logits[short] = read
        return logits, was_cut
