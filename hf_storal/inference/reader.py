"""A choice model's stand-in at inference: the same scorer, on quicker primitives. The model itself stays plain."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from transformers.modeling_outputs import MultipleChoiceModelOutput

from hf_storal.inference.engine.int8_linear import is_rounded
from hf_storal.inference.engine.memory import Memory
from hf_storal.models.batching import default_batch_tokens

PASSES_IN_A_GROUP = 4  # more would share more work between rows, and report progress less often


def in_turn(sizes: Sequence[int], budget: int) -> list[list[int]]:
    """Indices in their order, in groups of about equal size that average no more than the budget."""
    total, done = sum(sizes), 0
    groups: list[list[int]] = [[] for _ in range(-(-total // budget))]
    for index, size in enumerate(sizes):
        groups[(2 * done + size) * len(groups) // (2 * total + 1)].append(index)
        done += size
    return list(filter(None, groups))


class Reader:
    """A subclass supplies what its scorers call in place of the model's primitives."""

    def __init__(self, model: Any) -> None:
        self.model, self.device, self.memory = model, model.device, Memory()
        self.pass_tokens = default_batch_tokens(self.device)
        # Rounding to 8 bits turns a difference in the last digit into a visible one. So there, nothing may be added up
        # in an order that depends on the other rows.
        self.is_rounded = is_rounded(model)

    def __getattr__(self, name: str) -> Any:
        if name == "model" or name.startswith("_"):  # as when it is copied
            raise AttributeError(name)
        return getattr(self.model, name)

    @staticmethod
    def serves(model: Any) -> bool:
        raise NotImplementedError

    def group_rows(self, sizes: Sequence[int], budget: int) -> list[list[int]]:
        """Padding is dropped before the network sees it, so any rows may go together."""
        order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
        groups = in_turn([sizes[index] for index in order], budget * PASSES_IN_A_GROUP)
        return [[order[place] for place in group] for group in groups]

    def __call__(self, candidate_mask: Tensor, **inputs: Tensor) -> MultipleChoiceModelOutput:
        logits, _ = self.model.scorer.logits_and_loss(self, candidate_mask, None, **inputs)
        return MultipleChoiceModelOutput(logits=logits)


class RowByRow(Reader):
    """Keeps any other scorer's results in 8 bits apart from the other rows."""

    serves = staticmethod(is_rounded)

    def group_rows(self, sizes: Sequence[int], budget: int) -> list[list[int]]:
        return [[index] for index in range(len(sizes))]
