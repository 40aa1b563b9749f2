"""The server leaks no file, lets in no stranger, and neither works for nobody nor leaves anybody unanswered."""

import contextlib
import io
import itertools
import json
import os
import re
import select
import shutil
import signal
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import torch

from hf_storal.cli import main

pytest.importorskip("gradio")
httpx = pytest.importorskip("httpx")

PATIENCE = 30
PLACES = 32
SECRET = "Mei could not reach the grapes"
TALES = f"story,moral1,moral2\n{SECRET},Keep going.,Share.\n"
PICK = {"story": "A hare slept.", "candidates": ["Keep going.", "Share."]}
LONG = 100  # tokens
_numbers = itertools.count()


def long_story():
    """A new one each time, so that no cache has it."""
    return f"{next(_numbers):04} " + "The fox ran. " * LONG


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, what
        time.sleep(0.02)
    return found


class Visitor(httpx.Client):
    def __init__(self, printed, **options):
        self.printed, self.port = printed, urlsplit(printed).port
        super().__init__(base_url=f"http://127.0.0.1:{self.port}", trust_env=False, timeout=PATIENCE, **options)

    def upload(self, name, text):
        return self.post("/gradio_api/upload", files={"files": (name, text)}).raise_for_status().json()[0]

    def press(self, session, story="", file=None):
        """As the page's script does."""
        events = self.get("/config").json()["dependencies"]
        index = next(event["id"] for event in events if event["api_name"] == "answer")
        data = [str(next(_numbers)), file, "en", "choose", story, "Keep going.\nShare.", "", ""]
        body = {"data": data, "fn_index": index, "session_hash": session}
        self.post("/gradio_api/queue/join", json=body).raise_for_status()

    def send_file(self, name, text, session):
        self.press(session, file={"path": self.upload(name, text), "meta": {"_type": "gradio.FileData"}})

    @contextlib.contextmanager
    def replies(self, session):
        with self.stream("GET", "/gradio_api/queue/data", params={"session_hash": session}) as stream:
            messages = (json.loads(line.removeprefix("data: ")) for line in stream.iter_lines() if line)
            yield (message["output"]["data"] for message in messages if message["msg"] == "process_completed")

    def answer_file(self, name, text):
        session = f"file{next(_numbers)}"
        self.send_file(name, text, session)
        with self.replies(session) as replies:
            return next(replies)

    def result_address(self, name, text):
        return "/" + re.search(r'href="([^"]*\.csv)"', self.answer_file(name, text)[0])[1]

    def has_room(self):
        """A file with no stories needs a place, but not the model."""
        return "already waiting" not in self.answer_file("none.csv", "a,b\n1,2")[0]

    def fill_queue(self, count=PLACES):
        """Open connections whose requests were all accepted, since one more was refused."""
        connections = [HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE) for _ in range(count + 1)]
        for connection in connections:
            body = json.dumps(PICK | {"story": long_story()})
            connection.request("POST", "/v1/pick", body, {"Content-Type": "application/json"})
        (answered,), _, _ = select.select([connection.sock for connection in connections], [], [], PATIENCE)
        refused = next(connection for connection in connections if connection.sock is answered)
        assert refused.getresponse().status == 429
        return [connection for connection in connections if connection is not refused]


@pytest.fixture
def temp(tmp_path, monkeypatch):
    """The machine's temporary folder, which anyone can enter."""
    folder = tmp_path / "temp"
    folder.mkdir()
    folder.chmod(0o755)
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    for name in ("GRADIO_TEMP_DIR", "HF_STORAL_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def serve(tiny_bert, temp, monkeypatch):
    """Runs the command here, while another thread visits it and then sends the signal. Gives what the visit did."""
    monkeypatch.setattr("os._exit", lambda status: pytest.fail("the model was still at work"))

    def run(visit, *flags, stop=signal.SIGINT):
        out, ended, uncaught = io.StringIO(), threading.Event(), []

        def visit_and_stop():
            try:
                eventually(lambda: "\n" in out.getvalue() or ended.is_set(), "the server did not start")
                with Visitor(out.getvalue().strip()) as visitor:
                    return visit(visitor)
            finally:
                if not ended.is_set():
                    os.kill(os.getpid(), stop)

        def spare_the_tests(number, _):
            uncaught.append(number)
            raise KeyboardInterrupt

        before = signal.signal(stop, spare_the_tests)
        with ThreadPoolExecutor(1) as thread, contextlib.redirect_stdout(out):
            visited = thread.submit(visit_and_stop)
            try:
                status = main(["app", str(tiny_bert), "--scoring", "embedding", *flags])
            finally:
                ended.set()
        signal.signal(stop, before)
        assert stop is signal.SIGINT or not uncaught, "the signal would have killed it, with no clean-up"
        assert status == 0
        return visited.result()

    return run


class Model:
    """Holds any model that is given a long story, until it is freed."""

    def __init__(self):
        self.at_work, self.freed, self.stories = threading.Event(), threading.Event(), set()

    def __call__(self, module, inputs):
        is_words = isinstance(module, torch.nn.Embedding) and module.padding_idx is not None
        if is_words and inputs[0].shape[-1] > LONG:
            self.stories.add(str(inputs[0].tolist()))
            self.at_work.set()
            self.freed.wait(2 * PATIENCE)

    @contextlib.contextmanager
    def held(self):
        try:
            yield
        finally:
            self.freed.set()


@pytest.fixture
def model():
    model = Model()
    with torch.nn.modules.module.register_module_forward_pre_hook(model):
        yield model


def holding_the_secret(folder):
    return [file for file in folder.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]


def others_can_read(file, top):
    folders = [folder for folder in file.parents if folder.is_relative_to(top)]
    return file.stat().st_mode & stat.S_IROTH and all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)


