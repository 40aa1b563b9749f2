"""A blend's shortcut: its cheap members answer alone, on the rows where they are sure enough."""

from dataclasses import dataclass
from typing import Any

import numpy as np

USUAL_CANDIDATES = 5


def sureness(confidence: Any, candidates: Any) -> Any:
    """The best one's probability, with a short row filled up with average rivals: of two, one always has a half."""
    rivals = np.maximum((USUAL_CANDIDATES - 1) / (candidates - 1), 1)
    return confidence / (confidence + (1 - confidence) * rivals)


@dataclass(frozen=True)
class Cascade:
    weights: list[float]  # one for each member, fitted with the costly ones at 0
    gate: float  # the sureness from which the cheap members answer
    threshold: float | None = None  # for "unsure", whichever members answered

    def settles(self, confidence: Any, candidates: Any) -> Any:
        return sureness(confidence, candidates) >= self.gate
