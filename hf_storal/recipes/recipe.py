"""A recipe file, read into the stages that it describes, parents first."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_storal.errors import UserError
from hf_storal.parsing import read_yaml, refuse_unknown
from hf_storal.recipes.settings import Overrides, matching, naming_errors, read_stages
from hf_storal.recipes.steps import Step, make_steps
from hf_storal.stages.kinds import KINDS
from hf_storal.store.records import RunRecord

BUNDLED = Path(__file__).parent / "bundled"
RECIPE_KEYS = ("description", "citation", "seeds", "grid", "defaults", "templates", "stages", "examples")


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


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.yaml"))


def load_recipe(source: str | Path, output_dir: str | Path | None = None, overrides: Overrides | None = None) -> Recipe:
    path = BUNDLED / f"{source}.yaml" if source in bundled_names() else Path(source)
    if not path.is_file():
        raise UserError(f"{source}: no such file, and the bundled recipes are {', '.join(bundled_names())}")
    content, overrides = read_yaml(path), overrides or Overrides()
    folder = Path(output_dir or Path("runs") / path.stem).expanduser()
    is_bundled = path.parent == BUNDLED
    with naming_errors(source):
        refuse_unknown(content, RECIPE_KEYS)
        stages = read_stages(content, None if is_bundled else path.parent, overrides)
        seeds = overrides.seeds or content.get("seeds")
        steps = make_steps(stages, seeds, folder, overrides.keys if is_bundled else None)
        examples = read_examples(content.get("examples") or [], stages)
    return Recipe(
        path.stem, str(content.get("description", "")), str(content.get("citation", "")), folder, steps, examples
    )


def read_examples(examples: Any, stages: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    for example in examples if isinstance(examples, list) else [None]:
        if not isinstance(example, dict) or example.keys() != {"stage", "story", "candidates"}:
            raise UserError("examples is a list, and each has a stage, a story and candidates")
        settings = stages.get(str(example["stage"]))
        if not (settings and KINDS[settings["kind"]].reads in ("choice", "distill")):
            raise UserError(f"examples: {example['stage']!r} is not a choice stage")
    return list(examples)
