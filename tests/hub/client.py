"""Points the Hub's clients at the loopback server."""

import ssl
from contextlib import contextmanager
from functools import cache

import datasets
import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http
from transformers.utils import hub as transformers_hub

from hf_storal.hub.remote import client_for
from tests.hub.server import LoopbackHub

# Each new client would read the certificates again, which takes longer than most tests' requests.
shared_ssl_context = cache(ssl.create_default_context)


@contextmanager
def use_loopback_hub(home):
    """An empty Hub, which this process and its children use with a made-up token and an empty cache."""
    with LoopbackHub() as server, pytest.MonkeyPatch.context() as monkeypatch:
        for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_CACHE"):
            monkeypatch.delenv(name, raising=False)
        for name, value in server.environment(home).items():
            monkeypatch.setenv(name, value)
        # The libraries read those variables once, on import.
        for owner, name, value in [
            (constants, "ENDPOINT", server.url),
            (constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"),
            (constants, "HF_HUB_CACHE", str(home / "hub")),
            (constants, "HF_TOKEN_PATH", str(home / "token")),
            (constants, "HF_HUB_OFFLINE", False),
            (constants, "HF_HUB_DISABLE_XET", True),
            (huggingface_hub.hf_api.api, "endpoint", server.url),
            (transformers_hub, "_hf_api", None),  # it keeps the endpoint of its first use
            (datasets.config, "HF_ENDPOINT", server.url),
            (datasets.config, "HF_DATASETS_CACHE", home / "datasets"),
            (datasets.config, "HF_HUB_OFFLINE", False),
            (datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
            (datasets.config, "USE_PARQUET_EXPORT", False),
        ]:
            monkeypatch.setattr(owner, name, value)

        def refuse_other_hosts(request):
            if not str(request.url).startswith(f"{server.url}/"):
                pytest.fail(f"a request would have left the loopback Hub: {request.url}")

        def guarded_client():
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(ssl, "create_default_context", shared_ssl_context)
                client = _http.default_client_factory()
            client.event_hooks["request"].insert(0, refuse_other_hosts)
            return client

        huggingface_hub.set_client_factory(guarded_client)
        client_for.cache_clear()
        yield server
        client_for.cache_clear()
        huggingface_hub.set_client_factory(_http.default_client_factory)
