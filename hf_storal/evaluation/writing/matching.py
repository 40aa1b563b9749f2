"""How often a choice model tells, from what was written, which of five rows it was written for."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hf_storal.evaluation.writing.groups import Group, matching_groups
from hf_storal.evaluation.writing.rows import WritingRow
from hf_storal.models import ModelError
from hf_storal.models.texts import is_chinese

logger = logging.getLogger(__name__)

# In UTF-8 bytes, which bound a text's tokens in either language. 240 are about 45 words, or 80 Chinese characters.
MORAL_LIMITS = (240, 120, 60, 30, 15)
STORY_LIMIT = 100_000
TIE = 1e-5  # logits this close differ only by how their rows were batched
SOURCE = "matching"


@dataclass(frozen=True)
class Question:
    """One group's given texts, and the different texts that were written for them."""

    rows: list[WritingRow]
    texts: list[str]

    @property
    def writes_story(self) -> bool:
        return self.rows[0].writes_story

    def as_choices(self, limit: int) -> list[tuple[str, list[str]]]:
        given = [row.given for row in self.rows]
        stories, morals = (self.texts, given) if self.writes_story else (given, self.texts)
        candidates = [_cut(moral, limit) for moral in morals]
        candidates *= 2 if len(candidates) == 1 else 1  # a choice needs two
        return [(_cut(story, STORY_LIMIT), candidates) for story in stories] if self.texts else []

    def columns(self, logits: Sequence[Any], centred: bool) -> dict[str, np.ndarray]:
        """Each text's logit with each of the rows."""
        if not self.texts:
            return {}
        table = np.array([row.tolist() for row in logits])
        if not np.isfinite(table).all():
            raise ModelError(f"{SOURCE}: the judge's scores are not numbers; it overflowed, or its training diverged")
        table = table - table.mean(axis=1, keepdims=True) if centred else table
        by_text = table[:, : len(self.rows)] if self.writes_story else table.T
        return dict(zip(self.texts, by_text, strict=False))


def matching(
    rows: Sequence[WritingRow], written: Mapping[str, Sequence[str]], judge: Any
) -> tuple[dict[str, np.ndarray], float]:
    """Each writer's credit on each row, and the mean credit of a guess."""
    groups = matching_groups(rows)
    questions = [_question(group, rows, written) for group in groups]
    try:
        judged = _ask(judge, questions, MORAL_LIMITS[0])
    except ModelError as error:
        judged = [_ask_with_care(judge, question) for question in questions]
        logger.warning("some outputs were cut further, or counted as guesses, to suit the judge (%s)", error)
    credits = {writer: np.zeros(len(rows)) for writer in written}
    for group, columns in zip(groups, judged, strict=True):
        for writer, outputs in written.items():
            credits[writer][group.own] = _credits([outputs[at] for at in group.members], columns)[: len(group.own)]
    return credits, sum(len(group.own) / len(group.members) for group in groups) / len(rows)


def _question(group: Group, rows: Sequence[WritingRow], written: Mapping[str, Sequence[str]]) -> Question:
    members = [rows[at] for at in group.members]
    texts = sorted({outputs[at] for outputs in written.values() for at in group.members})
    usable = [text for text in texts if any(map(str.isalnum, text)) and is_chinese(text) == members[0].is_chinese]
    return Question(members, usable)


def _ask(judge: Any, questions: Sequence[Question], limit: int) -> list[dict[str, np.ndarray]]:
    choices = [question.as_choices(limit) for question in questions]
    flat = [choice for own in choices for choice in own]
    logits = iter(judge.logits([story for story, _ in flat], [morals for _, morals in flat], SOURCE) if flat else [])
    # Where a logit means something only beside the others of its story, so must its rivals in other stories.
    centred = not getattr(judge, "can_suggest", True)
    return [
        question.columns([next(logits) for _ in own], centred) for question, own in zip(questions, choices, strict=True)
    ]


def _ask_with_care(judge: Any, question: Question) -> dict[str, np.ndarray]:
    """With the morals cut until they fit, and then without the texts that the judge can't read at any length."""
    if (columns := _ask_shorter(judge, question, MORAL_LIMITS)) is not None:
        return columns
    # A judge that can't read the rows themselves is the user's mistake, so this raises.
    _ask(judge, [replace(question, texts=[row.target for row in question.rows])], MORAL_LIMITS[-1])
    alone = {text: Question(question.rows[:1], [text]) for text in question.texts}
    readable = [text for text in alone if _ask_shorter(judge, alone[text], MORAL_LIMITS[-1:])]
    return _ask_shorter(judge, replace(question, texts=readable), MORAL_LIMITS) or {}


def _ask_shorter(judge: Any, question: Question, limits: Sequence[int]) -> dict[str, np.ndarray] | None:
    for limit in limits:
        with contextlib.suppress(ModelError):
            return _ask(judge, [question], limit)[0]
    return None


def _credits(outputs: Sequence[str], columns: Mapping[str, np.ndarray]) -> list[float]:
    """Rows that tie share the credit, and so do rows with one output. A text that was not judged ties everywhere."""
    credits = []
    for output in outputs:
        column = columns.get(output, np.zeros(len(outputs)))
        best, owners = column >= column.max() - TIE, np.array([other == output for other in outputs])
        credits.append(best[owners].sum() / (best.sum() * owners.sum()))
    return credits


def _cut(text: str, limit: int) -> str:
    return text.strip().encode()[:limit].decode(errors="ignore")
