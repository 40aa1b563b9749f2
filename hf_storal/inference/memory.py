"""Results that many rows need, such as a candidate's prior, worked out once."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any


class Memory:
    """Keeps at most `limit` results, by a digest of their questions, so its size does not depend on the texts."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.known: dict[bytes, Any] = {}

    def recall(self, questions: Sequence[Any], answer: Callable[[list[Any]], Sequence[Any]]) -> list[Any]:
        """`answer` gets the questions that are new, each once."""
        keys = [hashlib.blake2b(repr(question).encode(), digest_size=16).digest() for question in questions]
        # Taken out and put back at the end, so that the oldest are first. Each step is safe beside another thread.
        found = {key: result for key in keys if (result := self.known.pop(key, None)) is not None}
        if new := {key: question for key, question in zip(keys, questions, strict=True) if key not in found}:
            found.update(zip(new, answer(list(new.values())), strict=True))
        self.known.update(found)
        for key in list(self.known)[: -self.limit] if len(self.known) > self.limit else ():
            self.known.pop(key, None)
        return [found[key] for key in keys]


def forget_rows(pipeline: Any) -> None:
    """Make the next scores independent of earlier rows, if this is a pipeline that remembers any."""
    if hasattr(pipeline, "forget_rows"):
        pipeline.forget_rows()
