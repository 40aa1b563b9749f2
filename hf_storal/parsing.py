"""Flags and YAML settings, whose mistakes end as one line, like every other."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import yaml
from transformers.hf_argparser import HfArgumentParser, string_to_bool

from hf_storal.data.decoding import read_text
from hf_storal.errors import UserError


class Parser(HfArgumentParser):
    """An argparse parser that also takes the fields of dataclasses as flags."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, allow_abbrev=False, **kwargs)

    def add_argument(self, *names: str, **options: Any) -> Any:
        if options.get("type") is string_to_bool:  # HfArgumentParser wants a value after a flag that defaults to None
            options.update(nargs="?", const=True)
        return super().add_argument(*names, **options)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


class UniqueKeyLoader(yaml.SafeLoader):
    """YAML itself lets a repeated key, such as a copied stage's name, silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: str | Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_text(path), UniqueKeyLoader)
    except yaml.YAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if getattr(error, "problem_mark", None) else ""  # type: ignore[attr-defined]
        raise UserError(f"{path}{line}: broken YAML ({getattr(error, 'problem', error)})") from None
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
