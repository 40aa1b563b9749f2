"""Help and usage errors without torch, from the descriptions of the parsers that `describe` writes in flags/.

Words that pass here are parsed again by the command itself, so this may let a mistake by, but must refuse nothing good.
"""

import json
import sys
from pathlib import Path
from typing import Any

from hf_storal.errors import UserError
from hf_storal.parsing import Parser, as_flags, as_settings, parse_stage, refuse_unknown, settings_and_flags, truth

FOLDER = Path(__file__).with_name("flags")
KINDS_FILE = "stage-kinds.json"
TYPES = {"int": int, "float": float, "truth": truth}


def file_name(command: str) -> str:
    return f"{command.replace(' ', '-')}.json"


def read(name: str) -> dict[str, Any]:
    return json.loads((FOLDER / name).read_text(encoding="utf-8"))


def has_paid_for_imports() -> bool:
    """Then the real parsers are as quick, and know what a program has added to the tables."""
    return "torch" in sys.modules or "datasets" in sys.modules


def kind_summaries() -> dict[str, str]:
    if not has_paid_for_imports():
        return read(KINDS_FILE)["summaries"]
    from hf_storal.stages.kinds import KINDS

    return {name: kind.summary for name, kind in KINDS.items()}


def rebuild(description: dict[str, Any]) -> Parser:
    parser = Parser(**description["parser"])
    groups: dict[int | None, Any] = {None: parser}
    for argument in map(dict, description["arguments"]):
        if (group := argument.pop("exclusive", None)) not in groups:
            groups[group] = parser.add_mutually_exclusive_group()
        if "type" in argument:
            argument["type"] = TYPES[argument["type"]]
        groups[group].add_argument(*argument.pop("names"), **argument)
    return parser


def check(command: str, argv: list[str]) -> None:
    """Print the command's help and exit, or raise its usage error, if the words call for either."""
    if has_paid_for_imports() or not (FOLDER / file_name(command)).exists():
        return
    description = read(file_name(command))
    parser = rebuild(description)
    if command in kind_summaries():
        check_stage(parser, argv)
    elif command == "run":
        check_overrides(as_settings(parser.parse_known_args(argv)[1]))
    else:
        getattr(parser, description["method"])(argv)


def check_stage(parser: Parser, argv: list[str]) -> None:
    settings, flags = settings_and_flags(argv)
    if not has_other_transformers():
        parse_stage(parser, settings, flags)
    elif {"-h", "--help"} & set(flags):
        version = read(KINDS_FILE)["transformers"]
        parser.epilog = f"Flags from TrainingArguments are listed as in transformers {version}; your version's apply."
        parser.parse_args(["--help"])


def check_overrides(settings: dict[str, Any]) -> None:
    """A recipe gives each to the kinds that have it, so it is a mistake only if none can take it."""
    if not settings or has_other_transformers():
        return
    parsers = [rebuild(read(file_name(kind))) for kind in kind_summaries()]
    known = {parser: vars(parser.parse_args([])) for parser in parsers}
    refuse_unknown(settings, {key for keys in known.values() for key in keys})
    for key, value in settings.items():
        errors = [error_of(parser, as_flags({key: value})) for parser in parsers if key in known[parser]]
        if all(errors):
            raise UserError(errors[0])


def error_of(parser: Parser, flags: list[str]) -> str:
    try:
        parser.parse_args(flags)
    except UserError as error:
        return str(error)
    return ""


def has_other_transformers() -> bool:
    """Its TrainingArguments may have other flags and choices, which only the real parser can judge."""
    from importlib.metadata import version  # slow to import, and only stages need it

    return version("transformers") != read(KINDS_FILE)["transformers"]
