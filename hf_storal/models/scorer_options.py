"""`options`: the model sees every candidate, lettered, and we read how likely it is to answer with each letter."""

from __future__ import annotations

from dataclasses import replace
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np

from .batching import Example
from .errors import ModelError
from .layouts import Layouts, Prompt, Row
from .ranking import digest_texts
from .scorer import Request, Scorer, continuations_in

if TYPE_CHECKING:
    from torch import Tensor

ENGLISH = "What is the moral of this story?", "Options:", "Answer:"
CHINESE = "这个故事告诉我们什么道理？", "选项：", "答案："


class Options(Scorer):
    name = "options"
    summary = "the log-probability of its letter, among all the candidates lettered"
    needs = {"log_likelihoods", "generation"}
    needs_training = False
    takes_prompt = True

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        if len(row.candidates) > len(ascii_uppercase):
            cause = f"{len(row.candidates)} candidates, and 'options' has {len(ascii_uppercase)} letters"
            raise ModelError(cause, "too_many_candidates")
        story, _ = layouts.encode(row)
        question, heading, ending = CHINESE if row.is_chinese else ENGLISH
        prompt = Prompt(ending, ending, row.is_chinese)
        # Models favour some letters. Dealing them by a digest of the texts leaves the given order no say.
        everyone = sorted(row.candidates)
        order = sorted(range(len(everyone)), key=lambda index: digest_texts(row.candidates[index], *everyone))
        lines = [
            f"({ascii_uppercase[place]}) {' '.join(row.candidates[index].split())}" for place, index in enumerate(order)
        ]
        listing = "\n".join(["", "", row.prompt or question, heading, *lines, ""])
        answers = [f"({ascii_uppercase[place]}" for place in np.argsort(order)]
        listed, letters = layouts.encode(
            replace(row, story=listing, candidates=answers, story_tokens=None), layouts.space_before_answer(prompt)
        )
        example, kept = layouts.continuations(story + listed, prompt, letters, independent=False)
        if len(kept) < len(listed) + bool(story):
            layouts.keep_ending([0], layouts.max_length + len(listed) - len(kept))  # raises, naming the length
        without_prior = {key: value for key, value in example.items() if not key.startswith("prior_")}
        return without_prior, len(kept) < len(story + listed)

    def logits(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> Tensor:
        return model.log_likelihoods(inputs, "")

    def requests(self, example: Example) -> list[Request]:
        return continuations_in(example)

    def from_answers(self, example: Example, answers: list[Any]) -> np.ndarray:
        return np.array(answers, dtype=np.float32)
