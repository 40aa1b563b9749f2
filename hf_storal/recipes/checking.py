"""What can be found wrong with a recipe's stages before any of them trains."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders.building import BUILDERS
from hf_storal.data.builders.transfer import TRANSFER_TASKS
from hf_storal.data.files.formats import checked_path
from hf_storal.data.loading import StageData
from hf_storal.data.several_tasks import task_sources
from hf_storal.data.sources import is_hub_id
from hf_storal.errors import UserError
from hf_storal.inference.export.folder import is_exported
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.open import find_blends
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.models import ModelError
from hf_storal.recipes.recipe import Recipe, Step
from hf_storal.recipes.state import Rows, is_current
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import Stage
from hf_storal.stages.running import check_data, check_settings, trainer_class
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.records import RUN_FILE
from hf_storal.training.starting import open_backbone

logger = logging.getLogger(__name__)

WEIGHTS = ("*.safetensors", "*.bin")


def rehearse(stage: Stage, data: StageData, root: Stage, parent_data: StageData | None) -> None:
    """Before any earlier stage trains. `root` starts the chain, all of whose checkpoints share its tokenizer."""
    backbone = open_backbone(root.model, root.config)
    if parent_data:  # what the parent's checkpoint will say of its head
        backbone.stored = {"id2label": dict(enumerate(parent_data.label_names or []))}
    sources = data.rows_by_file or {stage.source(split): rows for split, rows in data.splits.items()}
    trainer_class(stage, data).rehearse(backbone, stage.config, sources, "train" in data.splits)


def rehearse_step(step: Step, rows: Rows) -> None:
    """As far as its rows, and its parent's, are at hand. Seeds differ in nothing that this looks at."""
    if step.entry.name in rows.rehearsed or is_current(step, rows):
        return
    if step.stage.model and not step.parent:
        open_backbone(step.stage.model, step.stage.config)
        check_weights(Path(step.stage.model))
    made_later = {str(member.stage.options["output_dir"]) for member in step.members}
    for name in KINDS[step.stage.kind].other_models(step.stage.config):
        if (member := Member.parse(name)).model not in made_later and not member.is_registered:
            check_model(member.model, step.stage.config.hub_token)
    data, parent_data = rows.get(step.entry.folder), rows.get(step.parent.entry.folder) if step.parent else None
    if KINDS[step.stage.kind].trainers and data and (parent_data or not step.parent):
        rehearse(step.stage, data, step.chain[0].stage, parent_data)
    rows.rehearsed.add(step.entry.name)


def check_model(name: str, token: str | None) -> None:
    """From its config and tokenizer, so that no weights are downloaded."""
    if not (is_exported(name) or find_blends(name)):
        Backbone(name, token=token)
        check_weights(Path(name))


def check_weights(folder: Path) -> None:
    if folder.is_dir() and not any(path for pattern in WEIGHTS for path in folder.glob(pattern)):
        raise UserError(f"{folder}: no weights here, so it is not a model")


def needs_download(args: DataArguments) -> bool:
    if args.transfer_tasks:
        return any(map(needs_download, task_sources(args).values()))
    name = args.dataset_name
    if not name or args.data_dir or args.sample or Path(name).exists():
        return False
    if name in TRANSFER_TASKS:
        return not args.files
    return BUILDERS[name].DOWNLOADS if name in BUILDERS else is_hub_id(name)


def warn_of_missing_folders(steps: list[Step]) -> None:
    """`data/mine` has the form of a Hub id, so only its download can fail."""
    for name in dict.fromkeys(filter(None, (step.stage.data.dataset_name for step in steps))):
        if is_hub_id(name) and Path(name).parent.is_dir() and not Path(name).exists():
            logger.warning("%s: no such folder, so it is taken for a Hub id, which is checked only later", name)


def warn_of_blind_grids(steps: list[Step], rows: Rows) -> None:
    blind = [
        step.entry.grid_of
        for step in steps
        if (data := rows.get(step.entry.folder)) and "test" in data.splits and "validation" not in data.splits
    ]
    for name in dict.fromkeys(filter(None, blind)):
        logger.warning("stage %s has no validation rows, so its grid gets no winner; test rows never choose one", name)


def find_problems(recipe: Recipe, steps: list[Step], rows: Rows) -> dict[str, list[str]]:
    """All that would stop the run, each with the stages that it stops. No data set or weights are downloaded."""
    OutputFolder(recipe.folder).refuse_foreign(RUN_FILE)
    problems: dict[str, dict[str, None]] = {}

    def check_rows(step: Step) -> None:
        if rows.load_if_finished(step) or not needs_download(step.stage.data):
            check_data(step.stage, rows.load(step))

    for step in steps:
        files = [partial(checked_path, path) for paths in step.stage.data.paths.values() for path in paths]
        checks: list[Any] = [partial(check_settings, step.stage), *files, partial(check_rows, step)]
        for check in [*checks, partial(rehearse_step, step, rows)]:
            try:
                check()
            except (UserError, ModelError) as error:
                problems.setdefault(str(error), {})[step.entry.grid_of or step.entry.name] = None
    warn_of_blind_grids(steps, rows)
    warn_of_missing_folders(steps)
    return {problem: list(names) for problem, names in problems.items()}
