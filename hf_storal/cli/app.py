"""`hf-storal app`: a page for people, and JSON routes for programs."""

import importlib.util
import ipaddress
import os
import re
import secrets
import socket
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from hf_storal.cli.opening import open_pipeline, own_bank
from hf_storal.cli.parsers import TOKEN_VARIABLE
from hf_storal.errors import UserError
from hf_storal.inference.open import DEFAULT
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pipeline import bank_scorings
from hf_storal.inference.writer.facade import Writer
from hf_storal.inference.writer.open import load_writer, ranks_itself
from hf_storal.serving.server import serve
from hf_storal.serving.service import Service


def app(args: Namespace) -> None:
    if importlib.util.find_spec("gradio") is None:
        raise UserError("the app needs Gradio: pip install 'hf-storal[app]'")
    _check_address(args.host, args.port)
    own_token = _own_token()
    new_token = None if own_token or _is_loopback(args.host) else secrets.token_urlsafe(24)
    morals = own_bank(args)
    pipe = open_pipeline(args)
    if morals and not pipe.can_suggest:
        raise UserError(f"{args.model} can't suggest from --morals: that needs scoring {bank_scorings()}")
    service = Service(pipe, morals, _writer_opener(args))
    name, token = Member.parse(args.model or DEFAULT).describe(), own_token or new_token
    serve(service, name, args.host, args.port, token, lambda address: _announce(address, own_token, new_token))
    if service.turns.is_busy:
        os._exit(0)  # a model's call can't be interrupted, and Python would wait for it


def _writer_opener(args: Namespace) -> Callable[[], Writer]:
    if args.writer:  # it loads now, so that a mistake in its name shows here and not on the page
        writer = load_writer(args.writer, task="st2mo")
        return lambda: writer
    # A server writes for itself. So does the default, which another precision would load a second time.
    return partial(load_writer, args.model, precision=args.precision) if ranks_itself(args.model) else load_writer


def _announce(address: str, own_token: str | None, new_token: str | None) -> None:
    """The user's own token is not printed, since it outlives this run and its log."""
    if own_token:
        print(f"Browsers and programs need the token in {TOKEN_VARIABLE}.", file=sys.stderr)
    if new_token:
        print(
            f"Other machines can reach this server, so it needs a token. To choose one, set {TOKEN_VARIABLE}.",
            f"Programs send the header: Authorization: Bearer {new_token}",
            "People open this address, with this machine's name in it if they are elsewhere:",
            sep="\n",
            file=sys.stderr,
        )
    print(f"{address}?token={new_token}" if new_token else address, flush=True)


def _own_token() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch("[!-~]*", token):
        raise UserError(f"{TOKEN_VARIABLE} goes in a header, so it must be ASCII with no spaces")
    return token or None


def _is_loopback(host: str) -> bool:
    """The server listens on every address that a name has."""
    found = socket.getaddrinfo(host.strip("[]") or None, 0, flags=socket.AI_PASSIVE)
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def _check_address(host: str, port: int | None) -> None:
    """Before the model loads, and because Gradio reports every failure to bind as a busy port."""
    if port is not None and not 0 < port < 2**16:
        raise UserError(f"--port {port}: must be from 1 to 65535")
    try:
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        socket.create_server((host.strip("[]"), port or 0), family=family).close()
    except OSError as error:
        raise UserError(f"can't listen there, so change --host or --port: {error}") from None
