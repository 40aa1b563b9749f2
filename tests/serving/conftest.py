import contextlib
import threading

import pytest

from hf_storal import load_pipeline
from hf_storal.inference.blend import Blend, Member
from hf_storal.inference.writer import CannotWrite
from hf_storal.models.texts import is_chinese


def writer(story, seed, top_k):
    """A tiny model writes no sentence, so this stands in for one that writes English."""
    if is_chinese(story):
        raise CannotWrite("input, row 1: it does not write Chinese")
    if "retold" in story:
        return [{"moral": story, "score": 1.0, "warning": "it only retells the story"}]
    return [{"moral": f"<b>Moral</b> {seed + at}.", "score": 0.5**at} for at in (1, 2)][:top_k]


@pytest.fixture(scope="session")
def pipe(tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blend")
    Blend([Member(str(tiny_bert), "embedding", 1.0, True), Member("overlap")], 0.6).save(folder / "blend.json", folder)
    return load_pipeline(folder)


@pytest.fixture(scope="session")
def page(pipe):
    pytest.importorskip("gradio")
    from hf_storal.serving.page import build_page, launch

    page = build_page(pipe, "tiny <model>", open_writer=lambda: writer)
    launch(page, "127.0.0.1", None)
    yield page
    page.close(verbose=False)


@pytest.fixture
def model_held(page):
    """Within it, the model is at work on something else."""

    @contextlib.contextmanager
    def held():
        done = threading.Event()
        page.service.turns.worker.submit(done.wait)
        try:
            yield
        finally:
            done.set()

    return held
