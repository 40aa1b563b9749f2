"""Reaching the Hub: who the user is, and failures as one line that holds no token."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, HTTPError
from huggingface_hub.utils import validate_repo_id

from hf_storal.data.builders.hub_token import checked_token
from hf_storal.errors import UserError
from hf_storal.hub.markdown import one_line

LOG_IN = "run `hf auth login` or set HF_TOKEN"
STATUS_CAUSES = {
    401: f"the Hub rejected the token; {LOG_IN}",
    403: "the token lacks permission",
    412: "the repository changed meanwhile",
}


def connect(token: str | None = None) -> HfApi:
    return client_for(checked_token(token or get_token()))


@cache
def client_for(token: str | None) -> HfApi:
    """One for all of a recipe's stages, since it remembers `whoami`, which the Hub limits strictly."""
    return HfApi(token=token, library_name="hf-storal")


@contextmanager
def hub_errors(action: str, api: HfApi) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    # The client wraps a failed large-file upload in RuntimeError; a reply that isn't JSON is a ValueError.
    except (HTTPError, OSError, RuntimeError, ValueError) as error:
        cause = _cause(error.__cause__ if isinstance(error, RuntimeError) and error.__cause__ else error)
        if isinstance(api.token, str):
            cause = cause.replace(api.token, "<token>")
        raise UserError(f"could not {action}: {cause}") from None


def _cause(error: BaseException) -> str:
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        detail = one_line(f"HTTP {status} {error.server_message or ''}")
        return f"{STATUS_CAUSES.get(status, 'the Hub answered with an error')} ({detail})"
    return one_line(f"the connection failed ({error})" if isinstance(error, HTTPError) else error)


def writer_name(api: HfApi) -> str:
    if not api.token:
        raise UserError(f"pushing needs a Hub token with write access; {LOG_IN}")
    with hub_errors("check the Hub credentials", api):
        account = api.whoami(cache=True)
    if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise UserError(f"the Hub token of {account['name']} is read-only; make one with write access, then {LOG_IN}")
    return str(account["name"])


def full_repo_id(api: HfApi, repo_id: str) -> str:
    """`NAME` or `NAMESPACE/NAME` as the latter, provided that the user belongs to the namespace."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise UserError(f"{repo_id!r} can't name a Hub repository: {one_line(error)}") from None
    user = writer_name(api)
    namespace, _, name = repo_id.rpartition("/")
    own = [user, *(organization["name"] for organization in api.whoami(cache=True).get("orgs", []))]
    if namespace and namespace.lower() not in map(str.lower, own):
        raise UserError(f"{repo_id}: the token's account can push only under {', '.join(own)}")
    return f"{namespace or user}/{name}"
