"""A member's logits, kept by row in a file, so that fitting another blend scores nothing twice."""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from hf_storal.models.ranking import digest_texts
from hf_storal.store.replacing import naming_failures

ROWS_AT_ONCE = 32

Logits = list[list[float]]


def stored_logits(
    path: Path, stories: Sequence[str], candidates: Sequence[Sequence[str]], score: Callable[[list[int]], Logits]
) -> Logits:
    """`score` gets the numbers of the rows that the file lacks. They are added as they come, so a kill loses few."""
    known: dict[str, list[float]] = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError, TypeError):  # a line that a kill cut short
            known |= json.loads(line)
    ids = [digest_texts(story, *texts) for story, texts in zip(stories, candidates, strict=True)]
    missing = sorted((row for row, key in enumerate(ids) if key not in known), key=lambda row: len(stories[row]))
    for start in range(0, len(missing), ROWS_AT_ONCE):
        rows = missing[start : start + ROWS_AT_ONCE]
        scored = dict(zip((ids[row] for row in rows), score(rows), strict=True))
        known |= scored
        with naming_failures(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps(scored))
    return [known[key] for key in ids]
