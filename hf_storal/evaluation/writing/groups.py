"""The rivals among which a row's output is matched. They depend on the rows alone, and not on their order."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from hf_storal.evaluation.writing.rows import WritingRow
from hf_storal.text.duplicates import story_digest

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
    """Five rows of one language each, with no two of one moral or story where that can be helped."""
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
