"""`pair`: the story with one candidate at a time, as in TransBERT. `nli` reads the same with an NLI stage's head."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .errors import ModelError
from .scorer import Scorer

if TYPE_CHECKING:
    from torch import Tensor, nn


class Pair(Scorer):
    name = "pair"
    summary = "a linear unit on the pooled story and candidate"
    needs = {"pooled"}
    compares_across_rows = True
    head_name = "choice_head"

    def make_head(self, model: Any) -> nn.Module:
        from torch import nn

        return nn.Linear(model.state_size, 1)

    def logits(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> Tensor:
        pooled = model.pooled(**{key: value[candidate_mask] for key, value in inputs.items()})
        return self.spread(self.score(model, pooled), candidate_mask)

    def score(self, model: Any, pooled: Tensor) -> Tensor:
        return model.choice_head(pooled).float()[:, 0]


def entailment_index(id2label: dict[Any, str] | None) -> int:
    for index, name in (id2label or {}).items():
        if name.lower() == "entailment":
            return int(index)
    raise ModelError("scoring 'nli' needs a model from a transfer stage that has the class 'entailment'")


class Nli(Pair):
    name = "nli"
    summary = "the log-probability of entailment, by an NLI stage's head"
    needs_training = False
    compares_across_rows = False
    head_name = "classifier"
    borrows_head = True

    def make_head(self, model: Any) -> nn.Module:
        from torch import nn

        return nn.Linear(model.state_size, model.config.num_labels)

    def check_start(self, config: dict[str, Any]) -> None:
        # A checkpoint fine-tuned with another scoring keeps the class names, but not their head.
        entailment_index(config.get("id2label") if config.get("scoring") in (None, self.name) else None)

    def score(self, model: Any, pooled: Tensor) -> Tensor:
        return model.classifier(pooled).float().log_softmax(-1)[:, entailment_index(model.config.id2label)]
