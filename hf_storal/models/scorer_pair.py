"""`pair`: the story with one candidate at a time, as in TransBERT."""

from typing import Any

from torch import Tensor, nn

from .batching import Example
from .layouts import Layouts, Row
from .scorer import Scorer


class Pair(Scorer):
    name = "pair"
    summary = "a linear unit on the pooled story and candidate"
    needs = {"pooled"}
    compares_across_rows = True
    head_name = "choice_head"

    def make_head(self, model: Any) -> nn.Module:
        return nn.Linear(model.state_size, 1)

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        return layouts.pairs(*layouts.encode(row))

    def logits(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> Tensor:
        pooled = model.pooled(**{key: value[candidate_mask] for key, value in inputs.items()})
        return self.spread(self.score(model, pooled), candidate_mask)

    def score(self, model: Any, pooled: Tensor) -> Tensor:
        return model.choice_head(pooled).float()[:, 0]
