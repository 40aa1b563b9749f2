"""`nli`: how surely the story entails the candidate, by the head of an NLI transfer stage."""

from typing import Any

from torch import Tensor, nn

from .errors import ModelError
from .scorer_pair import Pair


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
        return nn.Linear(model.state_size, model.config.num_labels)

    def check_start(self, config: dict[str, Any]) -> None:
        # A checkpoint fine-tuned with another scoring keeps the class names, but not their head.
        entailment_index(config.get("id2label") if config.get("scoring") in (None, self.name) else None)

    def score(self, model: Any, pooled: Tensor) -> Tensor:
        return model.classifier(pooled).float().log_softmax(-1)[:, entailment_index(model.config.id2label)]
