"""A sample sheet for each job, which shows what a file should look like."""

import io
from http import HTTPStatus
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hf_storal.data.files.writers import write_to
from hf_storal.serving.examples import examples_in
from hf_storal.serving.jobs import JOBS
from hf_storal.serving.routes import problem
from hf_storal.serving.words import LANGUAGES

EXCEL_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def sample_address(job: str, language: str) -> str:
    return f"samples/sample-{job}-{language}.xlsx"


def sample(request: Request) -> Response:
    job, language = request.path_params["job"], request.path_params["language"]
    if job not in JOBS or language not in LANGUAGES:
        return problem(HTTPStatus.NOT_FOUND, "no such sample")
    rows = [JOBS[job].sample_row(example, language) for example in examples_in(language)]
    write_to(content := io.BytesIO(), Path(request.url.path), rows, list(rows[0]))
    return Response(content.getvalue(), media_type=EXCEL_TYPE)


SAMPLE_ROUTE = Route("/" + sample_address("{job}", "{language}"), sample)
