"""The `hf-storal` command: choose one from the table, parse its flags, and only then import and call its function."""

import contextlib
import gc
import io
import logging
import os
import pkgutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hf_storal.cli import parsers
from hf_storal.errors import UserError
from hf_storal.parsing import Parser


class Command(NamedTuple):
    summary: str
    parse: Callable[[Parser, list[str]], Namespace]
    function: str  # MODULE:NAME in this package, which is imported only once the flags have been parsed


class Group(NamedTuple):
    summary: str
    commands: dict[str, "Command | Group"]


DATA_COMMANDS: dict[str, Command | Group] = {
    "build": Command("write a data set's folder for load_dataset", parsers.parse_data_build, "data:build"),
    "check": Command("report overlap, label balance and lengths", parsers.parse_data_check, "data:check"),
}
COMMANDS: dict[str, Command | Group] = {
    "pick": Command("pick the moral of one story", parsers.parse_pick, "pick:pick"),
    "run": Command("run a recipe: a tree of stages", parsers.parse_run, "train:run"),
    "predict": Command("pick a candidate for each story", parsers.parse_predict, "predict:predict"),
    "write": Command("write each story's moral, or each moral's story", parsers.parse_write, "predict:write"),
    "tag": Command("say which themes or lessons each story teaches", parsers.parse_tag, "teaching:tag"),
    "quiz": Command("make a multiple-choice quiz of stories", parsers.parse_quiz, "teaching:quiz"),
    "evaluate": Command("measure accuracy on a labelled file", parsers.parse_evaluate, "evaluate:evaluate"),
    "compare": Command(
        "test two stages or prediction files against each other", parsers.parse_compare, "results:compare"
    ),
    "report": Command("write a run's results as Markdown and HTML", parsers.parse_report, "results:report"),
    "data": Group("build a data set, or check two files for overlap", DATA_COMMANDS),
    "export": Command(
        "write a model as ONNX, in a folder that runs without torch", parsers.parse_export, "publish:export"
    ),
    "push": Command("upload a finished stage, run or data set", parsers.parse_push, "publish:push"),
    "leaderboard": Command("rank runs and Hub models", parsers.parse_leaderboard, "results:rank"),
    "examples": Command("write the manual's example files to ./examples", Parser.parse_args, "examples:copy"),
    "app": Command("try a model in the browser", parsers.parse_app, "app:app"),
}
# The summaries in KINDS, which can't be imported without torch.
BUNDLED_KINDS = {
    "blend": "weigh and calibrate several models on validation rows",
    "choice": "train and evaluate on a choice task",
    "continual": "continue pre-training on unlabelled text",
    "distill": "train a small model on a large one's answers, with no labels",
    "generation": "train and evaluate a writer of morals or stories",
    "transfer": "train on one or several supervised transfer tasks",
}


def stage_command(kind: str, summary: str) -> Command:
    """A stage parses its own flags, which come from its kind's config."""
    return Command(summary, lambda _, argv: Namespace(kind=kind, argv=argv), "train:stage")


def all_commands() -> dict[str, Command | Group]:
    summaries = dict(BUNDLED_KINDS)
    if table := sys.modules.get("hf_storal.stages.kind"):  # a program that added a kind has imported it
        summaries |= {name: kind.summary for name, kind in table.KINDS.items()}
    return {kind: stage_command(kind, summary) for kind, summary in summaries.items()} | COMMANDS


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


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """The libraries' objects last as long as the process, and searching them for garbage is a quarter of its start."""
    if "torch" in sys.modules:  # a program has called this, and the collector is its own
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def execute(command: Command, args: Namespace) -> None:
    with importing():
        from hf_storal.models import ModelError

        show_progress()
        function = pkgutil.resolve_name(f"{__name__}.{command.function}")
    try:
        function(args)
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
