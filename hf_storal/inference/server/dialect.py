"""Servers differ in the fields that they take. What one refuses is left out, or put another way, from then on."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Request = dict[str, Any]

NO_THINKING: Request = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}


class Concession(NamedTuple):
    field: str
    hints: tuple[str, ...]  # words by which a refusal names it
    make: Callable[[Request], Request]
    needs_hint: bool = False  # it changes the answers too much to be tried on a guess


def without(*fields: str) -> Callable[[Request], Request]:
    return lambda request: {key: value for key, value in request.items() if key not in fields}


def dropping(field: str, *hints: str, needs_hint: bool = False) -> Concession:
    return Concession(field, (field, *hints), without(field), needs_hint)


def renaming_limit(request: Request) -> Request:
    return without("max_tokens")(request) | {"max_completion_tokens": request["max_tokens"]}


# The cheapest loss comes first.
CONCESSIONS = (
    dropping("reasoning_effort", "reasoning", "think"),
    dropping("chat_template_kwargs", "enable_thinking"),
    dropping("top_k"),
    Concession("top_logprobs", ("logprobs", "top_n_tokens"), lambda request: request | {"top_logprobs": 5}),
    dropping("seed"),
    Concession("logprobs", ("logprobs",), without("logprobs", "top_logprobs")),
    Concession("max_tokens", ("max_completion_tokens",), renaming_limit, needs_hint=True),
    dropping("temperature", needs_hint=True),
    dropping("top_p", needs_hint=True),
)


def conceded(request: Request, concessions: Iterable[Concession]) -> Request:
    for concession in sorted(concessions, key=CONCESSIONS.index):
        request = concession.make(request) if concession.field in request else request
    return request


def next_concession(request: Request, closed: set[Concession], refusal: str) -> Concession | None:
    """The first that the server's refusal names, or else the first that is worth a guess."""
    left = [each for each in CONCESSIONS if each.field in request and each not in closed]
    named = [each for each in left if any(hint in refusal.lower() for hint in each.hints)]
    return next(iter(named or [each for each in left if not each.needs_hint]), None)
