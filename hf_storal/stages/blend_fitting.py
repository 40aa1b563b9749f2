"""A blend's weights, threshold and gate, from its members' logits on labelled rows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from datasets import Dataset
from scipy.optimize import minimize
from scipy.special import softmax

from hf_storal.errors import UserError
from hf_storal.evaluation.copies import counted_once, right_places
from hf_storal.evaluation.evaluate import evaluate
from hf_storal.evaluation.results import SplitResult
from hf_storal.inference.open import Members
from hf_storal.inference.pickers.blend import Blend
from hf_storal.inference.pickers.blend_record import BlendRecord, Cascade, Member, sureness
from hf_storal.inference.pickers.cached import Cached
from hf_storal.inference.pickers.picker import Options, Picker, Question, Scores, score_all
from hf_storal.models.batching import stack
from hf_storal.models.lists import first_places
from hf_storal.models.ranking import pick
from hf_storal.progress import progress_bar

MARGIN = 0.002
CASCADE_LOSS = 0.005  # half of the point that we allow, since a gate suits its own rows better than new ones
PENALTY = 1.0  # on the squared weights of standardised members; it keeps a few easy rows from giving certainty


class BlendFitter:
    """Each member scores a row once, whatever is asked. With `scores_dir`, not even another blend scores it again."""

    def __init__(
        self, members: list[Member], precision: str, scores_dir: str | None, rows: Dataset, source: str
    ) -> None:
        self.members, self.options, self.rows = members, Options(precision=precision), rows
        folder = Path(scores_dir).expanduser() if scores_dir else None
        self.pickers = {
            member: Cached(picker, None if member.is_registered else folder, cache_label(member))
            for member, picker in zip(members, Members(members, self.options).open(members), strict=True)
        }
        found = [scored(picker, rows, source, member.describe()) for member, picker in self.pickers.items()]
        self.logits, self.is_real = padded([[scores.logits.tolist() for scores in own] for own in found])
        if not np.isfinite(self.logits).all():
            raise UserError("a member's scores are not numbers; it overflowed, or its training diverged", file=source)
        self.labels, self.are_right = np.array(rows["label"][:]), judge(rows)
        self.candidates = rows["candidates"][:]
        self.is_counted = stack(list(map(one_copy_of_each, self.candidates, self.labels)), False)

    def fit(self, cheap: list[Member], target_accuracy: float, cascade_loss: float) -> BlendRecord:
        weights = fit_weights(self.logits, self.is_counted, self.labels).round(4)
        if not weights.any():
            raise UserError("no member does better than chance on the validation rows, so there is nothing to blend")
        whole = blended(weights, self.logits, self.is_real)
        threshold = self._threshold(whole, target_accuracy)
        cascade = self._cascade(cheap, whole, target_accuracy, cascade_loss) if cheap else None
        return BlendRecord(self._weighed(weights.tolist()), threshold, str(self.options.precision), cascade)

    def _cascade(self, cheap: list[Member], whole: np.ndarray, target_accuracy: float, loss: float) -> Cascade:
        is_cheap, weights = [member in cheap for member in self.members], np.zeros(len(self.members))
        weights[is_cheap] = fit_weights(self.logits[is_cheap], self.is_counted, self.labels).round(4)
        if not weights.any():
            raise UserError(
                "none of cheap_members does better than chance on the validation rows; choose others, or none"
            )
        first, counts = blended(weights, self.logits, self.is_real), self.is_real.sum(1)
        gate = fit_gate(sureness(first.max(1), counts), self.are_right(first), self.are_right(whole), loss)
        cascade = Cascade(weights.tolist(), gate)
        found = np.where(cascade.settles(first.max(1), counts)[:, None], first, whole)
        return replace(cascade, threshold=self._threshold(found, target_accuracy))

    def _threshold(self, found: np.ndarray, target_accuracy: float) -> float:
        """On the confidences that users get, in which copies of an answer count once."""
        rows = zip(self.candidates, found, strict=True)
        confidences = np.array([max(counted_once(texts, row[: len(texts)].tolist())) for texts, row in rows])
        return fit_threshold(confidences, self.are_right(found), target_accuracy)

    def worth(self) -> dict[str, float]:
        """Each member's accuracy alone, and that of the others, fitted again without it."""
        results = {}
        for index in range(len(self.members) if len(self.members) > 1 else 0):
            others = np.delete(self.logits, index, 0)
            alone = blended(np.ones(1), self.logits[index : index + 1], self.is_real)
            without = blended(fit_weights(others, self.is_counted, self.labels), others, self.is_real)
            results[f"member_{index + 1}_accuracy"] = float(self.are_right(alone).mean())
            results[f"without_member_{index + 1}_accuracy"] = float(self.are_right(without).mean())
        return results

    def evaluate(self, record: BlendRecord, rows: Dataset, source: str, with_no_story: bool) -> SplitResult:
        """Through the picker that will answer users."""
        with progress_bar("scoring", len(rows) * (1 + with_no_story)) as bar:
            result = evaluate(self._blend(record), rows, source, with_no_story=with_no_story, on_rows_done=bar.update)
        if not (record.cascade and result.metrics):
            return result
        with progress_bar("scoring with every member", len(rows)) as bar:
            whole = self._blend(replace(record, cascade=None))
            exhaustive = evaluate(whole, rows, source, with_no_story=False, on_rows_done=bar.update)
        first = scored(self._blend(BlendRecord(self._weighed(record.cascade.weights))), rows, source, "scoring")
        settled = [record.cascade.settles(max(scores.probabilities), len(scores.logits)) for scores in first]
        return result.with_metrics(
            {"settled_by_cheap_members": float(np.mean(settled)), "exhaustive_accuracy": exhaustive.metrics["accuracy"]}
        )

    def _weighed(self, weights: list[float]) -> list[Member]:
        return [replace(member, weight=weight) for member, weight in zip(self.members, weights, strict=True)]

    def _blend(self, record: BlendRecord) -> Blend:
        pickers = dict(zip(record.members, self.pickers.values(), strict=True))
        return Blend(record, lambda members: [pickers[member] for member in members], self.options)


def cache_label(member: Member) -> str:
    return "server" if member.is_server else f"{Path(member.model).name}-{member.scoring or 'own'}"


def scored(picker: Picker, rows: Dataset, source: str, doing: str) -> list[Scores]:
    with progress_bar(doing, len(rows)) as bar:
        return score_all(picker, list(map(Question.of, rows)), source, bar.update)


def judge(rows: Dataset) -> Callable[[np.ndarray], np.ndarray]:
    """A function from probabilities to whether each row is right."""
    pairs = list(zip(rows["candidates"][:], rows["label"][:], strict=True))
    return lambda found: np.array(
        [
            pick(texts, row[: len(texts)].tolist()) in right_places(texts, label)
            for (texts, label), row in zip(pairs, found, strict=True)
        ]
    )


def one_copy_of_each(texts: list[str], label: int) -> np.ndarray:
    """Which candidates count. Of the right answer's copies, it is the labelled one."""
    firsts = first_places(texts)
    return np.array([at == (label if first == firsts[label] else first) for at, first in enumerate(firsts)])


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
