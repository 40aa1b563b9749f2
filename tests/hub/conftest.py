import pytest

from tests.hub.client import use_loopback_hub


@pytest.fixture
def hub(tmp_path_factory):
    with use_loopback_hub(tmp_path_factory.mktemp("hf_home")) as server:
        yield server
