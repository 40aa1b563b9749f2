"""Check a whole recipe, then run it."""

import contextlib
import gc
import logging
from dataclasses import replace

from accelerate import PartialState

from hf_storal.errors import UserError
from hf_storal.evaluation.report import delete_report, has_report
from hf_storal.evaluation.summary import summarize
from hf_storal.hub.pushing import check_credentials, stage_repo_id
from hf_storal.inference.open import load_pipeline
from hf_storal.recipes.checking import check_models, warn_of_blind_grids
from hf_storal.recipes.recipe import Recipe
from hf_storal.recipes.settings import naming_errors
from hf_storal.recipes.state import Rows, is_current
from hf_storal.recipes.steps import Step
from hf_storal.stages.folders import locked
from hf_storal.stages.kind import Prepared
from hf_storal.stages.options import Stage
from hf_storal.stages.running import check_settings, check_stage, folder_of, run_prepared
from hf_storal.store.output_folder import OutputFolder
from hf_storal.store.records import RUN_FILE, RunRecord

logger = logging.getLogger(__name__)

# In seconds. Workers hold the run's lock only to write its record, and a stage's for as long as it trains.
RECORD_PATIENCE, STAGE_PATIENCE = 60, float("inf")


def with_destination(recipe: Recipe, step: Step, namespace: str | None) -> Stage:
    stage = step.stage
    if not stage.options.get("push_to_hub"):
        return stage
    owner = namespace or check_credentials(stage.config.hub_token)
    repo_id = stage_repo_id(owner, recipe.record(recipe.steps), step.entry)
    return replace(stage, options=stage.options | {"hub_model_id": repo_id})


def check_recipe(recipe: Recipe, steps: list[Step], namespace: str | None, rows: Rows) -> list[Prepared]:
    checked = []
    for step in steps:
        with naming_errors(f"stage {step.entry.name}"):
            stage = with_destination(recipe, step, namespace)
            check_settings(stage)
            checked.append(check_stage(stage, rows.load(step), check_models(step, rows)))
    warn_of_blind_grids(steps, rows)
    return checked


def is_stored(record: RunRecord, recipe: Recipe) -> bool:
    with contextlib.suppress(UserError):
        return record == RunRecord.load(recipe.folder)
    return False


def run_recipe(
    recipe: Recipe, only: list[str] | None = None, namespace: str | None = None, shard: tuple[int, int] | None = None
) -> None:
    """`shard` is this worker's number, from 0, and the count of workers that share the folder."""
    steps, rows = recipe.select(only), Rows()
    steps = recipe.share(steps, *shard) if shard else steps
    output = OutputFolder(recipe.folder)
    output.refuse_foreign(RUN_FILE)

    def write_record() -> None:
        # A result from older settings or an older parent stays on disk until it is redone, but out of the table.
        with locked(output, RECORD_PATIENCE) if shard else contextlib.nullcontext():
            if PartialState().is_main_process:
                has_result = {step.entry.folder: folder_of(step.stage).is_finished for step in recipe.steps}
                shown = [step for step in recipe.steps if not has_result[step.entry.folder] or is_current(step, rows)]
                record = recipe.record(shown)
                if not is_stored(record, recipe):
                    delete_report(recipe.folder)
                record.save(recipe.folder)

    with contextlib.nullcontext() if shard else locked(output):
        logger.info("checking %d stages", len(steps))
        checked = check_recipe(recipe, steps, namespace, rows)
        for step in recipe.steps:
            rows.load_if_finished(step)
        had_report = has_report(recipe.folder)
        write_record()
        for number, (step, prepared) in enumerate(zip(steps, checked, strict=True), 1):
            logger.info("[%d/%d] %s", number, len(steps), step.entry.folder)
            try:
                with naming_errors(f"stage {step.entry.name}"):
                    run_prepared(prepared, STAGE_PATIENCE if shard else 0)
            finally:
                write_record()
            gc.collect()  # a trainer and its model refer to each other
        if had_report and not has_report(recipe.folder) and PartialState().is_main_process:
            logger.info("the report was out of date and is gone; `hf-storal report %s` writes it", recipe.folder)


def try_examples(recipe: Recipe) -> list[str]:
    """Each example's story, and its candidates as the stage ranks them."""
    shown = []
    for example in recipe.examples:
        name = str(example["stage"])
        name = next((winner for winner, stage in summarize(recipe.folder).winners.items() if stage == name), name)
        step = next((step for step in recipe.steps if step.entry.name == name), None)
        if step and is_current(step, {}):
            ranking = load_pipeline(folder_of(step.stage).path)(example)
            lines = [f"  {choice['score']:6.1%}  {choice['candidate']}" for choice in ranking]
            shown.append("\n".join([f"A new story, for {step.entry.folder}:", example["story"].strip(), *lines]))
    return shown
