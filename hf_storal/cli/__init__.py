"""The `hf-storal` command. A subcommand is a stage kind, or a module here with a `main(argv)`.

Nothing slow is imported until `quick` has found no request for help and no usage error.
"""

import importlib
import io
import logging
import os
import sys

from hf_storal.cli import quick
from hf_storal.errors import UserError

COMMANDS = {
    "pick": "pick the moral of one story",
    "run": "run a recipe: a tree of stages",
    "predict": "pick a candidate for each story",
    "write": "write each story's moral, or each moral's story",
    "evaluate": "measure accuracy on a labelled file",
    "compare": "test two stages or prediction files against each other",
    "report": "write a run's results as Markdown and HTML",
    "data": "build a data set, or check two files for overlap",
    "export": "write a model as ONNX, in a folder that runs without torch",
    "push": "upload a finished stage, run or data set",
    "leaderboard": "rank runs and Hub models",
    "app": "try a model in the browser",
}
SUBCOMMANDS = {
    "data": {
        "build": "write a data set's folder for load_dataset",
        "check": "report overlap, label balance and lengths",
    }
}


def choose(menu: dict[str, str], argv: list[str], chosen: str = "") -> tuple[str, list[str]] | None:
    """The command that the words name, such as `data build`, and the rest of them. Or none, once help is printed."""
    if not argv or argv[0] in ("-h", "--help"):
        lines = [f"  {name:<12} {summary}" for name, summary in menu.items()]
        print(f"usage: hf-storal {chosen or '[--version] '}COMMAND [--help] ...", "", *lines, sep="\n")
        return None
    command = chosen + argv[0]
    if argv[0] not in menu:
        raise UserError(f"unknown command {command!r}; choose from {', '.join(menu)}")
    return choose(SUBCOMMANDS[command], argv[1:], f"{command} ") if command in SUBCOMMANDS else (command, argv[1:])


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def show_progress() -> None:
    """Our own progress, from the first process alone, in place of the libraries' bars for every file."""
    import datasets
    import transformers

    from hf_storal.models.processing_moral_choice import logger as processor_logger

    processor_logger.propagate = False  # or transformers would print our warnings again, as its own
    for logger in (logging.getLogger("hf_storal"), processor_logger):
        logger.handlers = [StderrHandler()]
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    transformers.logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    datasets.disable_progress_bars()


def dispatch(command: str, argv: list[str]) -> None:
    name, *subcommand = command.split()
    if name in COMMANDS:
        importlib.import_module(f"hf_storal.cli.{name}").main([*subcommand, *argv])
    else:
        importlib.import_module("hf_storal.cli.stage").run_command(name, argv)


def execute(command: str, argv: list[str]) -> None:
    from hf_storal.models import ModelError

    show_progress()
    try:
        dispatch(command, argv)
    except ModelError as error:
        raise UserError(str(error)) from error


def respond(argv: list[str]) -> None:
    if argv[:1] == ["--version"]:
        from importlib.metadata import version  # slow to import

        print("hf-storal", version("hf-storal"))
    elif found := choose(quick.kind_summaries() | COMMANDS, argv):
        quick.check(*found)
        execute(*found)


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # results are JSON, whatever the locale
    try:
        respond(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would complain as it exits
        return 141  # as if by SIGPIPE
    except (UserError, OSError) as error:
        print("hf-storal: error:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("hf-storal: interrupted", file=sys.stderr)
        return 130
    return 0
