"""A server's life: it starts, runs until it is told to stop, answers what it had accepted, and leaves no file."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

from hf_storal.errors import UserError
from hf_storal.serving.service import Service
from hf_storal.serving.visitor_files import VisitorFiles, visitor_files

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
CLEANING_SECONDS = 60


def serve(
    service: Service, model_name: str, host: str, port: int | None, token: str | None, on_start: Callable[[str], object]
) -> None:
    """Serve the page and the JSON routes until a signal says to stop. Only the main thread gets signals.

    Args:
        service: The models.
        model_name: What the page's heading calls the model.
        host: The address to listen on.
        port: With `None`, the first free one from 7860.
        token: What every client must give, if anything.
        on_start: Called with the page's address.

    Example:
        ```python
        serve(Service(load_pipeline("small")), "small", "127.0.0.1", None, None, print)
        ```
    """
    with _caught_signals() as caught, visitor_files() as files:
        from hf_storal.serving.launching import running  # Gradio settles on one of its folders when it is imported

        with running(service, model_name, files, host, port, token) as page:
            on_start(page.local_url)
            _wait_for_signal(caught, page.server.thread, files)


def _wait_for_signal(caught: list[int], web_server: threading.Thread, files: VisitorFiles) -> None:
    cleaned = time.monotonic()
    while not caught:
        if not web_server.is_alive():
            raise UserError("the web server stopped unexpectedly")
        if time.monotonic() - cleaned > CLEANING_SECONDS:
            files.remove_old()
            cleaned = time.monotonic()
        time.sleep(0.1)


@contextlib.contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """They are only noted, so that a second one can't cut the clean-up short."""
    caught: list[int] = []
    with contextlib.ExitStack() as stack:
        for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not signal.SIG_IGN:  # as SIGHUP is under nohup
                before = signal.signal(number, lambda number, _: caught.append(number))
                stack.callback(signal.signal, number, before)
        yield caught
