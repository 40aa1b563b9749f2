"""`hf-storal app`: a page for people, and JSON routes for programs."""

import contextlib
import importlib.util
import socket

from hf_storal.cli.scoring import MODEL_HELP, add_model_options, open_pipeline
from hf_storal.data.files.reading import read_morals
from hf_storal.errors import UserError
from hf_storal.inference.writer import load_writer
from hf_storal.models.pipeline_moral_choice import bank_scorings
from hf_storal.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(prog="hf-storal app", description="Serve a page and JSON routes that pick or write a moral.")
    parser.add_argument("model", metavar="MODEL", nargs="?", help=MODEL_HELP)
    add_model_options(parser)
    parser.add_argument("--morals", metavar="FILE", help="the bank to suggest from, in place of the bundled one")
    parser.add_argument("--writer", metavar="MODEL", help="the model that writes morals; by default an English one")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; there is no login")
    parser.add_argument("--port", type=int, help="by default, the first free one from 7860")
    args = parser.parse_args(argv)
    if importlib.util.find_spec("gradio") is None:
        raise UserError("the app needs Gradio: pip install 'hf-storal[app]'")
    _check_address(args.host, args.port)
    morals = read_morals(args.morals) if args.morals else None
    pipe = open_pipeline(args)
    if morals and not pipe.can_suggest:
        raise UserError(f"{args.model} can't suggest from --morals: that needs scoring {bank_scorings()}")
    # One that is named loads now, so that a mistake in its name shows here and not on the page.
    writer = load_writer(args.writer, task="st2mo") if args.writer else None

    from hf_storal.serving.page import build_page, launch

    page = build_page(pipe, args.model or "the default model 默认模型", morals, (lambda: writer) if writer else None)
    print(launch(page, args.host, args.port), flush=True)
    with contextlib.closing(page.service.turns):
        page.block_thread()


def _check_address(host: str, port: int | None) -> None:
    """Before the model loads, and because Gradio reports every failure to bind as a busy port."""
    if port is not None and not 0 < port < 2**16:
        raise UserError(f"--port {port}: must be from 1 to 65535")
    try:
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        socket.create_server((host.strip("[]"), port or 0), family=family).close()
    except OSError as error:
        raise UserError(f"can't listen there, so change --host or --port: {error}") from None
