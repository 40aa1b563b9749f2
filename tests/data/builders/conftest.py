import functools
import time
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http, httpx

from hf_storal.data.builders import downloading
from tests.data.builders.upstream import Upstream
from tests.hub.client import use_loopback_hub

ssl_context = functools.cache(httpx.create_ssl_context)


@pytest.fixture(autouse=True, scope="module")
def certificates_loaded_once():
    """Each test makes a new HTTP client, which would load them again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"{httpx.__name__}._transports.default.create_ssl_context", ssl_context)
        yield


@pytest.fixture(autouse=True)
def hub(tmp_path_factory, tmp_path, monkeypatch):
    """Every test has an empty cache and working folder, and can reach only this empty Hub."""
    monkeypatch.chdir(tmp_path)
    with use_loopback_hub(tmp_path_factory.mktemp("hf_home")) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(downloading, "GITHUB_RAW", server.url)
        yield server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses between retries, which are noted and not slept."""
    seconds = []
    for module in (_http, file_download):
        monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | {"sleep": seconds.append}))
    return seconds


@pytest.fixture
def upstream(hub):
    with Upstream() as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(downloading, "GITHUB_RAW", server.url)
        patch.setattr(constants, "ENDPOINT", server.url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}")

        def refuse_other_hosts(request):
            if request.url.port not in (server.server_port, hub.server_port) or request.url.host != "127.0.0.1":
                pytest.fail(f"a request would have left the test's servers: {request.url}")

        def guarded_client():
            client = _http.default_client_factory()
            client.event_hooks["request"].insert(0, refuse_other_hosts)
            return client

        huggingface_hub.set_client_factory(guarded_client)
        yield server