def test_no_other_user_can_read_an_upload_or_its_result(serve, temp):
    def visit(visitor):
        visitor.answer_file("tales.csv", TALES)
        files = holding_the_secret(temp)
        assert {"tales.csv", "tales-results.csv"} == {file.name for file in files}
        assert [file.name for file in files if others_can_read(file, temp)] == []

    serve(visit)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP], ids=lambda number: number.name)
def test_stopping_removes_its_files_and_no_others(serve, temp, monkeypatch, stop):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(temp / "shared"))
    for name in ("notes.txt", "shared/notes.txt", "shared/hf-storal-app-notes/notes.txt"):
        (temp / name).parent.mkdir(exist_ok=True)
        (temp / name).write_text("mine")
    before = set(temp.rglob("*"))

    def visit(visitor):
        visitor.answer_file("tales.csv", TALES)
        assert len(holding_the_secret(temp / "shared")) == 2

    serve(visit, stop=stop)
    assert set(temp.rglob("*")) == before


def test_what_a_killed_server_left_goes_at_the_next_start(serve, temp, tmp_path):
    def visit(visitor):
        visitor.answer_file("tales.csv", TALES)
        shutil.copytree(temp, tmp_path / "as a kill leaves it")

    serve(visit)
    shutil.copytree(tmp_path / "as a kill leaves it", temp, dirs_exist_ok=True)
    assert holding_the_secret(temp)
    assert serve(lambda visitor: holding_the_secret(temp)) == []


def test_guessing_a_files_content_does_not_find_it(serve):
    def visit(visitor):
        uploads = [visitor.upload(name, TALES) for name in ("tales.csv", "guess.csv")]
        guessed = Path(uploads[1]).with_name("tales.csv")
        assert visitor.get(f"/gradio_api/file={guessed}").status_code == 403
        first, second = (visitor.result_address("tales.csv", TALES) for _ in range(2))
        assert first != second
        assert SECRET in visitor.get(first).text

    serve(visit)


def test_beyond_loopback_everything_but_health_needs_the_printed_token(serve, capsys):
    def visit(stranger):
        assert stranger.post("/v1/pick", json=PICK).status_code == 401
        token = re.fullmatch(r"http://localhost:\d+/\?token=([\w-]{32})", stranger.printed)[1]
        with Visitor(stranger.printed, headers={"Authorization": f"Bearer {token}"}) as program:
            assert program.post("/v1/pick", json=PICK).status_code == 200
            result = program.result_address("tales.csv", TALES)
            assert SECRET in program.get(result).text
            described = program.get("/openapi.json").json()
        gradio = ["upload", "queue/join", "queue/data", "call/answer", "cancel", "heartbeat/a", "startup-events"]
        paths = [
            "/",
            "/?token=x",
            "/config",
            "/v1/write",
            "/presses/1",
            result,
            *(f"/gradio_api/{name}" for name in gradio),
        ]
        for path, method in itertools.product(paths, ("GET", "POST")):
            refusal = stranger.request(method, path)
            assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer"), path
            assert "Authorization: Bearer" in refusal.json()["detail"]
        for wrong in (b"Bearer", f"Bearer {token[:-1]}".encode(), f"Basic {token}".encode(), "Bearer 口令".encode()):
            assert stranger.post("/v1/pick", json=PICK, headers={"Authorization": wrong}).status_code == 401
        assert stranger.get("/healthz").json() == {"status": "ok"}
        pick, health = described["paths"]["/v1/pick"]["post"], described["paths"]["/healthz"]["get"]
        assert "401" in pick["responses"] and "security" in pick and "security" not in health
        opened = stranger.get(f"/?token={token}", follow_redirects=True)
        assert opened.status_code == 200 and token not in f"{opened.url} {stranger.cookies}"
        return token

    assert f"Authorization: Bearer {serve(visit, '--host', '0.0.0.0')}" in capsys.readouterr().err


