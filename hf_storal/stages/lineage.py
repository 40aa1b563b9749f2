"""What a stage inherits from the stages before it, and the record that it leaves for the next."""

import logging
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_storal.data.loading import StageData
from hf_storal.inference.identity import commits_behind
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.open import members_of, pipeline_identity
from hf_storal.inference.pickers.blend_record import Member, served_model
from hf_storal.inference.writer.tasks import Writing
from hf_storal.models import SCORERS
from hf_storal.stages.kind import KINDS
from hf_storal.stages.outputs import DIGESTS_FILE
from hf_storal.stages.overlaps import SEEN, overlap_warnings
from hf_storal.store.records import StageRecord
from hf_storal.training.retrieving import index_settings, index_warnings

if TYPE_CHECKING:
    from hf_storal.stages.options import Stage

logger = logging.getLogger(__name__)

LIBRARIES = ("hf-storal", "torch", "transformers", "datasets", "accelerate", "peft")
ALWAYS_RECORDED = ("learning_rate", "per_device_train_batch_size", "gradient_accumulation_steps", "seed", "bf16")
RETRIEVAL_SETTINGS = ("retrieve", "retriever")  # recorded as they were used, not as they were given
MODEL_SETTINGS = ("judge", "ranker", "bert_score")
RECORDED_DATA_OPTIONS = (
    "task",
    "build_seed",
    "negatives",
    "lda_topics",
    "misleading",
    "train_weights",
    "max_train_samples",
    "max_eval_samples",
    "context_sentences",
    "nli_classes",
    "group_by",
)


@cache
def library_versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}


def stage_warnings(backbone: Backbone, data: StageData, digests: np.ndarray, method: str) -> list[str]:
    """What makes this stage's figures mean less than they seem to."""
    warnings = overlap_warnings(data, digests)
    if data.splits.keys() != {"train"} and backbone.record and not (Path(backbone.origin) / DIGESTS_FILE).exists():
        warnings.append("the earlier stages' training text is not at hand, so it was not checked for these stories")
    if (
        "train" not in data.splits
        and method in SCORERS
        and SCORERS[method].needs_training
        and (method != backbone.scoring or backbone.is_untrained)
    ):
        warnings.append(f"this model was never trained with scoring {method!r}, so its picks are arbitrary")
    learnt = Writing.of(backbone.stored)
    if "train" not in data.splits and data.kind == "generation" and learnt.is_trained and learnt.task != method:
        warnings.append(f"this model learnt {learnt.task}, and is scored on {method}; --task {learnt.task} is its own")
    for warning in warnings:
        logger.warning(warning)
    return warnings


def public_name(model: str) -> str:
    """A record is pushed, so it holds no path or address. The digest tells apart two folders of one name."""
    member = Member.parse(model)
    if member.is_server:
        from hf_storal.inference.server.chat import Chat

        return served_model(Chat(member).name)
    return f"{member.describe()} ({pipeline_identity(member.model)[:8]})" if member.is_local else model


def public_names(settings: dict[str, Any]) -> dict[str, str]:
    return {key: public_name(settings[key]) for key in MODEL_SETTINGS if settings.get(key)}


def data_options(stage: "Stage") -> dict[str, Any]:
    return {key: stage.options[key] for key in RECORDED_DATA_OPTIONS if key in stage.options}


def describe(
    stage: "Stage", backbone: Backbone, data: StageData, trainer: Any, results: dict[str, float], warnings: list[str]
) -> StageRecord:
    parent = backbone.record
    is_local = Path(backbone.origin).is_dir()
    own_base = Path(backbone.origin).resolve().name if is_local else backbone.origin
    args = trainer.args
    settings = {name: getattr(args, name) for name in ALWAYS_RECORDED}
    settings |= {"num_train_epochs": args.num_train_epochs} if args.max_steps <= 0 else {}
    settings |= stage.settings | data_options(stage)
    settings |= {"max_seq_length": trainer.layouts.max_length, "processes": args.world_size}
    settings |= {"first_sentinel": trainer.layouts.first_sentinel} if trainer.layouts.first_sentinel else {}
    settings = {key: value for key, value in settings.items() if key not in RETRIEVAL_SETTINGS}
    settings |= index_settings(trainer.index)
    settings |= public_names(settings)
    return StageRecord(
        kind=stage.kind,
        method=trainer.method,
        base_model=parent.base_model if parent else own_base,
        base_model_is_local=parent.base_model_is_local if parent else is_local,
        architecture=type(trainer.model).__name__,
        data=data.provenance,
        rows={split: len(rows) for split, rows in data.splits.items()},
        settings=settings,
        versions=dict(library_versions()),
        results=results,
        warnings=[*warnings, *index_warnings(trainer.index)],
        description=KINDS[stage.kind].card,
        ancestors=[*parent.ancestors, replace(parent, ancestors=[])] if parent else [],
        files=data.file_names,
        commits=judges_commits(stage) | stage.commits,
    )


def judges_commits(stage: "Stage") -> dict[str, str]:
    members = [member for name in KINDS[stage.kind].judges(stage.config) for member in members_of(name)]
    pinned = {member.model: member.commit for member in members if member.commit}
    return pinned | commits_behind(member for member in members if not member.commit)


def rescored(
    record: StageRecord, stage: "Stage", data: StageData, digests: np.ndarray, results: dict[str, float]
) -> StageRecord:
    """The record of the same training, with the figures of today's test rows."""
    remade = ("test", "dropped_", *(["eval_"] if "validation" in data.splits else []))
    kept = {k: v for k, v in record.results.items() if not k.startswith(remade) or k == "eval_loss_before"}
    settings = {key: value for key, value in record.settings.items() if key not in RECORDED_DATA_OPTIONS}
    return replace(
        record,
        data=data.provenance,
        rows={split: len(rows) for split, rows in data.splits.items()},
        settings=settings | data_options(stage) | public_names(stage.options),
        results=kept | results,
        warnings=[*overlap_warnings(data, digests), *(text for text in record.warnings if not text.endswith(SEEN))],
        commits=record.commits | judges_commits(stage),
        files=data.file_names,
    )
