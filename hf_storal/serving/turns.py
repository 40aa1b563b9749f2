"""One thread does all the models' work, in order of arrival, so that no answer depends on who else is asking."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from hf_storal.serving.limits import MAX_FINISHING_SECONDS, MAX_REQUESTS
from hf_storal.serving.refusals import BUSY, HUNG_UP, STOPPING, Refusal

T = TypeVar("T")

CLIENT_CHECK_SECONDS = 0.05

_is_connected: ContextVar[Callable[[], bool]] = ContextVar("is_connected", default=lambda: True)


@contextlib.contextmanager
def only_while(is_connected: Callable[[], bool]) -> Iterator[None]:
    """Within it, work that has not begun is dropped once its client has gone."""
    before = _is_connected.set(is_connected)
    try:
        yield
    finally:
        _is_connected.reset(before)


class Turns:
    def __init__(self) -> None:
        self.places = threading.Semaphore(MAX_REQUESTS)
        self.waiting: deque[object] = deque()  # the worker's own queue would hold dropped work until it got there
        self.is_busy = False
        self._worker = ThreadPoolExecutor(1, "model")
        self._changed = threading.Condition()
        self._is_closed = self._has_given_up = False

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
        with self._changed:
            self._wait_until_next()
            job = self._worker.submit(work, *args)
            self.is_busy = True
            job.add_done_callback(self._on_done)
            self._changed.wait_for(lambda: job.done() or self._has_given_up)
        if not job.done():
            raise Refusal(STOPPING)
        return job.result()

    def close(self) -> None:
        """Refuses all that waits, and what is at work too unless it finishes soon."""
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self.is_busy, MAX_FINISHING_SECONDS)
            self._has_given_up = True
            self._changed.notify_all()
        self._worker.shutdown(wait=False)

    def _wait_until_next(self) -> None:
        ticket, is_connected = object(), _is_connected.get()
        self.waiting.append(ticket)
        try:
            while True:
                if self._is_closed:
                    raise Refusal(STOPPING)
                if not is_connected():
                    raise Refusal(HUNG_UP)
                if self.waiting[0] is ticket and not self.is_busy:
                    return
                self._changed.wait(CLIENT_CHECK_SECONDS)
        finally:
            self.waiting.remove(ticket)

    def _on_done(self, _: Future[Any]) -> None:
        with self._changed:
            self.is_busy = False
            self._changed.notify_all()
