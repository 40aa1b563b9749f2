"""The `hf-storal` command. Each subcommand is a module here with a `main(argv)`."""

import importlib
import sys

from hf_storal.errors import UserError

COMMANDS = {
    "run": "run a recipe: a tree of stages",
    "continual": "continue pre-training on unlabelled text",
    "transfer": "train on a supervised transfer task",
    "choice": "train and evaluate on a choice task",
    "predict": "pick a candidate for each story",
    "evaluate": "measure accuracy on a labelled file",
    "compare": "test two prediction files against each other",
    "report": "write a run's results as Markdown and HTML",
    "data": "build a data set, or check two files for overlap",
    "push": "upload a finished stage, run or data set",
    "leaderboard": "rank runs and Hub models",
    "app": "try a model in the browser",
}


def usage() -> str:
    lines = [f"  {name:<12} {summary}" for name, summary in COMMANDS.items()]
    return "\n".join(["usage: hf-storal COMMAND [--help] ...", "", *lines])


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if not argv or argv[0] in ("-h", "--help"):
        print(usage())
        return 0
    try:
        if argv[0] not in COMMANDS:
            raise UserError(f"unknown command {argv[0]!r}; choose from {', '.join(COMMANDS)}")
        importlib.import_module(f"hf_storal.cli.{argv[0]}").main(argv[1:])
    except (UserError, OSError) as error:
        print("hf-storal: error:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("hf-storal: interrupted", file=sys.stderr)
        return 130
    return 0
