"""One stage, from its options to a finished folder: a stage reads a checkpoint and writes a checkpoint."""

import contextlib
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import PartialState

from hf_storal.data.builders.atomic import AtomicEn, AtomicZh
from hf_storal.data.loading import StageData, load_stage_data
from hf_storal.errors import UserError
from hf_storal.evaluation.groups import check_columns
from hf_storal.hub.cards import write_card
from hf_storal.hub.pushing import check_destination, push_stage
from hf_storal.stages.claims import claim_of
from hf_storal.stages.folders import StageFolder, locked
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.lineage import describe, rescored, stage_warnings
from hf_storal.stages.options import Stage
from hf_storal.stages.outputs import DIGESTS_FILE, STATE_FILE
from hf_storal.stages.overlaps import trained_on
from hf_storal.stages.results import final_results
from hf_storal.stages.trackers import log_test_figures, place_events
from hf_storal.store.claim import Claim
from hf_storal.store.damage import damaged_files
from hf_storal.store.records import ALL_RESULTS_FILE, STAGE_FILE, StageRecord, is_test
from hf_storal.store.replacing import write_text
from hf_storal.training.resuming import last_complete_checkpoint, seconds_before
from hf_storal.training.starting import open_backbone

logger = logging.getLogger(__name__)

ATOMIC_NAMES = (AtomicZh.NAME, AtomicEn.NAME)


def folder_of(stage: Stage) -> StageFolder:
    return StageFolder(Path(stage.options["output_dir"]))


def trainer_class(stage: Stage, data: StageData) -> Any:
    return KINDS[stage.kind].trainers[data.kind]


def hub_options(stage: Stage) -> dict[str, Any]:
    config = stage.config
    return {"repo_id": config.hub_model_id, "private": config.hub_private_repo, "token": config.hub_token}


def holds_trained_model(folder: StageFolder) -> bool:
    has_record = folder.is_finished and STAGE_FILE not in damaged_files(folder.path)
    return has_record and "train" in StageRecord.load(folder.path).rows


def check_stage(stage: Stage, data: StageData | None = None) -> StageData:
    """Raise whatever is wrong with the options, the folder, the Hub or the data. Returns the data."""
    check_settings(stage)
    if stage.options.get("push_to_hub") and stage.config.process_index == 0:
        check_destination(folder_of(stage).path, **hub_options(stage))
    data = data or stage_data(stage)
    check_data(stage, data)
    KINDS[stage.kind].try_models(stage.config, data)
    return data


def check_settings(stage: Stage) -> None:
    folder_of(stage).check(stage.model, [path for paths in stage.data.paths.values() for path in paths])
    KINDS[stage.kind].check_settings(stage.config)


def check_data(stage: Stage, data: StageData) -> None:
    KINDS[stage.kind].check(stage.config, data)
    check_columns(data.group_by, data.own_columns.values())
    if stage.data.group_by and not data.group_by and data.kind != "text":  # a recipe may give it to every stage
        logger.warning("group_by has no effect in a %s stage; it is for choice and blend stages", stage.kind)
    refuse_untraining(folder_of(stage), data)


def refuse_untraining(folder: StageFolder, data: StageData) -> None:
    if "train" not in data.splits and holds_trained_model(folder):
        evaluate = "" if data.kind == "generation" else f"use `hf-storal evaluate {folder.path} FILE`, "
        raise UserError(
            f"{folder.path} holds a trained model, which this stage would replace without training; "
            f"{evaluate}choose another output_dir, or remove the folder"
        )


def stage_data(stage: Stage) -> StageData:
    with stage.config.main_process_first():
        data = load_stage_data(stage.data, KINDS[stage.kind].reads, token=stage.config.hub_token)
    if stage.config.num_train_epochs == 0:
        scored = {split: rows for split, rows in data.splits.items() if split != "train"}
        data = replace(data, splits=scored, unused_train=data.splits.get("train"))
        if not data.splits:
            raise UserError("with num_train_epochs 0 and no validation or test data, there is nothing to do")
    return data


