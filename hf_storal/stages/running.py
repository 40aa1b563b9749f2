"""One stage, from its options to a finished folder: a stage reads a checkpoint and writes a checkpoint."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from accelerate import PartialState

from hf_storal.data.loading import StageData, load_stage_data
from hf_storal.errors import UserError
from hf_storal.evaluation.groups import check_columns
from hf_storal.hub.pushing import check_destination, push_stage
from hf_storal.inference.server.kept import keeping_replies
from hf_storal.stages.folders import StageFolder, locked
from hf_storal.stages.inputs import inputs_of
from hf_storal.stages.kind import Ancestry, Prepared
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import Stage
from hf_storal.stages.scored_rows import with_scored_digests
from hf_storal.store.records import StageRecord

logger = logging.getLogger(__name__)


def folder_of(stage: Stage) -> StageFolder:
    return StageFolder(Path(stage.options["output_dir"]))


def hub_options(stage: Stage) -> dict[str, Any]:
    config = stage.config
    return {"repo_id": config.hub_model_id, "private": config.hub_private_repo, "token": config.hub_token}


def check_settings(stage: Stage) -> None:
    folder_of(stage).check(stage.model, [path for paths in stage.data.paths.values() for path in paths])
    KINDS[stage.kind].check_settings(stage.config)


def stage_data(stage: Stage) -> StageData:
    with stage.config.main_process_first():
        data = load_stage_data(stage.data, KINDS[stage.kind].reads, token=stage.config.hub_token)
    if stage.config.num_train_epochs == 0:
        scored = {split: rows for split, rows in data.splits.items() if split != "train"}
        data = replace(data, splits=scored, unused_train=data.splits.get("train"))
        if not data.splits:
            raise UserError("with num_train_epochs 0 and no validation or test data, there is nothing to do")
    return data


def prepare_stage(stage: Stage, data: StageData, ancestry: Ancestry | None = None) -> Prepared:
    """Raise what is wrong with the rows, with no weights loaded."""
    check_columns(data.group_by, data.own_columns.values())
    if stage.data.group_by and not data.group_by and data.kind != "text":  # a recipe may give it to every stage
        logger.warning("group_by has no effect in a %s stage; it is for choice and blend stages", stage.kind)
    folder_of(stage).refuse_untraining(data)
    return KINDS[stage.kind].prepare(stage, data, ancestry)


def check_stage(stage: Stage, data: StageData | None = None, ancestry: Ancestry | None = None) -> Prepared:
    """All that a dry run checks, and also the Hub and the models that score the stage."""
    check_settings(stage)
    if stage.options.get("push_to_hub") and stage.config.process_index == 0:
        check_destination(folder_of(stage).path, **hub_options(stage))
    prepared = prepare_stage(stage, data or stage_data(stage), ancestry)
    KINDS[stage.kind].try_models(prepared)
    return prepared


def run_stage(stage: Stage, data: StageData | None = None, patience: float = 0) -> StageRecord:
    """Skips a finished stage, resumes an interrupted one, and redoes one whose settings, data or model changed.

    One whose test rows alone changed is scored again, and not trained.

    Args:
        stage: Its settings.
        data: Its rows, if they have been loaded already.
        patience: Seconds to wait for another run that is using its folder.

    Example:
        ```python
        settings = {"model_name_or_path": "google-t5/t5-small", "train_file": "train.csv", "output_dir": "runs/cpt"}
        print(run_stage(Stage.parse("choice", settings)).results)
        ```
    """
    return run_prepared(check_stage(stage, data), patience)


def run_prepared(prepared: Prepared, patience: float = 0) -> StageRecord:
    stage, data = prepared.stage, prepared.data
    folder, processes = folder_of(stage), PartialState()
    with locked(folder.output, patience):
        folder.refuse_untraining(data)  # again, as a result may have moved in with the lock
        inputs = inputs_of(stage, data, folder.inputs)
        status = folder.status(inputs)
        processes.wait_for_everyone()
        if status == "finished":
            logger.info("%s: already finished", folder.path)
        else:
            if status != "unscored":
                logger.info("%s: %s stage on %s (%s)", folder.path, stage.kind, data.provenance.describe(), status)
            replies = keeping_replies(folder.path if processes.is_main_process else None)
            with replies, folder.drafting(inputs, keeps_model=status == "unscored") as draft:
                if record := KINDS[stage.kind].run(prepared, draft):
                    draft.write_record(with_scored_digests(record, data))
        if processes.is_main_process:
            folder.tidy(inputs)
            if stage.options.get("push_to_hub"):
                with_index = bool(stage.options.get("push_index"))
                logger.info("pushed to %s", push_stage(folder.path, push_index=with_index, **hub_options(stage)))
        processes.wait_for_everyone()
        return StageRecord.load(folder.path)
