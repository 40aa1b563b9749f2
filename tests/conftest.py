import gc
import json

import pytest
import torch

from hf_storal.cli import main
from hf_storal.inference.engine.engine import OPEN
from tests import tiny_models
from tests.chat_server import server  # noqa: F401 - a fixture
from tests.rows import choice_rows, write_jsonl

torch.set_num_threads(1)  # tiny models only lose time to more


def pytest_collection_finish():
    # Trainer collects garbage often, and each time would walk every imported library.
    gc.freeze()


@pytest.fixture(autouse=True)
def own_engines():
    """Or a test could get one that an earlier test had patched, or opened with another scoring."""
    OPEN.clear()


@pytest.fixture(scope="session", autouse=True)
def own_assets(tmp_path_factory):
    """What a probe measures on a tiny model stays out of the real cache, in a child process too."""
    with pytest.MonkeyPatch.context() as patch:
        folder = str(tmp_path_factory.mktemp("assets"))
        patch.setenv("HF_ASSETS_CACHE", folder)
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", folder)
        yield


def tiny(make):
    @pytest.fixture(scope="session")
    def checkpoint(tmp_path_factory):
        return make(tmp_path_factory.mktemp(make.__name__.replace("make", "tiny")))

    return checkpoint


tiny_t5 = tiny(tiny_models.make_t5)
tiny_longlm = tiny(tiny_models.make_longlm)
tiny_bert = tiny(tiny_models.make_bert)
tiny_roberta = tiny(tiny_models.make_roberta)
tiny_gpt2 = tiny(tiny_models.make_gpt2)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and returns its stdout."""

    def run(*argv):
        status = main([str(word) for word in argv])
        captured = capsys.readouterr()
        assert status == 0, captured.err
        run.stderr = captured.err
        return captured.out

    return run


@pytest.fixture
def cli_error(capsys):
    """Runs a command that must fail, and returns its one line of error."""

    def run(*argv):
        status = main([str(word) for word in argv])
        captured = capsys.readouterr()
        assert (status, captured.out) == (1, "")
        message = captured.err.splitlines()[-1]
        assert message.startswith("hf-storal: error: ")
        return message

    return run


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", choice_rows(12))


@pytest.fixture
def stage(cli, tmp_path):
    """Runs a short stage, and returns its folder."""

    def run(kind, model, name, *flags):
        defaults = ["--per_device_train_batch_size", 4, "--num_train_epochs", 1, "--learning_rate", 1e-3]
        run.results = json.loads(
            cli(kind, "--model_name_or_path", model, "--output_dir", tmp_path / name, *defaults, *flags)
        )
        return tmp_path / name

    return run
