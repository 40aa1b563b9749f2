"""A blend's weights, threshold and gate, from its members' logits on labelled rows."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from hf_storal.models.batching import stack

MARGIN = 0.002
CASCADE_LOSS = 0.005  # half of the point that we allow, since a gate suits its own rows better than new ones
PENALTY = 1.0  # on the squared weights of standardised members; it keeps a few easy rows from giving certainty


def padded(members: list[list[list[float]]]) -> tuple[np.ndarray, np.ndarray]:
    """[members, rows, candidates], centred in each row, and which candidates are real."""
    logits = np.stack([stack([np.array(row) - np.mean(row) for row in rows], 0.0) for rows in members])
    return logits, stack([np.ones(len(row), dtype=bool) for row in members[0]], False)


def blended(weights: np.ndarray, logits: np.ndarray, is_real: np.ndarray) -> np.ndarray:
    return softmax(np.where(is_real, np.tensordot(weights, logits, 1), -np.inf), axis=-1)


def fit_weights(logits: np.ndarray, is_real: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression. No weight is negative, since that would fit these rows and transfer badly."""
    spreads = logits[:, is_real].std(1) + 1e-9
    features, rows = logits / spreads[:, None, None], np.arange(len(labels))

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        errors = blended(weights, features, is_real)
        loss = -np.log(errors[rows, labels] + 1e-300).sum() + PENALTY * weights @ weights / 2
        errors[rows, labels] -= 1
        return loss, (features * errors).sum((1, 2)) + PENALTY * weights

    found = minimize(loss_and_gradient, np.zeros(len(logits)), jac=True, bounds=[(0, None)] * len(logits))
    return np.asarray(found.x / spreads)


def fit_threshold(confidences: np.ndarray, is_right: np.ndarray, target: float) -> float:
    """The lowest confidence from which the rows are right often enough, both as counted and as the blend expects."""
    levels = np.unique(confidences)
    for below, threshold in zip([levels[0] - MARGIN, *levels], levels, strict=False):
        answered = confidences >= threshold
        if min(is_right[answered].mean(), confidences[answered].mean()) >= target:
            return float(below + threshold) / 2  # between rows, where rounding moves none across it
    return 1.0


def fit_gate(sureness: np.ndarray, cheap_is_right: np.ndarray, whole_is_right: np.ndarray, allowed: float) -> float:
    """The gate comes down from the surest row, and stops before it would cost more accuracy than is allowed."""
    levels, lost = np.unique(sureness)[::-1], whole_is_right.astype(int) - cheap_is_right
    for above, level in zip([1 + MARGIN, *levels], levels, strict=False):
        if lost[sureness >= level].sum() / len(lost) > allowed:
            return float(above + level) / 2
    return float(levels[-1]) - MARGIN
