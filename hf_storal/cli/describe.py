"""`python -m hf_storal.cli.describe` rewrites flags/ from the commands' real parsers, for `quick` to read."""

import contextlib
import json
from argparse import Action
from importlib.metadata import version
from typing import Any
from unittest import mock

from hf_storal.cli import COMMANDS, SUBCOMMANDS, dispatch, quick
from hf_storal.parsing import Parser
from hf_storal.stages.kinds import KINDS

METHODS = ("parse_args", "parse_intermixed_args", "parse_known_args", "parse_known_intermixed_args")
PLAIN = (type(None), bool, int, float, str, list)


class Parsing(Exception):
    """Stops a command as it starts to parse."""


def commands() -> list[str]:
    names = [*KINDS, *COMMANDS]
    return [f"{name} {subcommand}".strip() for name in names for subcommand in SUBCOMMANDS.get(name, [""])]


def real_parser(command: str) -> tuple[Parser, str]:
    """A command's parser, and the method that it parses with."""
    with contextlib.ExitStack() as stack:
        spies = {
            method: stack.enter_context(mock.patch.object(Parser, method, autospec=True, side_effect=Parsing))
            for method in METHODS
        }
        with contextlib.suppress(Parsing):
            dispatch(command, [])
    return next((spy.call_args.args[0], method) for method, spy in spies.items() if spy.called)


def describe_argument(parser: Parser, action: Action) -> dict[str, Any]:
    """The keywords of `add_argument`. A value of any type outside `TYPES` stays text, for the real parser to judge."""
    type_name = next((name for name, convert in quick.TYPES.items() if action.type is convert), None)
    groups = [action in group._group_actions for group in parser._mutually_exclusive_groups]
    keywords = {
        "names": action.option_strings or [action.dest],
        "dest": action.dest if action.option_strings else None,
        "action": "store_const" if action.nargs == 0 else None,
        "nargs": action.nargs or None,
        "type": type_name,
        "choices": action.choices and [choice if type_name else str(choice) for choice in action.choices],
        "const": action.const,
        "default": action.default if type(action.default) in PLAIN else str(action.default),
        "required": True if action.required and action.option_strings else None,
        "exclusive": groups.index(True) if any(groups) else None,
        "metavar": action.metavar,
        "help": action.help,
    }
    return {key: value for key, value in keywords.items() if value is not None}


def describe(command: str) -> str:
    """JSON with a line for each argument, so that a change to one flag is a change to one line."""
    parser, method = real_parser(command)
    texts = {key: text for key in ("prog", "usage", "description", "epilog") if (text := getattr(parser, key))}
    arguments = [describe_argument(parser, action) for action in parser._actions if action.dest != "help"]
    lines = ",\n".join(f"    {json.dumps(argument)}" for argument in arguments)
    return f'{{\n  "parser": {json.dumps(texts)},\n  "method": "{method}",\n  "arguments": [\n{lines}\n  ]\n}}\n'


def files() -> dict[str, str]:
    kinds = {"transformers": version("transformers"), "summaries": {name: kind.summary for name, kind in KINDS.items()}}
    described = {quick.file_name(command): describe(command) for command in commands()}
    return described | {quick.KINDS_FILE: json.dumps(kinds, indent=2) + "\n"}


def main() -> None:
    described = files()
    for path in quick.FOLDER.glob("*.json"):
        path.unlink()
    for name, text in described.items():
        (quick.FOLDER / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
