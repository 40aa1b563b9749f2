"""The JSON routes, and their OpenAPI description."""

import asyncio
import json
from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hf_storal.data.files.row_record import shorten
from hf_storal.inference.teaching.tagger import THRESHOLD
from hf_storal.models.layouts import MAX_CANDIDATES
from hf_storal.models.ranking import Ranking
from hf_storal.models.texts import ENDING
from hf_storal.serving.limits import MAX_BANK, MAX_BODY_BYTES, MAX_CHARACTERS, MAX_REQUESTS, MAX_TAGS
from hf_storal.serving.refusals import BUSY, TOO_LARGE, Refusal
from hf_storal.serving.service import SUGGESTIONS, WRITTEN, Service
from hf_storal.serving.turns import only_while

CUT_HEADER = "X-Story-Cut"
DESCRIPTION = (
    f"Picks, suggests or writes a story's moral, tags the story, or makes a quiz item of it. "
    f"A request may hold {MAX_BODY_BYTES:,} bytes, and {MAX_CHARACTERS:,} "
    f"characters of text in all. They are answered one at a time, and {MAX_REQUESTS} may be under way."
)

Text = Annotated[str, StringConstraints(pattern=r"\S")]
Cut = Annotated[bool | None, Field(description="On the first: whether the model read only part of the story.")]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="The same seed gives the same text.")]
TopK = Annotated[int, Field(ge=1, le=MAX_BANK, description="How many to give, at most.")]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    story: str = Field(examples=["A hare slept, and lost the race to a tortoise."])


class Pick(Question):
    candidates: list[Text] = Field(
        description=f"From 2 to {MAX_CANDIDATES}. List markers are not scored; repeats and ruled lines are left out.",
        examples=[["Keep going.", "Share what you have."]],
    )
    question: str = Field("", description=f'What they answer, if they are not morals. For endings, "{ENDING}"')
    top_k: TopK | None = None


class Suggest(Question):
    morals: list[Text] | None = Field(None, min_length=1, description=f"Up to {MAX_BANK:,}, for the server's own bank.")
    top_k: TopK = SUGGESTIONS


class Write(Question):
    seed: Seed = 0
    top_k: TopK = WRITTEN


class Tag(Question):
    tags: list[Text] = Field(
        min_length=1, description=f"Up to {MAX_TAGS} themes or sentences.", examples=[["perseverance", "honesty"]]
    )
    threshold: float = Field(THRESHOLD, ge=0, le=1, description="The score from which a tag applies.")


class Quiz(Question):
    moral: Text | None = Field(None, description="The right answer. By default the model writes one.")
    seed: Seed = 0


class Choice(BaseModel):
    candidate: str
    index: int = Field(description="Its place in the candidates or the bank, from 0.")
    score: float | None = Field(description="Null from a server that gives no confidence.")
    unsure: bool | None = Field(None, description="On a calibrated model's best.")
    cut: Cut = None


class Written(BaseModel):
    moral: str
    score: float | None = Field(description="Its share among the drafts that were kept, which is no confidence.")
    warning: str | None = Field(None, description="Why the drafts could not be ordered.")
    cut: Cut = None


class Tagged(BaseModel):
    tag: str
    score: float = Field(description="The probability that the story teaches it, whatever the other tags.")
    applies: bool
    cut: Cut = None


class Item(BaseModel):
    story: str = Field(description="Without any moral that it ended with.")
    candidates: list[str]
    label: int = Field(description="The right one's place, from 0.")
    moral_source: Literal["given", "written"]
    kinds: list[str] = Field(description="Of each candidate: moral, plot, opposite or other.")
    warning: str = Field(description="What to look at before using it, if anything.")
    cut: bool


class Problem(BaseModel):
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body is not JSON.",
        401: "The server has a token, and it was missing or wrong.",
        413: "The request is past a limit.",
        415: "The body was not sent as application/json.",
        422: "A field is wrong, or the model can't use the text.",
        429: "The queue is full.",
        503: "The model could not be loaded, or the server is stopping.",
    }.items()
}
# This only describes the token. `access` checks it, for Gradio's endpoints too.
BEARER = HTTPBearer(description="Needed where the server has a token.", auto_error=False)
CUT = {CUT_HEADER: {"description": "Whether the model read only part of the story.", "schema": {"type": "boolean"}}}


