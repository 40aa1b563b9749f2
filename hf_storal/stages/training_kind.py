"""A stage kind that trains a checkpoint, and scores it."""

import contextlib
import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_storal.data.builders.atomic import AtomicEn, AtomicZh
from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.inference.identity import model_digest
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.stages.folders import Draft
from hf_storal.stages.kind import Ancestry, Prepared, StageKind
from hf_storal.stages.lineage import describe, rescored, stage_warnings
from hf_storal.stages.outputs import DIGESTS_FILE, STATE_FILE
from hf_storal.stages.overlaps import trained_on
from hf_storal.stages.results import final_results
from hf_storal.stages.trackers import log_test_figures, place_events
from hf_storal.store.inventory import damaged_files
from hf_storal.store.records import StageRecord, is_test
from hf_storal.training.resuming import last_complete_checkpoint, seconds_before
from hf_storal.training.stage_trainer import StageTrainer
from hf_storal.training.starting import open_backbone

if TYPE_CHECKING:
    from hf_storal.stages.options import Stage

logger = logging.getLogger(__name__)

ATOMIC_NAMES = (AtomicZh.NAME, AtomicEn.NAME)


@dataclass(frozen=True)
class TrainingKind(StageKind):
    trainers: dict[str, type[StageTrainer]]  # by the kind of row

    def check_settings(self, config: Any) -> None:
        config.check_installed()
        config.check_metric()

    def starts(self, model: str, config: Any) -> list[Member]:
        start = Member(model, is_local=Path(model).is_dir(), commit=config.model_revision)
        return [start, *map(Member.parse, retrievers_of(config))]

    def identity(self, stage: "Stage") -> str:
        return model_digest(stage.model) if Path(stage.model).is_dir() else stage.published_identity

    def other_models(self, config: Any) -> list[str]:
        return [*retrievers_of(config), *self.judges(config)]

    def prepare(self, stage: "Stage", data: StageData, ancestry: Ancestry | None = None) -> Prepared:
        """A lone stage has no `ancestry`: its trainer is about to tokenise the rows, and finds the same mistakes."""
        if Member(stage.model).is_server:
            Member.parse(stage.model)  # which refuses an address that holds a key
            raise UserError("a server can't be trained; a choice stage scores it, and a distill stage learns from it")
        if ancestry:
            backbone = open_backbone(ancestry.root.model, ancestry.root.config)
            if ancestry.parent_data:  # what the parent's checkpoint will say of its head
                backbone.stored = {"id2label": dict(enumerate(ancestry.parent_data.label_names or []))}
            sources = data.rows_by_file or {stage.source(split): rows for split, rows in data.splits.items()}
            self.trainers[data.kind].check_rows(backbone, stage.config, sources, "train" in data.splits)
        return Prepared(stage, data)

    def run(self, prepared: Prepared, folder: Draft) -> StageRecord | None:
        return self._score_again(prepared, folder) if folder.keeps_model else self._train_and_score(prepared, folder)

    def _train_and_score(self, prepared: Prepared, folder: Draft) -> StageRecord | None:
        stage, data, trainer_class = prepared.stage, prepared.data, self.trainers[prepared.data.kind]
        for cause, count in data.dropped.items():
            logger.info("%d rows dropped: %s", count, cause.replace("_", " "))
        if data.kind == "text" and data.provenance.name in ATOMIC_NAMES and not stage.options.get("shuffle_texts"):
            logger.warning(
                "ATOMIC lists an event's sentences together, so a hidden span can be copied from its neighbour; "
                "pass --shuffle_texts"
            )
        commit, ignores_ids = stage.commits.get(stage.model), not folder.inputs.follows_extra_ids
        backbone = open_backbone(stage.model, stage.config, commit=commit, ignore_extra_ids=ignores_ids)
        if data.parts:  # once the files are mixed, an error could not name the file and its row
            trainer_class.check_rows(backbone, stage.config, data.rows_by_file, "train" in data.splits)
        sources = stage.source("train"), stage.source("validation")
        trainer = trainer_class(
            backbone, stage.config, data.splits.get("train"), data.splits.get("validation"), sources
        )
        tests = tokenise_tests(trainer, prepared)
        digests = trained_on(backbone.origin, data)
        warnings = stage_warnings(backbone, data, digests, trainer.method)
        folder.begin_training()  # only now, when the input has proved good
        results = train(trainer, data) if "train" in data.splits else {}
        results |= score(trainer, data, tests, folder.scratch)
        if not folder.scratch:
            return None
        trainer.write_checkpoint(folder.scratch)
        if "train" in data.splits:
            trainer.state.save_to_json(folder.scratch / STATE_FILE)
        np.save(folder.scratch / DIGESTS_FILE, digests)
        return describe(stage, backbone, data, trainer, results, warnings)

    def _score_again(self, prepared: Prepared, folder: Draft) -> StageRecord | None:
        """Write again all that needs no training."""
        stage, data, path = prepared.stage, prepared.data, folder.home.path
        damaged, record, has_new_rows = damaged_files(path), StageRecord.load(path), folder.has_new_rows
        if has_new_rows:
            logger.info("%s: already trained, and only scored again", path)
        else:
            logger.warning("%s: writing again %s", path, ", ".join(damaged))
        trainer = self.trainers[data.kind](path, stage.config, None, data.splits.get("validation"))
        trainer.state.global_step = last_step(path)
        tests = tokenise_tests(trainer, prepared)
        results = score(trainer, data, tests, folder.scratch)
        if not folder.scratch:
            return None
        digests = trained_on(stage.model, data)
        np.save(folder.scratch / DIGESTS_FILE, digests)
        if any(name.endswith(".py") for name in damaged):
            trainer.write_checkpoint(folder.scratch)
        return rescored(record, stage, data, digests, results) if has_new_rows else record


def retrievers_of(config: Any) -> list[str]:
    return list(filter(None, [getattr(config, "retriever", None)]))


def tokenise_tests(trainer: StageTrainer, prepared: Prepared) -> dict[str, Any]:
    splits, sources = prepared.data.splits, prepared.sources
    return {split: trainer.prepare(rows, sources[split]) for split, rows in splits.items() if is_test(split)}


def score(trainer: StageTrainer, data: StageData, tests: dict[str, Any], folder: Path | None) -> dict[str, float]:
    results = final_results(trainer, data, tests, folder)
    log_test_figures(trainer, results)
    return results | {f"dropped_{cause}": count for cause, count in data.dropped.items()}


def last_step(folder: Path) -> int:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # the file is the user's to edit or remove
        return int(json.loads((folder / STATE_FILE).read_bytes())["global_step"])
    return 0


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
