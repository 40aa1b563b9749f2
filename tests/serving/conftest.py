import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hf_storal import load_pipeline
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.serving.service import Service
from hf_storal.serving.visitor_files import visitor_files
from tests.scripted import scripted_writer


@pytest.fixture(scope="session")
def pipe(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blend")
    BlendRecord([Member(str(tiny_bert), "embedding", 1.0, True), Member("overlap")], 0.6).save(
        folder / "blend.json", folder
    )
    return load_pipeline(folder)


@pytest.fixture(scope="module")
def service(pipe):
    return Service(pipe, open_writer=scripted_writer)


@pytest.fixture(scope="module")
def files():
    with visitor_files() as files:
        yield files


@pytest.fixture(scope="module")
def page(service, files):
    pytest.importorskip("gradio")
    from hf_storal.serving.launching import running

    with running(service, "tiny <model>", files, "127.0.0.1", None, None) as page:
        yield page


@pytest.fixture
def model_held(service):
    """Within it, the model is at work on something else."""

    @contextlib.contextmanager
    def held():
        begun, done = threading.Event(), threading.Event()
        with ThreadPoolExecutor(1) as thread:
            thread.submit(service.turns.take, lambda: (begun.set(), done.wait()))
            try:
                assert begun.wait(120)
                yield
            finally:
                done.set()

    return held