def build_routes(service: Service) -> list[Route]:
    """They lead to an app of their own, so that its errors and description are not mixed with Gradio's."""
    # No /docs: that page loads its scripts from elsewhere.
    api = FastAPI(
        title="hf-storal", version=version("hf-storal"), description=DESCRIPTION, docs_url=None, redoc_url=None
    )
    api.add_middleware(limit_body, MAX_BODY_BYTES)
    api.exception_handler(Refusal)(refused)
    api.exception_handler(RequestValidationError)(malformed)
    needs = [Depends(BEARER), Depends(watch_client)]
    responses = {200: {"headers": CUT}} | PROBLEMS
    common: dict[str, Any] = {"response_model_exclude_unset": True, "dependencies": needs, "responses": responses}
    ranks: dict[str, Any] = common | {"response_model": list[Choice]}

    @api.post("/v1/pick", operation_id="pick", **ranks)
    def pick(asked: Pick, response: Response) -> Any:
        """Rank a story's candidates, best first."""
        return sent(service.pick(asked.story, asked.candidates, asked.top_k, asked.question), response)

    @api.post("/v1/suggest", operation_id="suggest", **ranks)
    def suggest(asked: Suggest, response: Response) -> Any:
        """The best morals of a bank, each with the chance that it is the one."""
        return sent(service.suggest(asked.story, asked.morals, asked.top_k), response)

    @api.post("/v1/write", operation_id="write", response_model=list[Written], **common)
    def write(asked: Write, response: Response) -> Any:
        """Write morals, best first, and perhaps none. For a language that the writer lacks, use /v1/suggest."""
        return sent(service.write(asked.story, asked.seed, asked.top_k), response)

    @api.post("/v1/tag", operation_id="tag", response_model=list[Tagged], **common)
    def tag(asked: Tag, response: Response) -> Any:
        """Say which themes or lessons a story teaches, in the order given. Several may apply, or none."""
        return sent(service.tag(asked.story, asked.tags, asked.threshold), response)

    @api.post("/v1/quiz", operation_id="quiz", response_model=Item, **common)
    def quiz(asked: Quiz, response: Response) -> Any:
        """Make a multiple-choice item: the story's moral, among wrong answers that tempt."""
        return sent([service.quiz(asked.story, asked.moral, asked.seed)], response)[0]

    @api.get("/healthz", operation_id="health")
    async def health() -> dict[str, str]:
        """The server is up. This never waits for the model."""
        return {"status": "ok"}

    return [Route(path, api) for path in ("/v1/{name:path}", "/healthz", "/openapi.json")]


async def watch_client(request: Request) -> AsyncIterator[None]:
    """The body has been read by now, so the next message can only say that the client has gone."""
    hung_up = asyncio.ensure_future(request.receive())
    try:
        with only_while(lambda: not hung_up.done()):
            yield
    finally:
        hung_up.cancel()


def sent(ranking: Ranking, response: Response) -> Any:
    if ranking:
        response.headers[CUT_HEADER] = json.dumps(ranking[0]["cut"])
    return ranking


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


async def refused(_: Request, refusal: Refusal) -> Response:
    return problem(refusal.reason.status, str(refusal), {"Retry-After": "1"} if refusal.reason is BUSY else None)


async def malformed(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer is a list that repeats the whole input."""
    first = error.errors()[0]
    if isinstance(error.body, bytes):
        return problem(415, "send the body as JSON, with the header Content-Type: application/json")
    if first["type"] == "json_invalid":
        return problem(400, f"the body is not JSON: {first['ctx']['error']}, at character {first['loc'][-1]}")
    return problem(422, "; ".join(map(describe, error.errors()[:3])))


def describe(fault: dict[str, Any]) -> str:
    if len(fault["loc"]) < 2:
        return 'the body must be a JSON object, such as {"story": "..."}'
    name, *places = fault["loc"][1:]
    cause = "is empty" if fault["type"] == "string_pattern_mismatch" else fault["msg"]
    return f"{shorten(str(name))}{''.join(f'[{place}]' for place in places)}: {cause}"


def limit_body(app: ASGIApp, limit: int, cause: str = "") -> ASGIApp:
    """Starlette's own limit answers in plain text, and does not say what the limit is."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > limit:
                raise HTTPException(TOO_LARGE, cause or f"the body is over the limit of {limit:,} bytes")
            return message

        await app(scope, counting, send)

    return limited
