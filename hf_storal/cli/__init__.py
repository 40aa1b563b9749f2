"""The `hf-storal` command: choose one from `commands`, parse its flags, and only then import and call its function."""

import io
import logging
import os
import pkgutil
import sys
from argparse import Namespace

from hf_storal.cli.commands import Command, Group, all_commands
from hf_storal.errors import UserError
from hf_storal.parsing import Parser


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def show_progress() -> None:
    """Our own progress, from the first process alone, in place of the libraries' bars for every file."""
    import transformers

    from hf_storal.models.processing_moral_choice import logger as processor_logger

    processor_logger.propagate = False  # or transformers would print our warnings again, as its own
    for logger in (logging.getLogger("hf_storal"), processor_logger):
        logger.handlers = [StderrHandler()]
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    transformers.logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    if datasets := sys.modules.get("datasets"):
        datasets.disable_progress_bars()
    else:  # it reads this as it is imported, if the command needs it
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")


def execute(command: Command, args: Namespace) -> None:
    from hf_storal.models import ModelError

    show_progress()
    try:
        pkgutil.resolve_name(f"{__name__}.{command.function}")(args)
    except ModelError as error:
        raise UserError(str(error)) from error


def dispatch(menu: dict[str, Command | Group], argv: list[str], group: str = "") -> None:
    if not argv or argv[0] in ("-h", "--help"):
        lines = [f"  {name:<12} {command.summary}" for name, command in menu.items()]
        print(f"usage: hf-storal {group or '[--version] '}COMMAND [--help] ...", "", *lines, sep="\n")
        return
    name, command = group + argv[0], menu.get(argv[0])
    if command is None:
        raise UserError(f"unknown command {name!r}; choose from {', '.join(menu)}")
    if isinstance(command, Group):
        dispatch(command.commands, argv[1:], f"{name} ")
    else:
        execute(command, command.parse(Parser(prog=f"hf-storal {name}"), argv[1:]))


def respond(argv: list[str]) -> None:
    if argv[:1] == ["--version"]:
        from importlib.metadata import version  # slow to import

        print("hf-storal", version("hf-storal"))
    else:
        dispatch(all_commands(), argv)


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