def test_a_token_that_is_set_applies_on_loopback_and_is_not_printed(serve, monkeypatch, capsys):
    def visit(visitor):
        assert visitor.post("/v1/pick", json=PICK).status_code == 401
        assert visitor.post("/v1/pick", json=PICK, headers={"Authorization": "bearer sesame"}).status_code == 200
        return visitor.printed

    monkeypatch.setenv("HF_STORAL_TOKEN", "sesame\n")
    assert "sesame" not in serve(visit) + capsys.readouterr().err


def test_requests_whose_clients_hung_up_are_dropped(serve, model):
    def visit(visitor):
        with model.held():
            connections = visitor.fill_queue()
            assert model.at_work.wait(PATIENCE)
            for connection in connections:
                connection.close()
            eventually(visitor.has_room, "their places were not freed")
        assert visitor.post("/v1/pick", json=PICK).status_code == 200

    serve(visit)
    assert len(model.stories) == 1


def test_a_closed_pages_presses_are_dropped(serve, model):
    def visit(visitor):
        with model.held():
            for _ in range(PLACES + 1):
                visitor.press("tab", long_story())
            with visitor.replies("tab") as replies:
                assert "already waiting" in next(replies)[0]
                assert model.at_work.wait(PATIENCE)
            eventually(visitor.has_room, "their places were not freed")
        assert visitor.post("/v1/pick", json=PICK).status_code == 200

    serve(visit)
    assert len(model.stories) == 1


def test_the_rest_of_a_closed_pages_file_is_dropped(serve, model):
    def visit(visitor):
        with model.held():
            rows = "".join(f"{long_story()},Keep going.,Share.\n" for _ in range(20))
            visitor.send_file("tales.csv", f"story,moral1,moral2\n{rows}", "tab")
            with visitor.replies("tab"):
                assert model.at_work.wait(PATIENCE)
            assert visitor.has_room()
        for _ in range(5):  # each would take its turn between two rows
            assert visitor.post("/v1/pick", json=PICK).status_code == 200

    serve(visit)
    assert len(model.stories) == 1


def test_on_stopping_the_request_at_work_gets_its_answer_and_the_rest_a_503(serve, model):
    def finish_once_the_rest_are_refused(connections):
        with model.held():
            sockets = [connection.sock for connection in connections]
            eventually(lambda: len(select.select(sockets, [], [], 0)[0]) == PLACES - 1, "they still wait")
        return sorted(connection.getresponse().status for connection in connections)

    with ThreadPoolExecutor(1) as thread:
        statuses = serve(lambda visitor: thread.submit(finish_once_the_rest_are_refused, visitor.fill_queue()))
    assert statuses.result() == [200] + [503] * (PLACES - 1)


NEVER_FINISHING = f"""
import sys, torch
from hf_storal.cli import main

def work_for_ever(module, inputs):
    if isinstance(module, torch.nn.Embedding) and inputs[0].shape[-1] > {LONG}:
        print("at work", flush=True)
        while True:
            torch.ones(64, 64).sum()

torch.nn.modules.module.register_module_forward_pre_hook(work_for_ever)
sys.exit(main(sys.argv[1:]))
"""


def test_sigterm_answers_everyone_and_exits_though_the_model_never_finishes(tiny_bert, temp):
    command = [sys.executable, "-c", NEVER_FINISHING, "app", str(tiny_bert), "--scoring", "embedding"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            visitor = Visitor(server.stdout.readline().strip())
            visitor.answer_file("tales.csv", TALES)
            visitor.press("tab", long_story())
            with visitor.replies("tab") as replies:
                assert server.stdout.readline() == "at work\n"
                connections = visitor.fill_queue(PLACES - 1)
                server.terminate()
                for response in [connection.getresponse() for connection in connections]:
                    assert response.status == 503 and "stopping" in json.load(response)["detail"]
                server.terminate()  # as an impatient user would
                assert "is stopping" in next(replies)[0]
            assert server.wait(PATIENCE) == 0
        finally:
            server.kill()
        assert "Traceback" not in server.stderr.read()
    assert holding_the_secret(temp) == [] and not list(temp.glob("gradio"))
