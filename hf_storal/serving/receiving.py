"""What comes in from the page: an upload, and no more bytes than it could need."""

from http import HTTPStatus
from pathlib import Path

from gradio_client.utils import strip_invalid_filename_characters
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from hf_storal.serving.limits import MAX_PAGE_BODY_BYTES, MAX_UPLOAD_BYTES
from hf_storal.serving.refusals import FILE_TOO_LARGE, HUNG_UP
from hf_storal.serving.routes import limit_body, problem
from hf_storal.serving.visitor_files import VisitorFiles

UPLOAD_PATH = "/gradio_api/upload"


def upload_routes(files: VisitorFiles) -> list[Route]:
    """In place of Gradio's, which takes a thousand files at once and keeps them at paths that visitors share."""

    async def upload(request: Request) -> Response:
        try:
            async with request.form(max_files=1, max_fields=0) as form:
                if not isinstance(sent := form.get("files"), UploadFile):
                    return problem(HTTPStatus.BAD_REQUEST, "send one file, as the form field 'files'")
                name = strip_invalid_filename_characters(Path(sent.filename or "").name.lstrip(".")) or "file"
                return JSONResponse([str(await run_in_threadpool(files.keep, name, sent.file))])
        except ClientDisconnect:
            return problem(HUNG_UP.status, HUNG_UP.english)
        except OSError as error:
            return problem(HTTPStatus.INSUFFICIENT_STORAGE, f"the file could not be kept: {error.strerror}")

    async def no_progress(_: Request) -> Response:
        return Response(status_code=HTTPStatus.NO_CONTENT)  # which tells the browser not to wait for any

    def remove(request: Request) -> Response:
        files.remove(request.path_params["key"])
        return Response(status_code=HTTPStatus.NO_CONTENT)

    return [
        Route(UPLOAD_PATH, upload, methods=["POST"]),
        Route(UPLOAD_PATH + "/{key}", remove, methods=["DELETE"]),
        Route("/gradio_api/upload_progress", no_progress),
    ]


def limit_page_bodies(app: ASGIApp) -> ASGIApp:
    for_upload = limit_body(app, MAX_UPLOAD_BYTES, FILE_TOO_LARGE.english)
    for_others = limit_body(app, MAX_PAGE_BODY_BYTES)

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        await (for_upload if scope.get("path") == UPLOAD_PATH else for_others)(scope, receive, send)

    return limited
