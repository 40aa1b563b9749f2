"""A program written against a release keeps working. Add to these lists with a new release; never edit them."""

import importlib
import json
from pathlib import Path

import pytest

from tests.released import surface

RELEASED = json.loads(Path(__file__).with_name("23e0699.json").read_text())


def test_every_module_path_imports():
    for name in RELEASED["modules"]:
        assert importlib.import_module(name)


def accepts_every_released_call(now, released):
    positional = [entry for entry in released if "POSITIONAL" in entry.split()[1]]
    by_name = {entry.split()[0]: entry.split(maxsplit=2) for entry in now}
    for place, entry in enumerate(released):
        name, kind, default = entry.split(maxsplit=2)
        if kind.startswith("VAR"):
            if not any(other[1] == kind for other in by_name.values()):
                return False
            continue
        has_moved = entry in positional and [other.split()[:2] for other in now[place : place + 1]] != [[name, kind]]
        if name not in by_name or has_moved or default not in ("required", by_name[name][2]):
            return False
    added = [by_name[name] for name in by_name.keys() - {entry.split()[0] for entry in released}]
    return not any(default == "required" and not kind.startswith("VAR") for _, kind, default in added)


def test_every_name_takes_its_released_arguments():
    for name, released in RELEASED["names"].items():
        now = surface.parameters(name)
        assert not released or accepts_every_released_call(now, released), (name, released, now)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_flag_keeps_its_default_and_choices(command):
    now = surface.flags(command)
    for flag, released in RELEASED["flags"][command].items():
        assert flag in now
        assert now[flag]["default"] == released["default"], flag
        assert not now[flag]["choices"] or set(now[flag]["choices"]) >= set(released["choices"]), flag


def test_every_route_takes_its_released_parameters():
    now = surface.routes()
    for route, released in RELEASED["routes"].items():
        assert now[route][: len(released)] == released
