import pytest
import torch

from hf_storal.cli import main
from tests import tiny_models

torch.set_num_threads(1)  # tiny models only lose time to more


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
