"""The token that data is fetched from the Hub with: the one given to the command, or else the saved one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from huggingface_hub.utils import get_token_to_send

from hf_storal.errors import UserError

_given: ContextVar[str | None] = ContextVar("hub_token", default=None)


@contextmanager
def using_hub_token(token: str | None) -> Iterator[None]:
    """The token stays out of the data arguments, which are printed, digested and stored."""
    earlier = _given.set(token)
    try:
        yield
    finally:
        _given.reset(earlier)


def hub_token() -> str | None:
    return checked_token(get_token_to_send(_given.get() or None))


def checked_token(token: str | None) -> str | None:
    """The token without the spaces around it, or None if it is empty."""
    token = (token or "").strip()
    # The HTTP client would quote a malformed header, token and all, in its errors and logs.
    if not all("!" <= character <= "~" for character in token):
        raise UserError("the Hub token holds a space or a character that no token has; copy it again")
    return token or None
