"""Results that many rows need, such as a candidate's prior, worked out once."""

import hashlib
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

MAX_BYTES = 16 << 20
ENTRY_BYTES = 250  # of a key, and its place in the table
CHANGING = threading.Lock()  # one for all, so that a pipeline can be copied


def size_of(result: Any) -> int:
    """Of a number, an array, or a dict of words and numbers."""
    parts = [*result, *result.values()] if isinstance(result, dict) else []
    return ENTRY_BYTES + sum(map(sys.getsizeof, [result, *parts]))


class Memory:
    """Keeps the latest results, up to `limit` bytes of them, by digests of their questions. Threads may share it."""

    def __init__(self, limit: int = MAX_BYTES) -> None:
        self.limit, self.size = limit, 0
        self.known: OrderedDict[bytes, Any] = OrderedDict()

    def recall(self, questions: Sequence[Any], answer: Callable[[list[Any]], Sequence[Any]]) -> list[Any]:
        """`answer` gets the questions that are new, each once."""
        keys = [hashlib.blake2b(repr(question).encode(), digest_size=16).digest() for question in questions]
        found = {key: result for key in keys if (result := self.known.get(key)) is not None}
        if new := {key: question for key, question in zip(keys, questions, strict=True) if key not in found}:
            found.update(zip(new, answer(list(new.values())), strict=True))
        with CHANGING:
            for key, result in found.items():
                self.size += 0 if key in self.known else size_of(result)
                self.known.setdefault(key, result)
                self.known.move_to_end(key)
            while self.size > self.limit:
                self.size -= size_of(self.known.popitem(last=False)[1])
        return [found[key] for key in keys]

    def clear(self) -> None:
        with CHANGING:
            self.known.clear()
            self.size = 0
