"""A recipe's stages in the order that they run, one step for each seed and each cell of a grid."""

from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from hf_storal.errors import UserError
from hf_storal.recipes.grid import Settings, cell_count, expand, member_names, with_members
from hf_storal.recipes.settings import TREE_KEYS, naming_errors
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import Stage
from hf_storal.store.records import RunEntry

MAX_STAGES = 5000
MAX_CHAIN = 100


@dataclass(frozen=True)
class Step:
    entry: RunEntry
    stage: Stage
    parent: "Step | None"
    members: tuple["Step", ...] = ()  # the stages that a blend is made of, or that teach a student

    @property
    def needs(self) -> list["Step"]:
        return [*filter(None, [self.parent]), *self.members]

    @property
    def chain(self) -> list["Step"]:
        return [*(self.parent.chain if self.parent else []), self]


def in_order(stages: dict[str, Settings]) -> list[str]:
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


def make_steps(stages: dict[str, Settings], seeds: Any, folder: Path, chosen: frozenset[str] | None) -> list[Step]:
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
            with naming_errors(f"stage {name}"):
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
    """A blend's member, or a teacher, may be a stage's name."""
    steps = {name: earlier[name] for name in member_names(settings) if name in stages and name in earlier}
    folders = {name: str(step.stage.options["output_dir"]) for name, step in steps.items()}
    return settings | with_members(settings, lambda name: folders.get(name, name)), tuple(steps.values())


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
