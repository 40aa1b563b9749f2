"""The public surface of whichever hf-storal is imported: modules, signatures, flags and routes."""

import argparse
import dataclasses
import inspect
import pkgutil
from types import SimpleNamespace
from unittest import mock

from transformers import TrainingArguments

import hf_storal
from hf_storal import cli, models

DOCUMENTED = [
    "hf_storal.app:build_page",
    "hf_storal.app:launch",
    "hf_storal.cli:main",
    "hf_storal.data.building:BUILDERS",
    "hf_storal.evaluation.metric:ChoiceAccuracy",
    "hf_storal.models.configuration_moral_choice:SCORINGS",
    "hf_storal.models.heads:ChoiceHeads",
    "hf_storal.training.objectives:TextExamples",
    "hf_storal.training.options:Stage",
    "hf_storal.training.stage:Stage",
    "hf_storal.training.stage:run_stage",
]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("hf_storal")


def own_fields(owner):
    return [name for base in owner.__mro__ if is_ours(base) for name in vars(base).get("__annotations__", {})]


def names():
    """Exported names, at the top and where they are defined, documented ones, and the members of their classes."""
    found = list(DOCUMENTED)
    for package in (hf_storal, models):
        for name in package.__all__:
            found += [f"{package.__name__}:{name}", f"{getattr(package, name).__module__}:{name}"]
    for name in list(found):
        if inspect.isclass(owner := pkgutil.resolve_name(name)):
            members = {key for base in owner.__mro__ if is_ours(base) for key in vars(base)}
            found += [f"{name}.{key}" for key in members if key == "__call__" or not key.startswith("_")]
    return sorted(set(found))


def parameters(name):
    """Each parameter's name, kind and default. A library's own parameters are its to change."""
    thing = pkgutil.resolve_name(name)
    if not (callable(thing) and is_ours(thing)) or (inspect.isclass(thing) and not is_ours(thing.__init__)):
        return []
    found = list(inspect.signature(thing).parameters.values())
    if dataclasses.is_dataclass(thing) and not all(map(is_ours, thing.__mro__[:-1])):
        found = [each.replace(kind=each.KEYWORD_ONLY) for each in found if each.name in own_fields(thing)]
    return [f"{p.name} {p.kind.name} {'required' if p.default is p.empty else repr(p.default)}" for p in found]


def flags(command):
    """Each flag's default and choices, and each positional argument's place."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as shown:
        try:
            cli.main([*command.split(), "--help"])
        except SystemExit:
            actions = shown.call_args.args[0]._actions
    stock = {field.name for field in dataclasses.fields(TrainingArguments)} - set(own_fields(hf_storal.ChoiceConfig))
    is_stage = any(action.dest == "learning_rate" for action in actions)
    positional = [action for action in actions if not action.option_strings]
    return {
        name: {"default": repr(action.default), "choices": sorted(map(str, action.choices or []))}
        for action in actions
        if not (is_stage and action.dest in stock)
        for name in action.option_strings or [f"argument {positional.index(action) + 1}"]
    }


def routes():
    from hf_storal.app import build_page

    endpoints = build_page(SimpleNamespace(can_suggest=True), "model").get_api_info()["named_endpoints"]
    return {route: [each["parameter_name"] for each in info["parameters"]] for route, info in endpoints.items()}


def describe():
    commands = [*(name for name in cli.COMMANDS if name != "data"), "data build", "data check"]
    modules = [module.name for module in pkgutil.walk_packages(hf_storal.__path__, "hf_storal.")]
    return {
        "modules": [name for name in modules if not name.endswith("__main__")],
        "names": {name: parameters(name) for name in names()},
        "flags": {command: flags(command) for command in commands},
        "routes": routes(),
    }
