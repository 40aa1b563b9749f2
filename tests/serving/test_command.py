import contextlib
import re
import signal
import socket
import sys

import pytest

from hf_storal.cli import main
from hf_storal.inference.pickers.shared_words import SharedWords
from hf_storal.inference.writer import load_writer

pytest.importorskip("gradio")


def test_missing_gradio_is_one_line(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert main(["app", "any-model"]) == 1
    assert capsys.readouterr().err == "hf-storal: error: the app needs Gradio: pip install 'hf-storal[app]'\n"


def test_an_unusable_port_is_refused_before_the_model_loads(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["app", "any-model", "--port", str(taken.getsockname()[1])]) == 1
    assert "change --host or --port" in capsys.readouterr().err
    assert main(["app", "any-model", "--port", "70000"]) == 1
    assert "from 1 to 65535" in capsys.readouterr().err


def test_a_token_that_no_header_could_carry_is_refused_before_the_model_loads(monkeypatch, cli_error):
    monkeypatch.setenv("HF_STORAL_TOKEN", "芝麻 开门")
    assert "HF_STORAL_TOKEN" in cli_error("app", "any-model")


@pytest.fixture
def while_serving(monkeypatch):
    """Gives the service to a function, in place of waiting for a signal."""
    from hf_storal.serving import launching

    running = launching.running

    def set_to(use):
        @contextlib.contextmanager
        def briefly(service, *args):
            with running(service, *args) as page:
                use(service)
                signal.raise_signal(signal.SIGTERM)
                yield page

        monkeypatch.setattr(launching, "running", briefly)

    monkeypatch.setenv("HF_STORAL_TOKEN", "")
    return set_to


@pytest.mark.parametrize(("flags", "host"), [([], "127.0.0.1"), (["--host", "localhost"], "localhost")])
def test_command_serves_on_loopback_with_no_token(tiny_t5, while_serving, cli, flags, host):
    while_serving(lambda service: None)
    assert re.fullmatch(rf"http://{host}:\d+/\n", cli("app", tiny_t5, "--scoring", "likelihood", *flags))


def test_a_failure_leaves_no_folder(tiny_t5, while_serving, monkeypatch, tmp_path, cli_error):
    def fail(service):
        assert list(tmp_path.iterdir())
        raise OSError("broken")

    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    while_serving(fail)
    assert "broken" in cli_error("app", tiny_t5)
    assert not list(tmp_path.iterdir())


def test_a_named_writer_is_the_one_that_writes(tiny_t5, tiny_gpt2, while_serving, monkeypatch, cli):
    story, written = "A hare slept, and lost the race.", []
    monkeypatch.setattr("hf_storal.inference.writer.pipeline.open_picker", lambda name, options: SharedWords())
    while_serving(lambda service: written.append(service.write(story, seed=3)))
    cli("app", tiny_t5, "--writer", tiny_gpt2)
    assert written[0] and written == [load_writer(tiny_gpt2)(story, seed=3, top_k=3)]


def test_a_writer_that_cannot_write_is_refused_at_the_start(tiny_t5, tiny_bert, cli_error):
    assert "can't write" in cli_error("app", tiny_t5, "--writer", tiny_bert)
