"""One thread does all the models' work, in order of arrival, so that no answer depends on who else is asking."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from hf_storal.serving.limits import MAX_REQUESTS
from hf_storal.serving.refusals import BUSY, Refusal

T = TypeVar("T")


class Turns:
    def __init__(self) -> None:
        self.worker = ThreadPoolExecutor(1, "model")
        self.places = threading.Semaphore(MAX_REQUESTS)

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        """A place in the queue, or a refusal at once. Its holder may take many turns."""
        if not self.places.acquire(blocking=False):
            raise Refusal(BUSY)
        try:
            yield
        finally:
            self.places.release()

    def take(self, work: Callable[..., T], *args: Any) -> T:
        return self.worker.submit(work, *args).result()

    def close(self) -> None:
        """Or Python would work through the whole queue before it exits."""
        self.worker.shutdown(wait=False, cancel_futures=True)
