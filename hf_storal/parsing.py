"""Flags and YAML settings, whose mistakes end as one line, like every other. Importing this must stay quick."""

import argparse
import difflib
import json
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

import yaml

from hf_storal.errors import UserError

TRUTHS = dict.fromkeys(("yes", "true", "t", "y", "1"), True) | dict.fromkeys(("no", "false", "f", "n", "0"), False)
# A stage needs each of these that its kind has, and one source of rows.
REQUIRED_SETTINGS = ("model_name_or_path", "members", "output_dir")
DATA_SETTINGS = ("dataset_name", "train_file", "validation_file", "test_file", "transfer_tasks")


def truth(text: str) -> bool:
    if text.lower() not in TRUTHS:
        raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")
    return TRUTHS[text.lower()]


def flags_from(dataclasses: Any) -> argparse.ArgumentParser:
    from transformers.hf_argparser import HfArgumentParser, string_to_bool

    parser = HfArgumentParser(dataclasses, add_help=False)
    for action in parser._actions:
        if action.type is string_to_bool:  # HfArgumentParser wants a value after a flag that defaults to None
            action.type, action.nargs, action.const = truth, "?", True
    return parser


class Parser(argparse.ArgumentParser):
    """An argparse parser that also takes the fields of dataclasses as flags."""

    def __init__(self, dataclass_types: Any = None, **options: Any) -> None:
        parents = [flags_from(dataclass_types)] if dataclass_types else []
        formatter = argparse.ArgumentDefaultsHelpFormatter
        super().__init__(parents=parents, formatter_class=formatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


MAX_YAML_DEPTH = 30
MAX_YAML_SIZE = 1_000_000  # characters, with every alias written out


class UniqueKeyLoader(yaml.SafeLoader):
    """YAML itself lets a repeated key silently replace the first, and lets aliases multiply without end."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_YAML_SIZE:
            raise yaml.YAMLError(f"over {MAX_YAML_SIZE:,} characters")
        super().__init__(text)
        self.open_nodes = 0
        self.measures: dict[yaml.Node, tuple[int, int]] = {}  # the depth and size of each finished node

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, is_alias = self.peek_event().start_mark, self.check_event(yaml.AliasEvent)

        def refuse_if(is_wrong: bool, problem: str) -> None:
            if is_wrong:
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)

        refuse_if(self.open_nodes > MAX_YAML_DEPTH, f"nested over {MAX_YAML_DEPTH} deep")
        self.open_nodes += 1
        node: Any = super().compose_node(parent, index)
        self.open_nodes -= 1
        refuse_if(is_alias and node not in self.measures, "an alias refers to itself")
        if not is_alias:
            depth, size = self.measures[node] = self._measure(node)
            refuse_if(depth > MAX_YAML_DEPTH, f"nested over {MAX_YAML_DEPTH} deep")
            refuse_if(size > MAX_YAML_SIZE, f"its aliases multiply to over {MAX_YAML_SIZE:,} characters")
        return node

    def _measure(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return 0, len(node.value) + 1
        children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        measures = [self.measures[child] for child in children]
        return 1 + max((depth for depth, _ in measures), default=0), 1 + sum(size for _, size in measures)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text, UniqueKeyLoader)
    except (yaml.YAMLError, ValueError) as error:  # the latter for a date or a number that can't be
        line = f", line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise UserError(f"{source}{line}: broken YAML ({getattr(error, 'problem', error)})") from None


def read_yaml(path: str | Path) -> dict[str, Any]:
    from hf_storal.data.files.decoding import OpenFile  # chardet is slow to import

    content = parse_yaml(OpenFile(path).text(), path)
    if not isinstance(content, dict):
        raise UserError(f"{path}: expected lines of `name: value`")
    return content


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    flags = []
    for key, value in settings.items():
        if isinstance(value, list):
            flags += [f"--{key}", *map(str, value)]
        elif value is False and key.endswith("_strategy"):  # YAML reads a bare `no` as false
            flags.append(f"--{key}=no")
        elif value is not None:
            flags.append(f"--{key}={json.dumps(value) if isinstance(value, dict) else value}")
    return flags


def refuse_unknown(keys: Any, known: Any) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, n=1)
            raise UserError(f"unknown setting {key!r}" + (f"; did you mean {close[0]!r}?" if close else ""))


def parse_stage(parser: Parser, settings: Mapping[str, Any], flags: list[str]) -> dict[str, Any]:
    """The value of each of a stage's options. Flags overrule settings."""
    refuse_unknown(settings, {action.dest for action in parser._actions} - {"help"})
    options = vars(parser.parse_args([*as_flags(settings), *flags]))
    for key in REQUIRED_SETTINGS:
        if key in options and not options[key]:
            raise UserError(f"{key} is required")
    if not any(options.get(key) for key in DATA_SETTINGS):
        raise UserError("no data: give dataset_name, or train_file, validation_file or test_file")
    return options
