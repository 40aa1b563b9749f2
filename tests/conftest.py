import pytest

from tests import tiny_models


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
