"""A server's life: it starts, runs until it is told to stop, answers what it had accepted, and leaves no file."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

import gradio as gr
from starlette.middleware import Middleware

from hf_storal.errors import UserError
from hf_storal.serving import browser
from hf_storal.serving.access import RequireToken
from hf_storal.serving.limits import MAX_REQUESTS, MAX_UPLOAD_BYTES
from hf_storal.serving.page import build_page
from hf_storal.serving.receiving import limit_page_bodies, upload_route
from hf_storal.serving.routes import build_routes
from hf_storal.serving.service import Service
from hf_storal.serving.visitor_files import VisitorFiles, environment, visitor_files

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
    with (
        _caught_signals() as caught,
        visitor_files() as files,
        running(service, model_name, files, host, port, token) as page,
    ):
        on_start(page.local_url)
        cleaned = time.monotonic()
        while not caught:
            if not page.server.thread.is_alive():
                raise UserError("the web server stopped unexpectedly")
            if time.monotonic() - cleaned > CLEANING_SECONDS:
                files.remove_old()
                cleaned = time.monotonic()
            time.sleep(0.1)


@contextlib.contextmanager
def running(
    service: Service, model_name: str, files: VisitorFiles, host: str, port: int | None, token: str | None
) -> Iterator[gr.Blocks]:
    """Within it, the page and the routes are served in the background."""
    page = build_page(service, model_name, files)
    try:
        with environment(GRADIO_DEBUG="0"):  # or `launch` would never return
            _launch(page, service, files, host, port, token)
        yield page
    finally:
        service.turns.close()
        if page.is_running:
            # `page.close` stops the queue first, and so would lose the replies that are still to be sent.
            page.app.stop_event.set()
            page.server.close()


def _launch(
    page: gr.Blocks, service: Service, files: VisitorFiles, host: str, port: int | None, token: str | None
) -> None:
    theme = gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"])
    guards = [Middleware(RequireToken, token)] if token else []
    page.launch(
        server_name=host,
        server_port=port,
        share=False,  # even if GRADIO_SHARE is set
        num_workers=0,  # they would serve files on ports of their own, with no token
        mcp_server=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        state_session_capacity=MAX_REQUESTS,  # each holds a visitor's last story and answer, which nothing reads again
        footer_links=[],
        theme=theme.set(body_text_color_subdued="*neutral_500"),
        css=browser.CSS,
        quiet=True,
        prevent_thread_lock=True,
        max_file_size=MAX_UPLOAD_BYTES,
        app_kwargs={
            "routes": [*build_routes(service), upload_route(files)],
            "middleware": [*guards, Middleware(limit_page_bodies)],
            "openapi_url": None,
        },
    )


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
