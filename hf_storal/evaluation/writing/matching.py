"""How often a choice model tells, from what was written, which of five rows it was written for."""

import contextlib
import logging
import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from hf_storal.evaluation.writing.rows import WritingRow
from hf_storal.inference.pipeline import ChoicePipeline
from hf_storal.models import ModelError
from hf_storal.models.texts import is_chinese
from hf_storal.text.duplicates import story_digest

logger = logging.getLogger(__name__)

# In UTF-8 bytes, which bound a text's tokens in either language. 240 are about 45 words, or 80 Chinese characters.
MORAL_LIMITS = (240, 120, 60, 30, 15)
STORY_LIMIT = 100_000
TIE = 1e-5  # logits this close differ only by how their rows were batched
SOURCE = "matching"
GROUP_SIZE = 5
GROUPS_TRIED = 100  # keeps the time linear when most rows share a moral

Keys = frozenset[int]


@dataclass
class Group:
    own: list[int] = field(default_factory=list)
    borrowed: list[int] = field(default_factory=list)  # rivals that fill it up, and are scored in their own group

    @property
    def members(self) -> list[int]:
        return self.own + self.borrowed


def matching_groups(rows: Sequence[WritingRow]) -> list[Group]:
    """Five rows of one language each, with no two of one moral or story where that can be helped.

    They depend on the rows alone, and not on their order.
    """
    keys = [frozenset([story_digest(row.moral), story_digest(row.story)]) for row in rows]
    counts = Counter(key for own in keys for key in own)
    # Rows that share a text come first and together, and so are dealt to different groups.
    order = sorted(range(len(rows)), key=lambda at: (max((counts[key], key) for key in keys[at]), rows[at].id))[::-1]
    languages = ([at for at in order if rows[at].is_chinese == is_chinese] for is_chinese in (False, True))
    return [group for places in languages for group in _deal(places, keys)]


def _deal(places: list[int], keys: Sequence[Keys]) -> Iterator[Group]:
    def clashes(row: int, group: Group) -> int:
        return sum(not keys[row].isdisjoint(keys[other]) for other in group.members)

    groups = [Group() for _ in range(math.ceil(len(places) / GROUP_SIZE))]
    waiting = deque(groups)
    for row in places:
        group = waiting[0]
        if clashes(row, group):
            group = min(islice(waiting, GROUPS_TRIED), key=lambda group: clashes(row, group))
        waiting.remove(group)
        group.own.append(row)
        if len(group.own) < GROUP_SIZE:
            waiting.append(group)
    for group in groups:
        while len(group.members) < min(GROUP_SIZE, len(places)):
            others = (row for row in reversed(places) if row not in group.members)
            group.borrowed.append(min(others, key=lambda row: clashes(row, group)))
        yield group


@dataclass(frozen=True)
class GroupTexts:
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
    rows: Sequence[WritingRow], written: Mapping[str, Sequence[str]], judge: ChoicePipeline
) -> tuple[dict[str, np.ndarray], float]:
    """Each writer's credit on each row, and the mean credit of a guess."""
    groups = matching_groups(rows)
    asked = [_texts_of(group, rows, written) for group in groups]
    try:
        judged = _ask(judge, asked, MORAL_LIMITS[0])
    except ModelError as error:
        judged = [_ask_with_care(judge, group) for group in asked]
        logger.warning("some outputs were cut further, or counted as guesses, to suit the judge (%s)", error)
    credits = {writer: np.zeros(len(rows)) for writer in written}
    for group, columns in zip(groups, judged, strict=True):
        for writer, outputs in written.items():
            credits[writer][group.own] = _credits([outputs[at] for at in group.members], columns)[: len(group.own)]
    return credits, sum(len(group.own) / len(group.members) for group in groups) / len(rows)


def _texts_of(group: Group, rows: Sequence[WritingRow], written: Mapping[str, Sequence[str]]) -> GroupTexts:
    members = [rows[at] for at in group.members]
    texts = sorted({outputs[at] for outputs in written.values() for at in group.members})
    usable = [text for text in texts if any(map(str.isalnum, text)) and is_chinese(text) == members[0].is_chinese]
    return GroupTexts(members, usable)


def _ask(judge: ChoicePipeline, asked: Sequence[GroupTexts], limit: int) -> list[dict[str, np.ndarray]]:
    choices = [group.as_choices(limit) for group in asked]
    flat = [choice for own in choices for choice in own]
    logits = iter(judge.logits([story for story, _ in flat], [morals for _, morals in flat], SOURCE) if flat else [])
    # Where a logit means something only beside the others of its story, so must its rivals in other stories.
    centred = not judge.can_suggest
    return [group.columns([next(logits) for _ in own], centred) for group, own in zip(asked, choices, strict=True)]


def _ask_with_care(judge: ChoicePipeline, group: GroupTexts) -> dict[str, np.ndarray]:
    """With the morals cut until they fit, and then without the texts that the judge can't read at any length."""
    if (columns := _ask_shorter(judge, group, MORAL_LIMITS)) is not None:
        return columns
    # A judge that can't read the rows themselves is the user's mistake, so this raises.
    _ask(judge, [replace(group, texts=[row.target for row in group.rows])], MORAL_LIMITS[-1])
    alone = {text: GroupTexts(group.rows[:1], [text]) for text in group.texts}
    readable = [text for text in alone if _ask_shorter(judge, alone[text], MORAL_LIMITS[-1:])]
    return _ask_shorter(judge, replace(group, texts=readable), MORAL_LIMITS) or {}


def _ask_shorter(judge: ChoicePipeline, group: GroupTexts, limits: Sequence[int]) -> dict[str, np.ndarray] | None:
    for limit in limits:
        with contextlib.suppress(ModelError):
            return _ask(judge, [group], limit)[0]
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
