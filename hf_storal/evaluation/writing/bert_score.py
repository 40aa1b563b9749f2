"""BERTScore (Zhang et al. 2020) on a model's last layer, with no IDF weights and no rescaling.

The `bert-score` package is not used: with transformers 5 it fails on an empty text, and on a tokenizer with no length.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.network import Network
from hf_storal.inference.pickers.picker import Options
from hf_storal.models.batching import collate


class BertScore:
    def __init__(self, model: str) -> None:
        network = Network(replace(Member.parse(model), scoring="embedding"), Options())
        self.name, self.model, self.layouts = model, network.engine.network, network.layouts

    def __call__(self, references: Sequence[str], written: Mapping[str, Sequence[str]]) -> dict[str, list[float]]:
        """Each writer's F1 on each row."""
        self.layouts.vocabulary.check_coverage(references, self.name, "references")
        scores: dict[str, list[float]] = {writer: [] for writer in written}
        for row, reference in enumerate(references):
            wanted = self._vectors(reference)
            for writer, texts in written.items():
                scores[writer].append(self._f1(self._vectors(texts[row]), wanted))
        return scores

    @torch.no_grad()
    def _vectors(self, text: str) -> Tensor | None:
        (ids,) = self.layouts.vocabulary.encode([text.strip()])
        if not ids:
            return None
        batch = collate([self.layouts.classification(ids, None)[0]], self.layouts.pad)
        states = self.model.hidden_states(**{key: value.to(self.model.device) for key, value in batch.items()})
        return torch.nn.functional.normalize(states[0].float(), dim=-1)

    def _f1(self, output: Tensor | None, reference: Tensor | None) -> float:
        if output is None or reference is None:
            return 0.0
        cosines = (output @ reference.T).clamp(0, 1)
        # As in the authors' code, a token may match [CLS] or [SEP], but these need no match themselves.
        own = slice(len(self.layouts.start), -len(self.layouts.end) or None)
        precision, recall = (float(cosines.amax(axis)[own].mean()) for axis in (1, 0))
        return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
