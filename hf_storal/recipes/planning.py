"""A dry run: the tree of stages, its size, and what would stop it."""

import math
from collections.abc import Iterator

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.recipes.checking import find_problems
from hf_storal.recipes.recipe import Recipe
from hf_storal.recipes.state import TO_RUN, TO_SCORE, Rows, state_of
from hf_storal.recipes.steps import Step

UNKNOWN = "?"


def check_plan(recipe: Recipe, steps: list[Step]) -> tuple[str, UserError | None]:
    """The plan, and an error that names all its problems."""
    rows = Rows()
    problems = find_problems(recipe, steps, rows)
    lines = [f"{_stages(names)}: {problem}" for problem, names in problems.items()]
    if lines[1:]:
        lines = [f"({number}) {line}" for number, line in enumerate(lines, 1)]
    return describe_plan(recipe, steps, rows), UserError(" ".join(lines)) if lines else None


def _stages(names: list[str]) -> str:
    return f"stage {names[0]}" + (f" and {len(names) - 1} more" if names[1:] else "")


def describe_plan(recipe: Recipe, steps: list[Step], rows: Rows) -> str:
    lines, states, counts = [["stage", "kind", "starts from", "data", "rows", "steps", "status"]], [], []
    for step in _as_tree(steps):
        entry, data = step.entry, rows.get(step.entry.folder)
        start = step.parent.entry.folder if step.parent else step.stage.model or "its members"
        size = (len(data.splits.get("train", [])) if data else None, _training_steps(step, data))
        states.append(state_of(step, rows))
        counts += [size[1]] if states[-1] == TO_RUN else []
        name, figures = "  " * (len(step.chain) - 1) + entry.folder, [UNKNOWN if n is None else f"{n:,}" for n in size]
        lines.append([name, entry.kind, start, _source(step), *figures, states[-1]])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([_heading(recipe, steps, states, counts), *table])


def _heading(recipe: Recipe, steps: list[Step], states: list[str], counts: list[int | None]) -> str:
    names, known = {step.entry.name for step in steps}, sum(filter(None, counts))
    parts = [f"{recipe.name}: {len(steps)} stages in {recipe.folder}"]
    if len(names) < len(steps):
        parts.append(f"{len(names)} settings and {len({step.entry.seed for step in steps})} seeds")
    left = f"{len(counts)} left"
    parts.append(left + (f", with {'over ' if None in counts else ''}{known:,} training steps" if known else ""))
    return "; ".join(parts + ([f"{states.count(TO_SCORE)} only need scoring"] if TO_SCORE in states else []))


def _as_tree(steps: list[Step]) -> Iterator[Step]:
    children: dict[str | None, list[Step]] = {}
    for step in steps:
        children.setdefault(step.parent.entry.folder if step.parent else None, []).append(step)

    def under(parent: str | None) -> Iterator[Step]:
        for step in children.get(parent, []):
            yield step
            yield from under(step.entry.folder)

    return under(None)


def _source(step: Step) -> str:
    data = step.stage.data
    source = "/".join(filter(None, [data.dataset_name, data.dataset_config_name]))
    source = source or " + ".join(data.transfer_tasks or next(iter(data.paths.values())))
    return source + (" (sample)" if data.sample else "")


def _training_steps(step: Step, data: StageData | None) -> int | None:
    """Unknown for rows that are not at hand, and for text, which is cut into blocks as the stage begins."""
    config = step.stage.config
    if config.num_train_epochs == 0 or (data and "train" not in data.splits):
        return 0
    if config.max_steps > 0:
        return int(config.max_steps)
    if not data or data.kind == "text":
        return None
    batch = config.per_device_train_batch_size * config.world_size * config.gradient_accumulation_steps
    return int(math.ceil(config.num_train_epochs * math.ceil(len(data.splits["train"]) / batch)))
