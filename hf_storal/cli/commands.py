"""The table of commands."""

import sys
from argparse import Namespace
from collections.abc import Callable
from typing import NamedTuple

from hf_storal.cli import parsers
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
    "app": Command("try a model in the browser", parsers.parse_app, "app:app"),
}
# The summaries in KINDS, which can't be imported without torch.
BUNDLED_KINDS = {
    "blend": "weigh and calibrate several models on validation rows",
    "choice": "train and evaluate on a choice task",
    "continual": "continue pre-training on unlabelled text",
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
