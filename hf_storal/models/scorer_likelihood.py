"""`likelihood`: log p(candidate | story) - log p(candidate).

The subtraction removes the advantage of short and common sentences. Between near-identical candidates, though, that
prior is good evidence, so they all lose the same amount: the highest prior among them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .batching import Example
from .layouts import Ids, Layouts, Prompt, Row, are_near_identical
from .scorer import Request, Scorer, continuations_in

if TYPE_CHECKING:
    from torch import Tensor

ENGLISH = Prompt("What is the moral of this story?", "The moral of the story is:")
CHINESE = Prompt("这个故事告诉我们：", "这个故事告诉我们：", is_chinese=True)
# Scales that make scores fit to train on: sums over a sentence are overconfident, and means over it timid.
SUM_WEIGHT, MEAN_WEIGHT = 0.25, 4.0
ANSWER = {False: "Answer:", True: "答案："}


def prior_groups(candidates: list[Ids], independent: bool) -> np.ndarray:
    """For each candidate, those whose highest prior it loses."""
    itself = np.eye(len(candidates), dtype=bool)
    if independent:
        return itself
    return itself | [[are_near_identical([one, other]) for other in candidates] for one in candidates]


def prompt_of(row: Row, asked: str) -> Prompt:
    return Prompt(asked, asked, row.is_chinese) if asked else CHINESE if row.is_chinese else ENGLISH


class Likelihood(Scorer):
    name = "likelihood"
    summary = "how much more likely the story makes the candidate"
    needs = {"log_likelihoods"}
    needs_training = False
    compares_across_rows = True
    takes_prompt = True

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        story, asked = row.asked()
        if story != row.story:  # its own question counts as story, since the prior must know nothing of the row
            asked = ANSWER[row.is_chinese]
        example, candidates, was_cut = layouts.answers(row, prompt_of(row, asked))
        variants = not row.independent and are_near_identical(candidates)
        # With no story, the prior is all there is.
        example["prior_groups"] = prior_groups(candidates, row.independent) & bool(row.story and not variants)
        weight = MEAN_WEIGHT if layouts.averages_tokens else SUM_WEIGHT
        example["score_weight"] = np.array(1 if variants else weight, dtype=np.float32)
        return example, was_cut

    def logits(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> Tensor:
        import torch

        scores, groups = model.log_likelihoods(inputs, ""), inputs["prior_groups"]
        if groups.any():
            priors = torch.where(groups, model.log_likelihoods(inputs, "prior_")[:, None], -torch.inf).max(-1).values
            scores = scores - torch.where(groups.any(-1), priors, 0.0)
        return scores * inputs["score_weight"][:, None]

    def requests(self, example: Example) -> list[Request]:
        if "target_owners" not in example:  # an encoder reads its candidates off masks
            return []
        return continuations_in(example) + (
            continuations_in(example, "prior_") if example["prior_groups"].any() else []
        )

    def from_answers(self, example: Example, answers: list[Any]) -> np.ndarray:
        groups = example["prior_groups"]
        scores, priors = np.split(np.array(answers, dtype=np.float32), [len(groups)])
        if groups.any():
            scores = scores - np.where(groups, priors, -np.inf).max(-1)
        return scores * example["score_weight"]
