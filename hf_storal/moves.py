"""Released module paths whose contents now live elsewhere. They keep importing through this one table."""

import importlib
import importlib.abc
import importlib.machinery
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

PACKAGE = "hf_storal."
# A released path, and the places that hold its names now, between spaces.
MOVES = {
    "app": "serving.page",
    "cli.choice": "cli.stage:commands.choice",
    "cli.continual": "cli.stage:commands.continual",
    "cli.transfer": "cli.stage:commands.transfer",
    "data.ablations": "data.tasks.ablations",
    "data.antonyms": "data.tasks.antonyms",
    "data.builders.atomic_en": "data.builders.atomic.english",
    "data.builders.atomic_files": "data.builders.atomic.files",
    "data.builders.atomic_zh": "data.builders.atomic.chinese",
    "data.builders.classics": "data.builders.four_five.classics",
    "data.builders.classics_upstream": "data.builders.four_five.upstream",
    "data.builders.english_grammar": "data.builders.atomic.english_grammar",
    "data.building": "data.builders.building",
    "data.card": "data.builders.card",
    "data.check": "data.files.check",
    "data.choices": "data.files.choices",
    "data.classification": "data.files.classification",
    "data.columns": "data.files.columns",
    "data.decoding": "data.files.decoding",
    "data.downloading": "data.builders.downloading",
    "data.folder": "data.builders.folder",
    "data.formats": "data.files.formats",
    "data.formats.delimited": "data.files.formats.delimited",
    "data.formats.grid": "data.files.formats.grid",
    "data.formats.json_files": "data.files.formats.json_files",
    "data.formats.parquet": "data.files.formats.parquet",
    "data.formats.plain": "data.files.formats.plain",
    "data.formats.storal": "data.files.formats.storal",
    "data.formats.workbook": "data.files.formats.workbook",
    "data.held_out": "data.tasks.held_out",
    "data.hub_data": "data.builders.hub_data",
    "data.labels": "data.files.labels",
    "data.layout": "data.files.choice_columns",
    "data.options": "data.files.read_options",
    "data.overlap": "data.text.overlap",
    "data.pair_tasks": "data.tasks.pair_tasks",
    "data.reading": "data.files.reading",
    "data.record": "data.files.cells",
    "data.retellings": "data.text.retellings",
    "data.tasks": "data.tasks.cpt_and_pref",
    "data.text": "data.text.words",
    "data.topics": "data.text.topics",
    "models": "inference.loading",
    "models.backbone": "inference.backbone",
    "models.causal": "models.modeling_causal_moral_choice",
    "models.configuration_moral_choice": (
        "models models.modeling_t5_moral_choice models.modeling_encoder_moral_choice models.scorer_nli"
    ),
    "models.cpu_linear": "inference.cpu_linear",
    "models.likelihood_layout": "models.scorer_likelihood models.layouts",
    "models.loading": "inference.loading",
    "models.t5_blocks": "inference.t5_blocks",
    "models.tokenizer_loading": "inference.tokenizer_loading",
    "training.base_trainer": "training.stage_trainer training.starting",
    "training.configs": (
        "training.stage_config training.choice_config training.continual_config training.transfer_config"
    ),
    "training.folders": "stages.folders stages.outputs",
    "training.lineage": "stages.lineage stages.overlaps",
    "training.options": "stages.options",
    "training.rehearsal": "recipes.runner",
    "training.results": "stages.results",
    "training.stage": "stages.running stages.options",
}


def moved_names(path: str) -> Callable[[str], Any]:
    """The `__getattr__` of a released module, which finds each name where it is now."""

    def find(name: str) -> Any:
        if f"{path}.{name}".removeprefix(PACKAGE) in MOVES:
            return importlib.import_module(f"{path}.{name}")
        places = MOVES.get(path.removeprefix(PACKAGE), "").split()
        homes = (pkgutil.resolve_name(PACKAGE + place) for place in places)
        if name == "__all__":
            return sorted({key for home in homes for key in vars(home) if not key.startswith("_")})
        for home in () if name.startswith("__") else homes:
            if hasattr(home, name):
                return getattr(home, name)
        raise AttributeError(f"module {path!r} has no attribute {name!r}")

    return find


class MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:  # type: ignore[override]
        if not (name.startswith(PACKAGE) and name.removeprefix(PACKAGE) in MOVES):
            return None
        has_children = any(f"{PACKAGE}{path}".startswith(f"{name}.") for path in MOVES)
        return importlib.machinery.ModuleSpec(name, self, is_package=has_children)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = moved_names(module.__name__)


sys.meta_path.append(MovedModules())  # last, so that it is asked only for a path that has no file
