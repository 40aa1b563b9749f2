"""What a scorer is: one way to turn a story and its candidates into logits, written once for every family."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from .batching import Example
from .errors import ModelError
from .layouts import Layouts, Row

if TYPE_CHECKING:
    from torch import Tensor, nn

SCORERS: dict[str, Scorer] = {}

Tokens = tuple[int, ...]


class Continuation(NamedTuple):
    """Asks for a candidate's log-probability."""

    context: Tokens  # its last token is the one that a decoder reads before the candidate
    candidate: Tokens
    may_recur: bool = False  # whether other rows may ask the same, so that the answer is worth keeping


class Pooling(NamedTuple):
    """Asks for a weighted sum of a text's hidden states."""

    tokens: Tokens
    weights: tuple[float, ...]
    may_recur: bool = False


class States(NamedTuple):
    """Asks for the hidden states of a candidate's last tokens, after one of a decoder's layers."""

    context: Tokens
    candidate: Tokens
    may_recur: bool
    layer: int  # from 1
    last_tokens: int


Request = Continuation | Pooling | States


def continuations_in(example: Example, context: str = "") -> list[Request]:
    """Each candidate after the story, or after none if `context` is "prior_"."""
    before = (*example[f"{context}input_ids"].tolist(), int(example["decoder_input_ids"][0]))
    candidates = np.split(example["target_ids"], np.flatnonzero(np.diff(example["target_owners"])) + 1)
    return [Continuation(before, tuple(ids.tolist()), bool(context)) for ids in candidates]


class Scorer:
    """A subclass that has a `name` joins `SCORERS`, and so every command, trainer and pipeline.

    Attributes:
        name: What `--scoring` calls it.
        summary: One line for the help.
        needs: The primitives that it calls. It serves each family that has them all, and the parts of a network that
            none of them uses are frozen.
        needs_training: Whether its logits mean nothing until it is trained.
        compares_across_rows: Whether a candidate's score is its own, whatever stands beside it. A bank needs this.
        is_quick_on_banks: Whether a story costs about the same against any size of bank.
        takes_prompt: Whether it reads `Row.prompt`.
        needs_whole_batch: Whether a row's loss depends on the other rows, so that a batch can't be split.
        head_name: The attribute of the model that holds what `make_head` gives.
        borrows_head: Whether that head comes trained, from the stage before.

    Example:
        ```python
        class FirstToken(Scorer):
            name, head_name = "first_token", "choice_head"

            def make_head(self, model):
                return torch.nn.Linear(model.state_size, 1)

            def logits(self, model, candidate_mask, **inputs):
                states = model.hidden_states(**{key: value[candidate_mask] for key, value in inputs.items()})
                return self.spread(model.choice_head(states[:, 0])[:, 0], candidate_mask)
        ```
    """

    name: ClassVar[str]
    summary: ClassVar[str] = ""
    needs: ClassVar[set[str]] = {"hidden_states"}
    needs_training: ClassVar[bool] = True
    compares_across_rows: ClassVar[bool] = False
    is_quick_on_banks: ClassVar[bool] = False
    takes_prompt: ClassVar[bool] = False
    needs_whole_batch: ClassVar[bool] = False
    head_name: ClassVar[str | None] = None
    borrows_head: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            SCORERS[cls.name] = cls()
        # Inherited requests would give the parent's logits.
        if vars(cls).keys() & {"logits", "logits_and_loss"} and "requests" not in vars(cls):
            cls.requests, cls.is_quick_on_banks = Scorer.requests, False  # type: ignore[method-assign]

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        """The row's arrays, which must include `input_ids`, and whether its story was cut.

        By default, the story with each candidate. A scorer from outside exports only if it inherits this method.
        """
        return layouts.pairs(*layouts.encode(row))

    def logits(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> Tensor:
        """[rows, candidates], from a padded batch of those arrays."""
        raise NotImplementedError

    def logits_and_loss(
        self, model: Any, candidate_mask: Tensor, labels: Tensor | None, **inputs: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        from torch import nn

        logits = self.masked(self.logits(model, candidate_mask, **inputs), candidate_mask)
        return logits, None if labels is None else nn.functional.cross_entropy(logits, labels)

    def graph_outputs(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> dict[str, Tensor]:
        """What an export traces. It must not turn a tensor's size or value into a Python number, as `len` does."""
        return {"logits": self.logits_and_loss(model, candidate_mask, None, **inputs)[0]}

    def make_head(self, model: Any) -> nn.Module:
        raise NotImplementedError

    def check_start(self, config: dict[str, Any]) -> None:
        """Refuse a checkpoint, given as its `config.json`, that this scorer can't start from."""

    def read_settings(self, read_json: Callable[[str], Any]) -> dict[str, Any]:
        """What it takes from a plain checkpoint's other files. The processor keeps it, as `Row.settings`."""
        return {}

    def marker_ids(self, layouts: Layouts) -> list[int]:
        """The tokens whose embeddings LoRA trains too."""
        return []

    def usual_dropout(self, layouts: Layouts) -> float | None:
        """The rate that it trains with unless one is given. None leaves the model's own."""
        return None

    def requests(self, example: Example) -> list[Request]:
        """What an engine can answer in place of `logits`, with no padding. With none, it calls `logits`."""
        return []

    def from_answers(self, example: Example, answers: list[Any]) -> np.ndarray:
        """The row's logits, from the answers to its `requests`."""
        raise NotImplementedError

    def vectors(self, example: Example, answers: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The story's and the candidates', whose products are the logits. One that `is_quick_on_banks` has them."""
        raise NotImplementedError

    @staticmethod
    def spread(scores: Tensor, candidate_mask: Tensor) -> Tensor:
        """The scores of the real candidates, as [rows, candidates]."""
        return scores.new_zeros(candidate_mask.shape).masked_scatter(candidate_mask, scores)

    @staticmethod
    def masked(scores: Tensor, candidate_mask: Tensor) -> Tensor:
        return scores.float().masked_fill(~candidate_mask, float(np.finfo(np.float32).min))


def scorer_named(scoring: str) -> Scorer:
    if scoring not in SCORERS:
        raise ModelError(
            f"there is no scoring {scoring!r}; choose from {', '.join(SCORERS)}, or import the module that adds it"
        )
    return SCORERS[scoring]
