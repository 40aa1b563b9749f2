"""A recipe's grids, written out as a stage for each cell."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from hf_storal.errors import UserError
from hf_storal.store.digests import digest_values

TEACHER_KEYS = ("teacher", "teacher_writer")

Settings = dict[str, Any]

LONGEST_VALUE, LONGEST_CELL = 24, 100  # in a folder's name, in bytes


@dataclass(frozen=True)
class Axis:
    """One setting's values. The recipe's own axes have no `owner`, and move together in every stage that takes them."""

    owner: str
    key: str

    def label(self, own: "Grid") -> str:
        """In a stage whose own axes are `own`. It may set the same key as the stages that it builds on."""
        return self.key if self in own else f"{self.owner or 'earlier'}.{self.key}"


@dataclass(frozen=True)
class Value:
    written: Any  # as in the recipe, so that a cell's name does not depend on where the recipe lies
    used: Any

    @property
    def text(self) -> str:
        return (
            self.written if isinstance(self.written, str) else json.dumps(self.written, ensure_ascii=False, default=str)
        )


Grid = dict[Axis, list[Value]]
Cell = dict[Axis, Value]


def read_grid(given: Any, owner: str) -> Grid:
    if not isinstance(given, dict):
        raise UserError("grid must hold lines of `setting: [values]`")
    grid = {}
    for key, values in given.items():
        if key == "seed":
            raise UserError("grid: seeds are averaged, not chosen among; give them as `seeds`")
        if not (isinstance(values, list) and values):
            raise UserError(f"grid: {key} takes a list of values, such as [1, 2]")
        grid[Axis(owner, str(key))] = own = [Value(value, value) for value in values]
        if len({value.text for value in own}) < len(own):
            raise UserError(f"grid: {key} has a value twice")
    return grid


def cell_name(stage: str, own: Grid, cell: Cell) -> str:
    """By its values and not its place, so that a grid can grow without redoing a cell."""
    parts = ",".join(sorted(f"{axis.label(own)}={_plain(value.text, LONGEST_VALUE)}" for axis, value in cell.items()))
    return f"{stage}@{parts if len(parts.encode()) <= LONGEST_CELL else _plain(parts, LONGEST_CELL)}" if cell else stage


def _plain(text: str, limit: int) -> str:
    """Fit for a folder's name on any system, whether or not it tells capitals apart."""
    if re.fullmatch(r"[a-z0-9_.+-]*[a-z0-9]", text) and len(text) <= limit:
        return text
    ending = "-".join(re.findall(r"\w+", text.rpartition("/")[2])).encode()[-limit:].decode(errors="ignore")
    return f"{ending}-{digest_values([text])[:6]}".lstrip("-")


def member_names(settings: Settings) -> list[str]:
    """The models that a stage is made from, beside its parent. Each may be a stage's name."""
    members = settings["members"] if isinstance(settings.get("members"), list) else []
    named = [*members, *(settings[key] for key in TEACHER_KEYS if settings.get(key))]
    return [str(member).partition(":")[0] for member in named]


def with_members(settings: Settings, renamed: Callable[[str], str]) -> Settings:
    """The settings that name those models, with each name changed and its scoring kept."""

    def change(member: Any) -> str:
        name, colon, scoring = str(member).partition(":")
        return renamed(name) + colon + scoring

    members = {"members": list(map(change, settings["members"]))} if isinstance(settings.get("members"), list) else {}
    return members | {key: change(settings[key]) for key in TEACHER_KEYS if settings.get(key)}


def whole_grids(stages: dict[str, Settings]) -> dict[str, Grid]:
    """Each stage's own axes, and those of the stages that it builds on. `stages` come parents first."""
    grids: dict[str, Grid] = {}
    for name, settings in stages.items():
        earlier = [other for other in (settings.get("parent"), *member_names(settings)) if other in grids]
        grids[name] = {axis: values for other in earlier for axis, values in grids[other].items()} | settings["grid"]
    return grids


def cell_count(stages: dict[str, Settings]) -> int:
    return sum(math.prod(map(len, grid.values())) for grid in whole_grids(stages).values())


def expand(stages: dict[str, Settings]) -> dict[str, Settings]:
    """The settings of every cell. Its `grid` is now its stage's name and its values, if it has any."""
    grids = whole_grids(stages)

    def form_of(other: Any, cell: Cell) -> Any:
        """With no cell of these values, the name stands for the grid's winner."""
        if other in grids and grids[other].keys() <= cell.keys():
            return cell_name(other, stages[other]["grid"], {axis: cell[axis] for axis in grids[other]})
        return other

    cells = {}
    for name, settings in stages.items():
        for values in product(*grids[name].values()):
            cell = dict(zip(grids[name], values, strict=True))
            own = settings | {
                link: form_of(settings[link], cell) for link in ("parent", "baseline") if link in settings
            }
            own |= with_members(settings, partial(form_of, cell=cell))
            own |= {axis.key: cell[axis].used for axis in settings["grid"]}
            labelled = {axis.label(settings["grid"]): value.text for axis, value in cell.items()}
            own["grid"] = (name, labelled) if cell else None
            if (full_name := cell_name(name, settings["grid"], cell)) in cells:
                raise UserError(f"two stages or cells would be named {full_name}; rename a stage")
            cells[full_name] = own
    return cells
