"""Who may use a server that has a token: a program that sends it, and a browser that was once given it."""

import hmac
from http import HTTPStatus
from urllib.parse import urlencode

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from hf_storal.serving import browser
from hf_storal.serving.routes import problem

CHALLENGE = {"WWW-Authenticate": "Bearer"}


class RequireToken:
    """Middleware for every path. Gradio's own login leaves some of its endpoints open."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token
        # A host's other ports get its cookies too. So this one is not the token, and its name is its own.
        self.cookie = hmac.new(token.encode(), b"cookie", "sha256").hexdigest()
        self.cookie_name = f"hf-storal-{self.cookie[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app if scope["type"] == "lifespan" else self._answerer(HTTPConnection(scope))
        await answer(scope, receive, send)

    def _answerer(self, request: HTTPConnection) -> ASGIApp:
        is_page = request.scope["path"] == "/"
        if is_page and _matches(request.query_params.get("token", "").strip(), self.token):
            return self._let_in(request)
        if _is_open(request) or self._has_token(request):
            return self.app
        if is_page and "text/html" in request.headers.get("Accept", ""):
            language = request.query_params.get("lang") or request.headers.get("Accept-Language", "")[:2]
            form = browser.token_form("token" in request.query_params, language)
            return HTMLResponse(form, HTTPStatus.UNAUTHORIZED, CHALLENGE)
        cause = "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
        return problem(HTTPStatus.UNAUTHORIZED, cause, CHALLENGE)

    def _has_token(self, request: HTTPConnection) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return _matches(given.strip(), self.token)
        return _matches(request.cookies.get(self.cookie_name, ""), self.cookie)

    def _let_in(self, request: HTTPConnection) -> Response:
        """The redirect takes the token out of the address bar."""
        rest = urlencode([(name, value) for name, value in request.query_params.multi_items() if name != "token"])
        response = RedirectResponse(f"./?{rest}" if rest else "./", HTTPStatus.SEE_OTHER)
        is_secure = request.scope["scheme"] == "https"
        response.set_cookie(self.cookie_name, self.cookie, httponly=True, samesite="lax", secure=is_secure)
        return response


def _is_open(request: HTTPConnection) -> bool:
    if request.scope["path"] == "/gradio_api/startup-events":  # Gradio starts its queue by calling this, once
        return not request.app.startup_events_triggered
    return request.scope["path"] == "/healthz"


def _matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
