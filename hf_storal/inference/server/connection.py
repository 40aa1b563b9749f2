"""The `openai` client, set to reach one address and to send no key but ours."""

import ipaddress
import math
import os
import re
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import openai

from hf_storal.errors import UserError

KEY_VARIABLE, TIMEOUT_VARIABLE = "HF_STORAL_API_KEY", "HF_STORAL_TIMEOUT"
TIMEOUT, CONNECT_TIMEOUT = 600, 10  # in seconds
RETRIES = 6  # about 20 seconds of waiting, or as long as the server asks for
OWN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


def own_key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch("[!-~]*", key):
        raise UserError(f"{KEY_VARIABLE} goes in a header, so it must be ASCII with no spaces")
    return key


def number_in(variable: str, usual: float) -> float:
    text = os.environ.get(variable, "").strip()
    try:
        number = float(text or usual)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise UserError(f"{variable} must be a number above 0, not {text!r}")
    return number


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=16)  # so that a server's picker and writer share their connections
def connect(address: str, key: str, seconds: float) -> openai.OpenAI:
    def set_headers(request: Any) -> None:
        """The client would add what the environment holds for OpenAI: an organisation, a project and other keys."""
        for name in [name for name in request.headers if name.lower() not in OWN_HEADERS]:
            del request.headers[name]
        if key:
            request.headers["Authorization"] = f"Bearer {key}"

    # A redirect, or a proxy for this machine's own server, would take stories where the user did not send them.
    http = openai.DefaultHttpxClient(
        follow_redirects=False, trust_env=not is_loopback(address), event_hooks={"request": [set_headers]}
    )
    timeout = openai.Timeout(seconds, connect=CONNECT_TIMEOUT)
    return openai.OpenAI(base_url=address, api_key="unsent", timeout=timeout, max_retries=RETRIES, http_client=http)
