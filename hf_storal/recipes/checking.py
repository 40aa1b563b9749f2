"""What can be found wrong with a recipe's stages before any of them trains."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders.building import BUILDERS
from hf_storal.data.builders.transfer import TRANSFER_TASKS
from hf_storal.data.files.formats import checked_path
from hf_storal.data.several_tasks import task_sources
from hf_storal.data.sources import is_hub_id
from hf_storal.errors import UserError
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.hub_files import is_exported
from hf_storal.inference.open import find_blends
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.models import ModelError
from hf_storal.recipes.recipe import Recipe
from hf_storal.recipes.state import Rows, is_current
from hf_storal.recipes.steps import Step
from hf_storal.stages.kind import Ancestry
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.running import check_settings, prepare_stage
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.records import RUN_FILE
from hf_storal.training.starting import open_backbone

logger = logging.getLogger(__name__)

WEIGHTS = ("*.safetensors", "*.bin")


def check_models(step: Step, rows: Rows) -> Ancestry | None:
    """Those that no earlier stage makes. Returns what to check the step's rows against, if that is due and known."""
    if step.entry.name in rows.checked or is_current(step, rows):  # seeds differ in nothing that this looks at
        return None
    rows.checked.add(step.entry.name)
    if step.stage.model and not (step.parent or Member(step.stage.model).is_server):
        open_backbone(step.stage.model, step.stage.config)
        check_weights(Path(step.stage.model))
    made_later = {str(member.stage.options["output_dir"]) for member in step.members}
    for name in KINDS[step.stage.kind].other_models(step.stage.config):
        if (member := Member.parse(name)).model not in made_later and (member.is_local or member.is_on_hub):
            check_model(member.model, step.stage.config.hub_token)
    parent_data = rows.get(step.parent.entry.folder) if step.parent else None
    return Ancestry(step.chain[0].stage, parent_data) if parent_data or not step.parent else None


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

    @contextlib.contextmanager
    def noting(step: Step) -> Iterator[None]:
        try:
            yield
        except (UserError, ModelError) as error:
            problems.setdefault(str(error), {})[step.entry.grid_of or step.entry.name] = None

    for step in steps:
        with noting(step):
            check_settings(step.stage)
        for path in (path for paths in step.stage.data.paths.values() for path in paths):
            with noting(step):
                checked_path(path)
        with noting(step):
            if not rows.load_if_finished(step) and not needs_download(step.stage.data):
                rows.load(step)
        ancestry = None
        with noting(step):
            ancestry = check_models(step, rows)
        with noting(step):
            if data := rows.get(step.entry.folder):
                prepare_stage(step.stage, data, ancestry)
    warn_of_blind_grids(steps, rows)
    warn_of_missing_folders(steps)
    return {problem: list(names) for problem, names in problems.items()}
