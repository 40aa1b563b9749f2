"""The `hf-storal` command. A subcommand is a stage kind, or a module here with a `main(argv)`."""

import importlib
import io
import logging
import os
import sys
from typing import Any

import datasets
import transformers
from tqdm import tqdm

from hf_storal.errors import UserError
from hf_storal.models import ModelError
from hf_storal.models.processing_moral_choice import logger as processor_logger

COMMANDS = {
    "pick": "pick the moral of one story",
    "run": "run a recipe: a tree of stages",
    "predict": "pick a candidate for each story",
    "evaluate": "measure accuracy on a labelled file",
    "compare": "test two stages or prediction files against each other",
    "report": "write a run's results as Markdown and HTML",
    "data": "build a data set, or check two files for overlap",
    "push": "upload a finished stage, run or data set",
    "leaderboard": "rank runs and Hub models",
    "app": "try a model in the browser",
}


def stage_kinds() -> dict[str, Any]:
    from hf_storal.stages.kinds import KINDS  # slow to import, and picking a moral doesn't need it

    return KINDS


def summaries() -> dict[str, str]:
    return {name: kind.summary for name, kind in stage_kinds().items()} | COMMANDS


def usage() -> str:
    lines = [f"  {name:<12} {summary}" for name, summary in summaries().items()]
    return "\n".join(["usage: hf-storal COMMAND [--help] ...", "", *lines])


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def show_progress() -> None:
    """Our own progress, from the first process alone, in place of the libraries' bars for every file."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # results are JSON, whatever the locale
    processor_logger.propagate = False  # or transformers would print our warnings again, as its own
    for logger in (logging.getLogger("hf_storal"), processor_logger):
        logger.handlers = [StderrHandler()]
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    transformers.logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    datasets.disable_progress_bars()


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if not argv or argv[0] in ("-h", "--help"):
        print(usage())
        return 0
    show_progress()
    try:
        if argv[0] in COMMANDS:
            importlib.import_module(f"hf_storal.cli.{argv[0]}").main(argv[1:])
        elif argv[0] in stage_kinds():
            importlib.import_module("hf_storal.cli.stage").run_command(argv[0], argv[1:])
        else:
            raise UserError(f"unknown command {argv[0]!r}; choose from {', '.join(summaries())}")
    except (UserError, ModelError, OSError) as error:
        print("hf-storal: error:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("hf-storal: interrupted", file=sys.stderr)
        return 130
    return 0
