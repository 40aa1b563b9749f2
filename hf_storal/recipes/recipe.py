"""A recipe file, read into the stages that it describes, parents first."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from hf_storal.data.builders.transfer import TRANSFER_TASKS
from hf_storal.errors import UserError
from hf_storal.models import ModelError
from hf_storal.parsing import read_yaml, refuse_unknown
from hf_storal.recipes.grid import Axis, Grid, Value, cell_count, expand, member_names, read_grid
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import INPUT_PATHS, Stage, defaults_of
from hf_storal.store.records import RunEntry, RunRecord

BUNDLED = Path(__file__).parent / "bundled"
RECIPE_KEYS = ("description", "citation", "seeds", "grid", "defaults", "templates", "stages", "examples")
TREE_KEYS = ("kind", "parent", "baseline", "row", "column", "published", "grid")
MAX_STAGES = 5000
MAX_CHAIN = 100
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


@dataclass(frozen=True)
class Step:
    entry: RunEntry
    stage: Stage
    parent: "Step | None"
    members: tuple["Step", ...] = ()  # the stages that a blend is made of

    @property
    def needs(self) -> list["Step"]:
        return [*filter(None, [self.parent]), *self.members]

    @property
    def chain(self) -> list["Step"]:
        return [*(self.parent.chain if self.parent else []), self]


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    citation: str
    folder: Path
    steps: list[Step]
    examples: list[dict[str, Any]]  # stage, story and candidates: tried when the run ends

    def record(self, steps: list[Step]) -> RunRecord:
        return RunRecord(self.name, self.description, self.citation, [step.entry for step in steps])

    def select(self, patterns: list[str] | None) -> list[Step]:
        """The stages whose names match, with their ancestors."""
        if not patterns:
            return self.steps
        known = [name for step in self.steps for name in (step.entry.grid_of, step.entry.name) if name]
        names = {name for pattern in patterns for name in matching(pattern, known)}
        return self.with_ancestors([step for step in self.steps if names & {step.entry.name, step.entry.grid_of}])

    def share(self, steps: list[Step], number: int, workers: int) -> list[Step]:
        """One worker's part of the stages that no other builds on, with their ancestors. Neighbours share the most."""
        needed = {earlier.entry.folder for step in steps for earlier in step.needs}
        last = [step for step in steps if step.entry.folder not in needed]
        return self.with_ancestors([step for at, step in enumerate(last) if at * workers // len(last) == number])

    def with_ancestors(self, steps: list[Step]) -> list[Step]:
        wanted = {step.entry.folder for step in steps}
        for step in reversed(self.steps):
            wanted |= {earlier.entry.folder for earlier in step.needs if step.entry.folder in wanted}
        return [step for step in self.steps if step.entry.folder in wanted]


@contextlib.contextmanager
def blaming(place: object) -> Iterator[None]:
    try:
        yield
    except (UserError, ModelError) as error:
        raise UserError(f"{place}: {error}") from error


def matching(pattern: str, names: list[str]) -> list[str]:
    found = [name for name in names if fnmatchcase(name, pattern)]
    if not found:
        raise UserError(f"no stage matches {pattern!r}; the stages are {', '.join(dict.fromkeys(names))}")
    return found


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.yaml"))


def load_recipe(source: str | Path, output_dir: str | Path | None = None, overrides: Overrides | None = None) -> Recipe:
    path = BUNDLED / f"{source}.yaml" if source in bundled_names() else Path(source)
    if not path.is_file():
        raise UserError(f"{source}: no such file, and the bundled recipes are {', '.join(bundled_names())}")
    content, overrides = read_yaml(path), overrides or Overrides()
    folder = Path(output_dir or Path("runs") / path.stem).expanduser()
    with blaming(source):
        refuse_unknown(content, RECIPE_KEYS)
        stages = read_stages(content, path.parent, overrides)
        steps = plan(
            stages, overrides.seeds or content.get("seeds"), folder, overrides.keys if path.parent == BUNDLED else None
        )
        examples = read_examples(content.get("examples") or [], stages)
    return Recipe(
        path.stem, str(content.get("description", "")), str(content.get("citation", "")), folder, steps, examples
    )


def mapping(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UserError(f"{name} must hold lines of `name: value`")
    return {str(key): item for key, item in value.items()}


def read_stages(content: dict[str, Any], home: Path, overrides: Overrides) -> dict[str, dict[str, Any]]:
    """Each stage's whole settings: the defaults, those for its kind, its own, and then the overrides."""
    defaults = mapping(content.get("defaults") or {}, "defaults")
    by_kind = {kind: mapping(defaults.pop(kind, {}), f"defaults.{kind}") for kind in KINDS}
    known = {key for kind in KINDS for key in defaults_of(kind)}
    shared_grid = read_grid(content.get("grid", {}), "")
    refuse_unknown([*defaults, *overrides.everywhere, *(axis.key for axis in shared_grid)], known)
    stages = {}
    for name, given in mapping(content.get("stages") or None, "stages").items():
        with blaming(f"stage {name}"):
            own = mapping(given, "it")
            if not STAGE_NAME.fullmatch(name):
                raise UserError("a name takes only letters, digits, _, + and -")
            kind = str(own.get("kind"))
            if kind not in KINDS:
                raise UserError(f"kind must be one of {', '.join(KINDS)}")
            if own.get("parent") and own.get("model_name_or_path"):
                raise UserError("it has both a parent and a model_name_or_path")
            settings = layered(applicable(defaults, kind), by_kind[kind], own)
            settings = {key: located(home, key, value) for key, value in settings.items()}
            settings["grid"] = grid_of(name, own, shared_grid, by_kind[kind], home)
            if home != BUNDLED and isinstance(settings.get("members"), list):
                parts = (str(member).partition(":") for member in settings["members"])
                settings["members"] = [
                    "".join([model if model in content["stages"] else beside(home, model), *rest])
                    for model, *rest in parts
                ]
            stages[name] = settings
    if idle := [axis.key for axis in shared_grid if not any(axis in each["grid"] for each in stages.values())]:
        raise UserError(f"grid: no stage takes its {idle[0]}, since each has its own or no such setting")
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
    return stages


def tasks_of(settings: dict[str, Any]) -> dict[str, Any]:
    tasks = settings.get("transfer_tasks")
    return {str(task).partition("=")[0]: task for task in tasks} if isinstance(tasks, list) else {}


def grid_of(name: str, own: dict[str, Any], shared: Grid, for_kind: dict[str, Any], home: Path) -> Grid:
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


def located(home: Path, key: str, value: Any) -> Any:
    return beside(home, value) if key in INPUT_PATHS and value and home != BUNDLED else value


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


def in_order(stages: dict[str, dict[str, Any]]) -> list[str]:
    """The file's order, except that a parent moves before its children."""
    for name, settings in stages.items():
        for link in ("parent", "baseline"):
            if settings.get(link) is not None:
                settings[link] = str(settings[link])
                if settings[link] not in stages:
                    raise UserError(f"stage {name}: its {link} {settings[link]!r} is not a stage")
    parents = {name: [settings["parent"]] if settings.get("parent") else [] for name, settings in stages.items()}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        raise UserError(f"these stages are their own ancestors: {' -> '.join(error.args[1])}") from None

    def lineage(name: str) -> list[str]:
        chain = [name]
        while parents[chain[0]]:
            chain.insert(0, parents[chain[0]][0])
            if len(chain) > MAX_CHAIN:
                raise UserError(f"stage {name}: a chain has at most {MAX_CHAIN} stages")
        return chain

    return list(dict.fromkeys(ancestor for name in stages for ancestor in lineage(name)))


def plan(stages: dict[str, dict[str, Any]], seeds: Any, folder: Path, chosen: frozenset[str] | None) -> list[Step]:
    if seeds is not None and not (isinstance(seeds, list) and seeds and all(type(seed) is int for seed in seeds)):
        raise UserError("seeds must be a list of whole numbers, such as [1, 2, 3]")
    too_many = UserError(f"a run has at most {MAX_STAGES:,} stages, counting each seed and each cell of a grid")
    if len(stages) > MAX_STAGES:
        raise too_many
    stages = {name: stages[name] for name in in_order(stages)}
    if cell_count(stages) * len(seeds or [None]) > MAX_STAGES:
        raise too_many
    places = {name: place for place, name in enumerate(stages)}
    for name, settings in stages.items():
        if late := [member for member in member_names(settings) if places.get(member, -1) >= places[name]]:
            raise UserError(f"stage {name}: its member {late[0]} must come before it")
    cells = expand(stages)
    steps: list[Step] = []
    for seed in seeds or [None]:
        at_seed: dict[str, Step] = {}
        for name, cell in cells.items():
            with blaming(f"stage {name}"):
                settings, members = with_member_folders(cell, cells, at_seed)
                step = make_step(name, settings, seed, at_seed.get(settings.get("parent", "")), folder)
                at_seed[name] = replace(step, stage=replace(step.stage, chosen=chosen), members=members)
        steps += at_seed.values()
    if len({step.entry.folder.casefold() for step in steps}) < len(steps):
        raise UserError("two stages would share a folder; seeds, and names apart from their case, must differ")
    return steps


def with_member_folders(
    settings: dict[str, Any], stages: dict[str, Any], earlier: dict[str, Step]
) -> tuple[dict[str, Any], tuple[Step, ...]]:
    """A blend's member may be a stage's name."""
    if not isinstance(settings.get("members"), list):
        return settings, ()
    members, steps = [], []
    for member in map(str, settings["members"]):
        name, colon, scoring = member.partition(":")
        steps += [earlier[name]] if name in stages else []
        members.append(f"{earlier[name].stage.options['output_dir']}{colon}{scoring}" if name in stages else member)
    return settings | {"members": members}, tuple(steps)


def make_step(name: str, settings: dict[str, Any], seed: int | None, parent: Step | None, folder: Path) -> Step:
    options = {key: value for key, value in settings.items() if key not in TREE_KEYS}
    for key in ("output_dir", "hub_model_id"):
        if key in options:
            raise UserError(f"{key} follows from the stage's name, so a recipe can't set it")
    if seed is not None and "seed" in options:
        raise UserError("the recipe has seeds, so a single seed can't be set; use --seeds")
    if not isinstance(settings.get("published"), int | float | None):
        raise UserError("published must be a number: the paper's accuracy in percent")
    subfolder = name if seed is None else f"{name}-seed{seed}"
    options |= {"output_dir": folder / subfolder} | ({} if seed is None else {"seed": seed})
    if parent and not (KINDS[parent.stage.kind].has_checkpoint and KINDS[settings["kind"]].has_checkpoint):
        raise UserError("a blend has members and no network, so it neither has a parent nor is one")
    if parent:
        options |= {"model_name_or_path": folder / parent.entry.folder, "model_revision": None}
    stage = Stage.parse(settings["kind"], options)
    data = stage.data
    sources = data.transfer_tasks or [data.dataset_name or list(data.files.values())[-1]]  # the scored file
    task = data.task or data.dataset_config_name or " + ".join(Path(name.partition("=")[0]).stem for name in sources)
    grid_name, values = settings.get("grid") or (None, {})
    entry = RunEntry(
        name=name,
        seed=stage.config.seed,
        folder=subfolder,
        kind=stage.kind,
        model=str(settings.get("row", name)),
        task=str(settings.get("column", task)),
        parent=settings.get("parent"),
        baseline=settings.get("baseline"),
        published=settings.get("published"),
        grid_of=grid_name,
        grid=values,
    )
    return Step(entry, stage, parent)


def read_examples(examples: Any, stages: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    for example in examples if isinstance(examples, list) else [None]:
        if not isinstance(example, dict) or example.keys() != {"stage", "story", "candidates"}:
            raise UserError("examples is a list, and each has a stage, a story and candidates")
        if stages.get(str(example["stage"]), {}).get("kind") not in [
            name for name in KINDS if KINDS[name].reads == "choice"
        ]:
            raise UserError(f"examples: {example['stage']!r} is not a choice stage")
    return list(examples)
