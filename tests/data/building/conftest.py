import pytest
from huggingface_hub import constants

from hf_storal.data import downloading
from tests.data.building.upstream import Upstream
from tests.hub.client import use_loopback_hub


@pytest.fixture(autouse=True)
def hub(tmp_path_factory, tmp_path, monkeypatch):
    """Every test has an empty cache and working folder, and can reach only this empty Hub."""
    monkeypatch.chdir(tmp_path)
    with use_loopback_hub(tmp_path_factory.mktemp("hf_home")) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(downloading, "GITHUB_RAW", server.url)
        yield server


@pytest.fixture
def upstream(hub):
    with Upstream() as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(downloading, "GITHUB_RAW", server.url)
        patch.setattr(constants, "ENDPOINT", server.url)
        yield server