def run_stage(stage: Stage, data: StageData | None = None, patience: float = 0) -> StageRecord:
    """Skips a finished stage, resumes an interrupted one, and redoes one whose settings, data or model changed.

    One whose test rows alone changed is scored again, and not trained.

    Args:
        stage: Its settings.
        data: Its rows, if they have been loaded and checked already.
        patience: Seconds to wait for another run that is using its folder.

    Example:
        ```python
        settings = {"model_name_or_path": "google-t5/t5-small", "train_file": "train.csv", "output_dir": "runs/cpt"}
        print(run_stage(Stage.parse("choice", settings)).results)
        ```
    """
    data = data or check_stage(stage)
    folder, processes = folder_of(stage), PartialState()
    with locked(folder.output, patience):
        refuse_untraining(folder, data)  # again, as a result may have moved in with the lock
        claim = claim_of(stage, data, folder.claim)
        status = folder.status(claim)
        processes.wait_for_everyone()
        if status == "finished":
            logger.info("%s: already finished", folder.path)
        elif not KINDS[stage.kind].trainers:
            make_and_save(stage, data, claim)
        elif status == "unscored":
            score_again(stage, data, claim)
        else:
            logger.info("%s: %s stage on %s (%s)", folder.path, stage.kind, data.provenance.describe(), status)
            train_and_save(stage, data, claim)
        if processes.is_main_process:
            folder.tidy(claim)
            if stage.options.get("push_to_hub"):
                with_index = bool(stage.options.get("push_index"))
                logger.info("pushed to %s", push_stage(folder.path, push_index=with_index, **hub_options(stage)))
        processes.wait_for_everyone()
        return StageRecord.load(folder.path)


def on_main(writing: contextlib.AbstractContextManager[Path]) -> contextlib.AbstractContextManager[Path | None]:
    return writing if PartialState().is_main_process else contextlib.nullcontext()


def make_and_save(stage: Stage, data: StageData, claim: Claim) -> None:
    """For a kind that trains nothing."""
    if PartialState().is_main_process:
        sources = {split: stage.source(split) for split in data.splits}
        with folder_of(stage).replacing(claim) as scratch:
            write_records(scratch, KINDS[stage.kind].make(stage.config, data, sources, scratch))


def write_results(folder: Path, record: StageRecord) -> None:
    write_text(folder / ALL_RESULTS_FILE, record.results_text())


def write_records(folder: Path, record: StageRecord) -> None:
    write_results(folder, record)
    write_card(folder, record)
    record.save(folder)


def prepare_tests(trainer: Any, stage: Stage, data: StageData) -> dict[str, Any]:
    return {split: trainer.prepare(rows, stage.source(split)) for split, rows in data.splits.items() if is_test(split)}


def scored(trainer: Any, data: StageData, tests: dict[str, Any], folder: Path | None) -> dict[str, float]:
    results = final_results(trainer, data, tests, folder)
    log_test_figures(trainer, results)
    return results | {f"dropped_{cause}": count for cause, count in data.dropped.items()}


def score_again(stage: Stage, data: StageData, claim: Claim) -> None:
    """Write again all that needs no training."""
    folder = folder_of(stage)
    damaged, record = damaged_files(folder.path), StageRecord.load(folder.path)
    has_new_rows = not (folder.claim and folder.claim.scores_as(claim))
    if has_new_rows:
        logger.info("%s: already trained, and only scored again", folder.path)
    else:
        logger.warning("%s: writing again %s", folder.path, ", ".join(damaged))
    trainer = trainer_class(stage, data)(folder.path, stage.config, None, data.splits.get("validation"))
    trainer.state.global_step = last_step(folder.path)
    tests = prepare_tests(trainer, stage, data)
    with on_main(folder.rescoring(claim)) as scratch:
        results = scored(trainer, data, tests, scratch)
        if scratch:
            digests = trained_on(stage.model, data)
            np.save(scratch / DIGESTS_FILE, digests)
            if any(name.endswith(".py") for name in damaged):
                trainer.write_checkpoint(scratch)
            if has_new_rows:
                write_records(scratch, rescored(record, stage, data, digests, results))
                folder.delete_reports()
            else:
                write_results(scratch, record)


