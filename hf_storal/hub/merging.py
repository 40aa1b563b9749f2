"""Two changed forms of one text, joined line by line."""

from difflib import SequenceMatcher
from typing import NamedTuple


class Merged(NamedTuple):
    text: str
    conflicts: list[str]  # the lines that both changed, each in its own way; the text then has theirs


def merge(base: str, ours: str, theirs: str) -> Merged:
    lines = _lines(base)
    our_changes, our_additions = _edits(lines, _lines(ours))
    their_changes, their_additions = _edits(lines, _lines(theirs))
    changes, merged = our_changes | their_changes, []
    for place, line in enumerate([*lines, ""]):
        merged.append(_both(our_additions.get(place, ""), their_additions.get(place, "")))
        merged.append(changes.get(place, line))
    conflicts = [lines[place].strip() for place, line in our_changes.items() if changes[place] != line]
    return Merged("".join(merged), conflicts)


def _lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")]


def _edits(base: list[str], edited: list[str]) -> tuple[dict[int, str], dict[int, str]]:
    """By a line's place in `base`: what stands for it, and what was added before it."""
    changes: dict[int, str] = {}
    additions: dict[int, str] = {}
    for tag, start, end, new_start, new_end in SequenceMatcher(None, base, edited, autojunk=False).get_opcodes():
        if tag != "equal":
            new = iter(edited[new_start:new_end])
            changes |= {place: next(new, "") for place in range(start, end)}
            additions[end] = "".join(new)
    return changes, additions


def _both(ours: str, theirs: str) -> str:
    """An addition that was copied from one side to the other is kept once."""
    if f"\n{theirs}" in f"\n{ours}":
        return ours
    return theirs if f"\n{ours}" in f"\n{theirs}" else ours + theirs
