import re
import socket
import sys

import pytest

from hf_storal.cli import main
from hf_storal.inference.overlap import Overlap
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


def test_command_serves_on_loopback(tiny_t5, monkeypatch, capsys):
    monkeypatch.setattr("gradio.Blocks.block_thread", lambda page: page.close(verbose=False))
    assert main(["app", str(tiny_t5), "--scoring", "likelihood"]) == 0
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\n", capsys.readouterr().out)


def test_a_named_writer_is_the_one_that_writes(tiny_t5, tiny_gpt2, monkeypatch, cli):
    story, written = "A hare slept, and lost the race.", []

    def serve(page):
        written.append(page.service.write(story, seed=3))
        page.close(verbose=False)

    monkeypatch.setattr("hf_storal.inference.writer.pipeline.open_chooser", lambda name: Overlap())
    monkeypatch.setattr("gradio.Blocks.block_thread", serve)
    cli("app", tiny_t5, "--writer", tiny_gpt2)
    assert written[0] and written == [load_writer(tiny_gpt2)(story, seed=3, top_k=3)]


def test_a_writer_that_cannot_write_is_refused_at_the_start(tiny_t5, tiny_bert, cli_error):
    assert "can't write" in cli_error("app", tiny_t5, "--writer", tiny_bert)