def last_step(folder: Path) -> int:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # the file is the user's to edit or remove
        return int(json.loads((folder / STATE_FILE).read_bytes())["global_step"])
    return 0


def train_and_save(stage: Stage, data: StageData, claim: Claim) -> None:
    folder, processes = folder_of(stage), PartialState()
    for cause, count in data.dropped.items():
        logger.info("%d rows dropped: %s", count, cause.replace("_", " "))
    if data.kind == "text" and data.provenance.name in ATOMIC_NAMES and not stage.options.get("shuffle_texts"):
        logger.warning(
            "ATOMIC lists an event's sentences together, so a hidden span can be copied from its neighbour; "
            "pass --shuffle_texts"
        )
    if begun := folder.resumable(claim):
        claim = replace(claim, follows_extra_ids=begun.follows_extra_ids)
    commit = stage.commits.get(stage.model)
    backbone = open_backbone(stage.model, stage.config, commit=commit, ignore_extra_ids=not claim.follows_extra_ids)
    if data.parts:  # once the files are mixed, an error could not name the file and its row
        trainer_class(stage, data).rehearse(backbone, stage.config, data.rows_by_file, "train" in data.splits)
    sources = stage.source("train"), stage.source("validation")
    trainer = trainer_class(stage, data)(
        backbone, stage.config, *map(data.splits.get, ("train", "validation")), sources=sources
    )
    tests = prepare_tests(trainer, stage, data)
    digests = trained_on(backbone.origin, data)
    warnings = stage_warnings(backbone, data, digests, trainer.method)
    processes.wait_for_everyone()
    if processes.is_main_process and not begun:  # only now, when the input has proved good
        folder.begin(claim)
    processes.wait_for_everyone()

    results = train(trainer, data) if "train" in data.splits else {}
    with on_main(folder.replacing(claim)) as scratch:
        results |= scored(trainer, data, tests, scratch)
        if scratch:
            trainer.write_checkpoint(scratch)
            if "train" in data.splits:
                trainer.state.save_to_json(scratch / STATE_FILE)
            np.save(scratch / DIGESTS_FILE, digests)
            write_records(scratch, describe(stage, backbone, data, trainer, results, warnings))


def train(trainer: Any, data: StageData) -> dict[str, float]:
    examples, results = trainer.train_dataset, {}
    if data.kind != "text":
        results["train_rows_cut"] = examples.rows_cut
    elif trainer.eval_dataset is not None:
        results["eval_loss_before"] = trainer.measure(trainer.eval_dataset)["loss"]
        logger.info("held-out loss before: %.4f", results["eval_loss_before"])
    place_events(trainer)
    checkpoint = last_complete_checkpoint(trainer.args.output_dir)
    if checkpoint:
        logger.info("resuming from %s", checkpoint.name)
    earlier_seconds = seconds_before(checkpoint)
    metrics = trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint)).metrics
    if data.kind == "text":
        results["train_tokens"] = round(examples.tokens_per_epoch * trainer.state.epoch)
    # Trainer's own figures would leave out the steps before a resume.
    logged = [entry for entry in trainer.state.log_history if "loss" in entry]
    steps = np.diff([entry["step"] for entry in logged], prepend=0)
    loss = np.average([entry["loss"] for entry in logged], weights=steps) if logged else metrics["train_loss"]
    seconds = round(earlier_seconds + metrics["train_runtime"], 1)
    return results | {"train_loss": float(loss), "train_runtime": seconds, "epoch": metrics["epoch"]}
