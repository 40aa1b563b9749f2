"""Whether a visitor still waits for what they asked of the page.

This reads Gradio's queue. Its public `unload` event holds a connection for each open tab, and a browser allows six.
"""

import time
from collections.abc import Callable

import gradio as gr
from gradio.context import LocalContext

# A page asks, and then connects for the reply. If it is closed in between, Gradio never learns of it.
CONNECTING_SECONDS = 20  # which a slow phone or a busy server may need


def is_awaited(page: gr.Blocks) -> Callable[[], bool]:
    """The test, for the event that this is called in."""
    queue, own_id = page._queue, LocalContext.event_id.get()
    unread = queue.pending_messages_per_session.get(LocalContext.request.get().session_hash)
    deadline, has_connected = time.monotonic() + CONNECTING_SECONDS, False

    def test() -> bool:
        nonlocal has_connected
        has_connected = has_connected or unread is None or unread.empty()
        is_alive = any(event._id == own_id and event.alive for job in queue.active_jobs for event in job or ())
        return is_alive and (has_connected or time.monotonic() < deadline)

    return test
