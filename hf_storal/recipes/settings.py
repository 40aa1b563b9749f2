"""Each stage's settings, from a recipe's defaults, its own lines and the command line."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from hf_storal.data.builders.transfer import TRANSFER_TASKS
from hf_storal.errors import UserError
from hf_storal.models import ModelError
from hf_storal.parsing import refuse_unknown
from hf_storal.recipes.grid import Axis, Grid, Settings, Value, read_grid, with_members
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import INPUT_PATHS, defaults_of

TREE_KEYS = ("kind", "parent", "baseline", "row", "column", "published", "grid")
STAGE_NAME = re.compile(r"\w[\w+-]*")


@dataclass(frozen=True)
class Overrides:
    """What the command line changes in a recipe."""

    everywhere: dict[str, Any] = field(default_factory=dict)
    by_stage: list[tuple[str, str, Any]] = field(default_factory=list)  # a pattern of names, a key, a value
    data_dirs: dict[str, str] = field(default_factory=dict)  # by data set
    seeds: list[int] | None = None

    @property
    def keys(self) -> frozenset[str]:
        sources = ["data_dir", "sample", "transfer_tasks"] if self.data_dirs else []
        return frozenset([*self.everywhere, *(key for _, key, _ in self.by_stage), *sources])


@contextlib.contextmanager
def naming_errors(place: object) -> Iterator[None]:
    """Put the recipe's or the stage's name before a mistake's message."""
    try:
        yield
    except (UserError, ModelError) as error:
        raise UserError(f"{place}: {error}") from error


def matching(pattern: str, names: list[str]) -> list[str]:
    found = [name for name in names if fnmatchcase(name, pattern)]
    if not found:
        raise UserError(f"no stage matches {pattern!r}; the stages are {', '.join(dict.fromkeys(names))}")
    return found


def mapping(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UserError(f"{name} must hold lines of `name: value`")
    return {str(key): item for key, item in value.items()}


def read_stages(content: dict[str, Any], home: Path | None, overrides: Overrides) -> dict[str, Settings]:
    """The defaults, those for its kind, its own, and then the overrides. Paths are tried from `home` first."""
    defaults = mapping(content.get("defaults") or {}, "defaults")
    by_kind = {kind: mapping(defaults.pop(kind, {}), f"defaults.{kind}") for kind in KINDS}
    known = {key for kind in KINDS for key in defaults_of(kind)}
    shared_grid = read_grid(content.get("grid", {}), "")
    refuse_unknown([*defaults, *overrides.everywhere, *(axis.key for axis in shared_grid)], known)
    stages = {}
    for name, given in mapping(content.get("stages") or None, "stages").items():
        with naming_errors(f"stage {name}"):
            own = mapping(given, "it")
            if not STAGE_NAME.fullmatch(name):
                raise UserError("a name takes only letters, digits, _, + and -")
            kind = str(own.get("kind"))
            if kind not in KINDS:
                raise UserError(f"kind must be one of {', '.join(KINDS)}")
            if own.get("parent") and own.get("model_name_or_path"):
                raise UserError("it has both a parent and a model_name_or_path")
            settings = layered(applicable(defaults, kind), by_kind[kind], own)
            members = with_members(settings, partial(stage_or_path, home, content["stages"]))
            settings = {key: located(home, key, value) for key, value in settings.items()} | members
            settings["grid"] = grid_of(name, own, shared_grid, by_kind[kind], home)
            stages[name] = settings
    if idle := [axis.key for axis in shared_grid if not any(axis in each["grid"] for each in stages.values())]:
        raise UserError(f"grid: no stage takes its {idle[0]}, since each has its own or no such setting")
    apply_overrides(stages, overrides)
    return stages


def apply_overrides(stages: dict[str, Settings], overrides: Overrides) -> None:
    for settings in stages.values():
        overrule(settings, applicable(overrides.everywhere, settings["kind"]))
    for dataset, data_dir in overrides.data_dirs.items():
        users = [settings for settings in stages.values() if settings.get("dataset_name") == dataset]
        mixers = [settings for settings in stages.values() if dataset in tasks_of(settings)]
        if not users and not mixers:
            raise UserError(f"--data_dir names {dataset!r}, which no stage uses as its dataset_name or as a task")
        for settings in users:
            overrule(settings, {"data_dir": data_dir, "sample": False})
        for settings in mixers:
            settings["transfer_tasks"] = list((tasks_of(settings) | {dataset: f"{dataset}={data_dir}"}).values())
    for pattern, key, value in overrides.by_stage:
        for name in matching(pattern, list(stages)):
            overrule(stages[name], {key: value})


def tasks_of(settings: dict[str, Any]) -> dict[str, Any]:
    tasks = settings.get("transfer_tasks")
    return {str(task).partition("=")[0]: task for task in tasks} if isinstance(tasks, list) else {}


def grid_of(name: str, own: dict[str, Any], shared: Grid, for_kind: dict[str, Any], home: Path | None) -> Grid:
    """A stage's own axes, and those of the recipe's that it would take as defaults."""
    grid, known = read_grid(own.get("grid", {}), name), defaults_of(own["kind"])
    for key in (axis.key for axis in grid):
        if key in (*TREE_KEYS, "members") or (key == "model_name_or_path" and own.get("parent")):
            raise UserError(f"grid: {key} shapes the tree, so it can't vary here; write a stage for each value")
        refuse_unknown([key], known)
    fixed = {*own, *for_kind, *(axis.key for axis in grid), *(["model_name_or_path"] if own.get("parent") else [])}
    grid = {axis: values for axis, values in shared.items() if axis.key in known.keys() - fixed} | grid
    return {
        axis: [Value(value.written, located(home, axis.key, value.written)) for value in values]
        for axis, values in grid.items()
    }


def overrule(settings: dict[str, Any], changes: dict[str, Any]) -> None:
    """A value from the command line also takes the place of an axis."""
    if "grid" in changes:
        raise UserError("a grid is written in the recipe, not on the command line")
    grid: dict[Axis, Any] = settings["grid"]
    settings.update(changes, grid={axis: values for axis, values in grid.items() if axis.key not in changes})


def stage_or_path(home: Path | None, stages: dict[str, Any], model: str) -> str:
    return str(beside(home, model)) if home and model not in stages else model


def located(home: Path | None, key: str, value: Any) -> Any:
    return beside(home, value) if key in INPUT_PATHS and value and home else value


def beside(home: Path, path: Any) -> Any:
    """A path, or each of several, from the recipe's folder if it is there."""
    if isinstance(path, list):
        return [beside(home, each) for each in path]
    task, equals, folder = str(path).partition("=")
    if task in TRANSFER_TASKS and equals:
        return f"{task}={beside(home, folder)}"
    return str(home / str(path)) if (home / str(path)).exists() else path


def layered(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later layers overrule. No epochs means no training, unless a later layer asks for steps."""
    settings: dict[str, Any] = {}
    for layer in layers:
        if settings.get("num_train_epochs") == 0 and layer.get("max_steps") not in (None, 0, -1):
            del settings["num_train_epochs"]
        settings |= layer
    return settings


def applicable(settings: dict[str, Any], kind: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in defaults_of(kind)}
