"""Starts Gradio's server with our routes and guards, and stops it with no reply lost."""

import contextlib
from collections.abc import Iterator

import gradio as gr
from starlette.middleware import Middleware
from starlette.routing import Route

from hf_storal.serving import browser
from hf_storal.serving.access import RequireToken
from hf_storal.serving.limits import MAX_REQUESTS
from hf_storal.serving.page import Page
from hf_storal.serving.presses import Presses
from hf_storal.serving.receiving import limit_page_bodies, upload_routes
from hf_storal.serving.routes import build_routes
from hf_storal.serving.samples import SAMPLE_ROUTE
from hf_storal.serving.service import Service
from hf_storal.serving.visitor_files import VisitorFiles, environment


@contextlib.contextmanager
def running(
    service: Service, model_name: str, files: VisitorFiles, host: str, port: int | None, token: str | None
) -> Iterator[gr.Blocks]:
    """Within it, the page and the routes are served in the background."""
    presses = Presses()
    page = Page(service, model_name, files, presses).blocks
    try:
        with environment(GRADIO_DEBUG="0"):  # or `launch` would never return
            routes = [*build_routes(service), *upload_routes(files), presses.route(), SAMPLE_ROUTE]
            _launch(page, routes, host, port, token)
        yield page
    finally:
        service.turns.close()
        if page.is_running:
            # `page.close` stops the queue first, and so would lose the replies that are still to be sent.
            page.app.stop_event.set()
            page.server.close()


def _launch(page: gr.Blocks, routes: list[Route], host: str, port: int | None, token: str | None) -> None:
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
        head=browser.HEAD,
        quiet=True,
        prevent_thread_lock=True,
        app_kwargs={
            "routes": routes,
            "middleware": [*guards, Middleware(limit_page_bodies)],
            "openapi_url": None,
        },
    )
