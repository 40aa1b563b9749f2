"""Check a whole recipe, then run it."""

import contextlib
import gc
import logging
from collections.abc import Mapping
from dataclasses import replace

from accelerate import PartialState

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.evaluation.report import delete_report, own_reports
from hf_storal.hub.pushing import check_credentials, stage_repo_id
from hf_storal.inference.loading import load_pipeline
from hf_storal.recipes.recipe import Recipe, Step, blaming
from hf_storal.records import RUN_FILE, RunRecord
from hf_storal.stages.folders import locked, refuse_foreign
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import Stage
from hf_storal.stages.running import check_stage, claim_of, folder_of, run_stage, stage_data, trainer_class
from hf_storal.training.starting import open_backbone

logger = logging.getLogger(__name__)


def data_at_hand(step: Step) -> StageData | None:
    """The rows of a stage that has run. They may be gone, and the stage's result still stands."""
    with contextlib.suppress(UserError, OSError):
        return stage_data(step.stage) if folder_of(step.stage).is_finished else None
    return None


def is_current(step: Step, rows: Mapping[str, StageData | None]) -> bool:
    """Whether the step is finished, with these settings and rows (by folder), from a parent that is current too."""
    folder, data = folder_of(step.stage), rows.get(step.entry.folder)
    if not (folder.claim and folder.is_finished) or not all(is_current(earlier, rows) for earlier in step.needs):
        return False
    wanted = claim_of(step.stage, data)
    return folder.status(wanted if data else replace(wanted, data=folder.claim.data)) == "finished"


def describe_plan(recipe: Recipe, steps: list[Step]) -> str:
    """It reads data only for stages that have run, so planning needs no download."""
    rows = {step.entry.folder: data_at_hand(step) for step in steps}
    lines = [["stage", "kind", "starts from", "data", "status"]]
    for step in steps:
        entry, data = step.entry, step.stage.data
        source = "/".join(filter(None, [data.dataset_name, data.dataset_config_name]))
        source = source or " + ".join(next(iter(data.paths.values())))
        start = step.parent.entry.folder if step.parent else step.stage.model or "its members"
        status = "finished" if is_current(step, rows) else "to run"
        lines.append([entry.folder, entry.kind, start, source + (" (sample)" if data.sample else ""), status])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([f"{recipe.name}: {len(steps)} stages in {recipe.folder}", *table])


def with_destination(recipe: Recipe, step: Step, namespace: str | None) -> Stage:
    stage = step.stage
    if not stage.options.get("push_to_hub"):
        return stage
    owner = namespace or check_credentials(stage.config.hub_token)
    repo_id = stage_repo_id(owner, recipe.record(recipe.steps), step.entry)
    return Stage(stage.kind, stage.options | {"hub_model_id": repo_id})


def rehearse(stage: Stage, data: StageData, root: Stage, parent_data: StageData | None) -> None:
    """Before any earlier stage trains. `root` starts the chain, all of whose checkpoints share its tokenizer."""
    backbone = open_backbone(root.model, root.config)
    if parent_data:  # what the parent's checkpoint will say of its head
        backbone.stored = {"id2label": dict(enumerate(parent_data.label_names or []))}
    sources = data.rows_by_file or {stage.source(split): rows for split, rows in data.splits.items()}
    trainer_class(stage, data).rehearse(backbone, stage.config, sources, "train" in data.splits)


def check_recipe(recipe: Recipe, steps: list[Step], namespace: str | None) -> list[tuple[Stage, StageData]]:
    checked: dict[str, tuple[Stage, StageData]] = {}
    for step in steps:
        with blaming(f"stage {step.entry.name}"):
            stage = with_destination(recipe, step, namespace)
            data = check_stage(stage)
            if KINDS[stage.kind].trainers and not is_current(step, {step.entry.folder: data}):
                rehearse(
                    stage, data, step.chain[0].stage, checked[step.parent.entry.folder][1] if step.parent else None
                )
            checked[step.entry.folder] = stage, data
    return list(checked.values())


def is_stored(record: RunRecord, recipe: Recipe) -> bool:
    with contextlib.suppress(UserError):
        return record == RunRecord.load(recipe.folder)
    return False


def run_recipe(recipe: Recipe, only: list[str] | None = None, namespace: str | None = None) -> None:
    steps = recipe.select(only)
    refuse_foreign(recipe.folder, RUN_FILE)

    def write_record() -> None:
        # A result from older settings or an older parent stays on disk until it is redone, but out of the table.
        if PartialState().is_main_process:
            shown = [step for step in recipe.steps if is_current(step, rows) or not folder_of(step.stage).is_finished]
            record = recipe.record(shown)
            if not is_stored(record, recipe):
                delete_report(recipe.folder)
            record.save(recipe.folder)

    with locked(recipe.folder):
        logger.info("checking %d stages", len(steps))
        checked = check_recipe(recipe, steps, namespace)
        rows: dict[str, StageData | None] = {s.entry.folder: data for s, (_, data) in zip(steps, checked, strict=True)}
        rows |= {step.entry.folder: data_at_hand(step) for step in recipe.steps if step.entry.folder not in rows}
        had_report = bool(own_reports(recipe.folder))
        write_record()
        for number, (step, (stage, data)) in enumerate(zip(steps, checked, strict=True), 1):
            logger.info("[%d/%d] %s", number, len(steps), step.entry.folder)
            try:
                with blaming(f"stage {step.entry.name}"):
                    run_stage(stage, data)
            finally:
                write_record()
            gc.collect()  # a trainer and its model refer to each other
        if had_report and not own_reports(recipe.folder) and PartialState().is_main_process:
            logger.info("the report was out of date and is gone; `hf-storal report %s` writes it", recipe.folder)


def try_examples(recipe: Recipe) -> list[str]:
    """Each example's story, and its candidates as the stage ranks them."""
    shown = []
    for example in recipe.examples:
        step = next(step for step in recipe.steps if step.entry.name == str(example["stage"]))
        if is_current(step, {}):
            ranking = load_pipeline(folder_of(step.stage).path)(example)
            lines = [f"  {choice['score']:6.1%}  {choice['candidate']}" for choice in ranking]
            shown.append("\n".join([f"A new story, for {step.entry.folder}:", example["story"].strip(), *lines]))
    return shown
