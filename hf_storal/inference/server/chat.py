"""Messages to one model on a server, several in flight, and their answers in order."""

import contextlib
import json
import math
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

import openai

from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.server.connection import KEY_VARIABLE, TIMEOUT, TIMEOUT_VARIABLE, connect, number_in, own_key
from hf_storal.inference.server.dialect import (
    CONCESSIONS,
    NO_THINKING,
    Concession,
    Request,
    conceded,
    next_concession,
)
from hf_storal.inference.server.kept import KEPT, Unanswered
from hf_storal.inference.server.reply import Reply, quoted
from hf_storal.models import ModelError
from hf_storal.models.ranking import digest_texts
from hf_storal.text.words import HAN

REQUESTS_VARIABLE, REQUESTS = "HF_STORAL_REQUESTS", 8
THINKING_TOKENS = 4096
TRIAL_MESSAGE, TRIAL_TOKENS = "Reply with one word: OK", 1024
NAMES_SHOWN = 10
SHORTEST_CONTEXT = 1000  # in tokens. A server that reports fewer is not taken to have cut the message
BAD_REQUEST, TOO_LARGE, UNPROCESSABLE = 400, 413, 422
PAST_CONTEXT = re.compile(
    r"(?i)context[ _](?:length|size|window)|maximum (?:context|model length)|max_model_len|too long|too many tokens"
    r"|`inputs` (?:tokens|must have less)"
)
FILTERED = re.compile(r"(?i)content[ _](?:filter|policy|management)|moderation|data_inspection")
# A server reads these as its model's control tokens, even inside a message.
CONTROL = re.compile(
    r"<(?=[|｜]|/?(?:s|bos|eos|pad|unk|think|tool_\w+|\w+_of_\w+|extra_id_\d+)>|<?/?SYS>)|\[(?=/?[A-Z_]{4,}\])"
)
WORD = re.compile(rf"[{HAN}]{{1,3}}|[^\s{HAN}]+")  # each takes a token at least


class ServerError(ModelError):
    """The server's own failure, which stops the work, so that no row is skipped for it."""


class Ask(NamedTuple):
    message: str
    max_tokens: int  # of the answer. A model that thinks gets more
    fields: Request  # the request's others
    read: Callable[[Reply], Any]  # makes a JSON value of the reply, or raises `Unanswered`
    is_clear: Callable[[Reply], bool] = lambda reply: False  # whether a reply that was stopped short can be no thought


