"""`options`: the model sees every candidate, lettered, and we read how likely it is to answer with each letter."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np

from .batching import Example
from .errors import ModelError
from .layouts import Ids, Layouts, Prompt, Row
from .ranking import digest_texts
from .scorer import Request, Scorer, continuations_in

if TYPE_CHECKING:
    from torch import Tensor

ENGLISH = "What is the moral of this story?", "Options:", "Answer:"
CHINESE = "这个故事告诉我们什么道理？", "选项：", "答案："
BY_LETTER = {False: "Answer with the letter.", True: "只回答字母。"}
LETTER = r"\(?(?:[A-H]|(?<=\()[a-h](?=\)))\)?"
OF_THE_OTHERS = re.compile(
    rf"(?<![A-Za-z]){LETTER}\s*(?:[,，、&+/和与與或及]|(?:, )?\b(?:and|n?or)\b)\s*{LETTER}(?![A-Za-z])"
    r"|(?i:\b(?:all|none|both|neither|either|any) (?:of |the |these ){1,2}(?:\w+ )?above\b"
    r"|^(?:all|none|both|neither)(?: of (?:these|them)|(?: \w+)? above)?\W*$"
    r"|^(?:both|neither|either) [a-h] (?:and|n?or) [a-h]\W*$)"
    r"|^(?:以上|上述|前[两兩二三四几幾面述])\w{0,6}[都均皆全]"
)


def speak_of_each_other(candidates: Sequence[str]) -> bool:
    """As "Both A and B" and "All of the above" do, which mean nothing alone or in another order."""
    return any(map(OF_THE_OTHERS.search, candidates))


def lettered_order(row: Row) -> list[int]:
    """Models favour some letters. Dealing them by a digest of the texts leaves the given order no say."""
    everyone, places = sorted(row.candidates), range(len(row.candidates))
    if row.is_plain and speak_of_each_other(row.candidates):
        return list(places)
    return sorted(places, key=lambda index: digest_texts(row.candidates[index], *everyone))


def lettered(row: Row) -> dict[str, str]:
    texts = (" ".join(row.candidates[index].split()) for index in lettered_order(row))
    return dict(zip(ascii_uppercase, texts, strict=False))


def chat_question(row: Row, asked: str) -> str:
    """What a chat model is asked after the story."""
    options = (f"{letter}. {text}" for letter, text in lettered(row).items())
    return "\n".join([asked or (CHINESE if row.is_chinese else ENGLISH)[0], *options, BY_LETTER[row.is_chinese]])


def after_listing(layouts: Layouts, story: Ids, listing: Row, prompt: Prompt) -> tuple[Example, bool]:
    listed, letters = layouts.encode(listing, layouts.space_before_answer(prompt))
    example, kept = layouts.continuations(story + listed, prompt, letters, independent=False)
    if len(kept) < len(listed) + bool(story):
        layouts.keep_ending([0], layouts.max_length + len(listed) - len(kept))  # raises, naming the length
    return example, len(kept) < len(story + listed)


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
        (story, asked), order = row.asked(), lettered_order(row)
        letters = [ascii_uppercase[place] for place in np.argsort(order)]
        if layouts.is_chat(row):
            question = chat_question(row, asked)
            prompt = Prompt(question, question, row.is_chinese)
            example, _, was_cut = layouts.answers(replace(row, story=story, candidates=letters), prompt)
        else:
            (usual, heading, ending), texts = CHINESE if row.is_chinese else ENGLISH, lettered(row)
            lines = ["", "", asked or usual, heading, *(f"({letter}) {text}" for letter, text in texts.items()), ""]
            listing = replace(
                row, story="\n".join(lines), candidates=[f"({each}" for each in letters], story_tokens=None
            )
            ids, _ = layouts.encode(replace(row, story=story))
            example, was_cut = after_listing(layouts, ids, listing, Prompt(ending, ending, row.is_chinese))
        return {key: value for key, value in example.items() if not key.startswith("prior_")}, was_cut

    def logits(self, model: Any, candidate_mask: Tensor, **inputs: Tensor) -> Tensor:
        return model.log_likelihoods(inputs, "")

    def requests(self, example: Example) -> list[Request]:
        return continuations_in(example)

    def from_answers(self, example: Example, answers: list[Any]) -> np.ndarray:
        return np.array(answers, dtype=np.float32)
