"""The presses of the page's button that are under way. The browser names each, follows it, and may give it up.

Gradio's own `cancels` is lost while an earlier event is under way.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from hf_storal.serving.turns import only_while

GIVEN_UP_KEPT = 1_000
LONGEST_NAME = 64


class Presses:
    def __init__(self) -> None:
        self.progress: dict[str, str] = {}  # in words
        self.given_up: deque[str] = deque(maxlen=GIVEN_UP_KEPT)  # since that news may come before the press does

    @contextlib.contextmanager
    def following(self, name: str, is_awaited: Callable[[], bool]) -> Iterator[Callable[[str], None]]:
        """Gives the function to report progress to."""
        self.progress[name] = ""
        try:
            with only_while(lambda: name not in self.given_up and is_awaited()):
                yield partial(self.progress.__setitem__, name)
        finally:
            self.progress.pop(name, None)

    def route(self) -> Route:
        async def respond(request: Request) -> Response:
            name = request.path_params["name"][:LONGEST_NAME]
            if request.method != "DELETE":
                return PlainTextResponse(self.progress.get(name, ""), headers={"Cache-Control": "no-store"})
            self.given_up.append(name)
            return Response(status_code=HTTPStatus.NO_CONTENT)

        return Route("/presses/{name}", respond, methods=["GET", "DELETE"])