class Chat:
    """It sends nothing until it is asked to. Threads may share it."""

    def __init__(self, member: Member) -> None:
        self.address, self.given_name, self.key = member.address, member.served_name, own_key()
        self.in_flight = math.ceil(number_in(REQUESTS_VARIABLE, REQUESTS))
        self.client = connect(self.address, self.key, number_in(TIMEOUT_VARIABLE, TIMEOUT))
        self.concessions: set[Concession] = set()
        self.needless: set[Concession] = set()  # the server has taken their fields as they are
        self.thinks: bool | None = None  # None until a reply shows it
        self.trying = threading.Lock()

    @cached_property
    def served(self) -> dict[str, Any]:
        """The server's entry for the model. It is asked only if the user gave no name."""
        if self.given_name:
            return {"id": self.given_name}
        with self._naming_failures():
            try:
                listing = self.client.with_options(max_retries=1).get("/models", cast_to=object)  # so a typo shows soon
            except (openai.RateLimitError, openai.InternalServerError):
                listing = self.client.get("/models", cast_to=object)
            models = list(listing["data"])  # type: ignore[index]
            names = [quoted(model["id"]) for model in models]
        if len(models) != 1:
            listed = f" ({', '.join(names[:NAMES_SHOWN])})" if names else ""
            raise self._error(f"it lists {len(models)} models{listed}; name one, as in {self.address}#NAME")
        return dict(models[0])

    @property
    def name(self) -> str:
        return str(self.served["id"])

    @cached_property
    def identity(self) -> str:
        """llama.cpp and vLLM also say which weights are behind a name."""
        weights = json.dumps([self.served.get("meta"), self.served.get("root")], sort_keys=True)
        return digest_texts(self.address, self.name, weights)

    def answers(self, asks: Sequence[Ask], on_answer: Callable[[int], object] | None = None) -> list[Any]:
        """What each one's `read` gave, or `Unanswered`. `on_answer` gets each one's place, in order."""
        if not asks:
            return []
        kept, identity = KEPT.get(), self.identity
        failures: list[Exception] = []

        def answer(ask: Ask) -> Any:
            key = digest_texts(identity, ask.message, json.dumps([ask.max_tokens, ask.fields]))
            try:
                known = kept.get(key) if kept else None
                if failures or known is not None:
                    return known
                found = ask.read(self._reply(ask))
                if kept:
                    kept.put(key, found)
            except Unanswered as error:
                return Unanswered(self._without_key(error.cause), error.code)
            except Exception as error:  # raised once those in flight, which are paid for, have been kept
                failures.append(error)
                return None
            return found

        results = []
        with ThreadPool(min(self.in_flight, len(asks))) as pool:  # whose threads don't hold up an interrupted program
            for place, result in enumerate(pool.imap(answer, asks)):
                results.append(result)
                if on_answer and not failures:
                    on_answer(place)
        if failures:
            raise failures[0]
        return results

    def _reply(self, ask: Ask) -> Reply:
        has_room = bool(self.thinks)
        reply = self._complete(ask.message, ask.max_tokens + THINKING_TOKENS * has_room, ask.fields)
        if not (reply.is_whole or has_room) and self._may_be_thinking(ask, reply):
            self.thinks = has_room = True
            reply = self._complete(ask.message, ask.max_tokens + THINKING_TOKENS, ask.fields)
        if has_room and not (reply.is_whole or (reply.has_thoughts and reply.text)):
            raise Unanswered(f"the model was still thinking after {THINKING_TOKENS} tokens", "no_answer")
        # Ollama drops the beginning of a long message, and says nothing.
        if SHORTEST_CONTEXT <= reply.tokens_read < len(WORD.findall(ask.message)):
            raise past_context(f"it read only {reply.tokens_read} tokens")
        return reply

    def _may_be_thinking(self, ask: Ask, reply: Reply) -> bool:
        """Thoughts that the template opened look like an answer until they close, so one short trial is let run."""
        if reply.has_thoughts or ask.is_clear(reply):
            return reply.has_thoughts and not ask.is_clear(reply)
        with self.trying:
            if self.thinks is None:
                try:
                    self.thinks = self._complete(TRIAL_MESSAGE, TRIAL_TOKENS, {"temperature": 0}).has_thoughts
                except Unanswered:  # a context this small is no reasoning model's
                    self.thinks = False
            return self.thinks

    def _complete(self, message: str, max_tokens: int, fields: Request) -> Reply:
        messages = [{"role": "user", "content": CONTROL.sub("\\g<0>\u200b", message)}]
        request = {"model": self.name, "messages": messages, "max_tokens": max_tokens, **NO_THINKING, **fields}
        made, first_refusal = set(self.concessions), ""
        with self._naming_failures():
            while True:
                known = set(self.concessions)
                made |= known
                try:
                    completion = self.client.post("/chat/completions", body=conceded(request, made), cast_to=object)
                except openai.APIStatusError as error:
                    refusal = self._refusal_of_row(error)
                    first_refusal = first_refusal or refusal
                    if concession := next_concession(request, made | self.needless, refusal):
                        made.add(concession)
                    elif known == self.concessions:  # or another thread has just found what it takes
                        raise Unanswered(f"the server refused the request ({first_refusal})", "refused") from None
                else:
                    self.concessions = self.concessions | made
                    self.needless = self.needless | {each for each in CONCESSIONS if each.field in request} - made
                    return Reply.of(completion)

    def _refusal_of_row(self, error: openai.APIStatusError) -> str:
        """Its words, if another form of the request may pass. Servers have no codes in common, so words must tell."""
        said = self._said(error)
        if error.status_code == TOO_LARGE:
            raise past_context(said)
        if error.status_code in (BAD_REQUEST, UNPROCESSABLE, 500) and PAST_CONTEXT.search(str(error.body)):
            raise past_context(said)
        if error.status_code not in (BAD_REQUEST, UNPROCESSABLE):
            raise error
        if FILTERED.search(str(error.body)):
            raise Unanswered(f"the server refused the story ({said})", "refused")
        return said

    @contextlib.contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except (Unanswered, ServerError):
            raise
        except openai.APITimeoutError:
            raise self._error(f"it gave no reply in time; try again, or raise {TIMEOUT_VARIABLE}") from None
        except openai.APIConnectionError as error:
            raise self._error(f"no server answers there ({quoted(error.__cause__ or error)})") from None
        except openai.APIStatusError as error:
            raise self._error(f"it answered {error.status_code} ({self._said(error)}); {advice(error)}") from None
        except (openai.APIError, LookupError, TypeError, AttributeError, ValueError):
            raise self._error("its reply is not a chat server's; such an address usually ends in /v1") from None

    def _said(self, error: openai.APIStatusError) -> str:
        body = error.body
        said = body.get("message") or body.get("error") or body if isinstance(body, dict) else body
        return quoted(self._without_key(str(said or error.response.reason_phrase)))

    def _error(self, cause: str) -> ServerError:
        return ServerError(self._without_key(cause), file=self.address)

    def _without_key(self, text: str) -> str:
        """A server may repeat it."""
        return text.replace(self.key, "***") if self.key else text


def past_context(said: str) -> Unanswered:
    return Unanswered(f"the story is too long for the server's context ({said})", "story_too_long")


def advice(error: openai.APIStatusError) -> str:
    if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
        return f"set {KEY_VARIABLE} to its key"
    if isinstance(error, openai.RateLimitError):
        return f"try again later, or with a lower {REQUESTS_VARIABLE}"
    if error.response.is_redirect:
        return "redirects are not followed, so give the final address"
    if isinstance(error, openai.InternalServerError):
        return "try again when it is well"
    return "check the address, which usually ends in /v1, and the model's name after #"
