"""A small model that learns from a large one, on stories with no labels."""

import gc
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from accelerate.utils.memory import clear_device_cache
from datasets import Dataset

from hf_storal.data.loading import StageData
from hf_storal.errors import UserError
from hf_storal.hub.public_record import JOINER
from hf_storal.inference.open import (
    DEFAULT,
    find_blends,
    members_of,
    open_picker,
    pipeline_identity,
    preset_names,
    standing_for,
)
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.picker import Question, score_all
from hf_storal.models.ranking import digest_texts, pick
from hf_storal.stages.folders import Draft
from hf_storal.stages.kind import Ancestry, Prepared
from hf_storal.stages.lineage import public_name
from hf_storal.stages.taught_rows import CAUSES, TaughtRows, check_builder
from hf_storal.stages.teacher import Teacher, teacher_of, writer_of
from hf_storal.stages.training_kind import TrainingKind
from hf_storal.store.records import StageRecord
from hf_storal.text.retellings import retelling_groups
from hf_storal.training.choice_trainer import choice_processor, starts_afresh
from hf_storal.training.distill_trainer import DistillConfig, DistillTrainer, for_student
from hf_storal.training.starting import open_backbone

if TYPE_CHECKING:
    from hf_storal.stages.options import Stage

# With nothing else to judge the student on, one story in 20 is held out, if that makes 10 at least.
HELD_OUT_SHARE, LEAST_HELD_OUT, MOST_HELD_OUT = 0.05, 10, 200
STAND_IN_LENGTH = 20  # in characters
PICKS_ONLY = "the teacher gave no confidence for some rows, so the student learnt only its picks there"


def has_stories_alone(data: StageData) -> bool:
    return "train" in data.splits and not all(data.splits["train"]["candidates"])


def with_stand_ins(rows: Dataset) -> Dataset:
    """A story with no candidates gets its own two ends, so that the student can be tried on it before the teacher."""
    return Dataset.from_list(
        [
            row | {"candidates": row["candidates"] or [row["story"][:STAND_IN_LENGTH], row["story"][-STAND_IN_LENGTH:]]}
            for row in rows
        ]
    )


def teachers_of(config: DistillConfig) -> list[str]:
    return [teacher_of(config), *filter(None, [config.teacher_writer])]


def models_behind(name: str) -> list[Member]:
    """Of a blend, the members that have a weight."""
    return [member for member in members_of(name) if member.weight]


def starts_of(name: str) -> list[Member]:
    """A folder counts as one, by what its own stage was asked."""
    return [member] if (member := Member.parse(name)).is_local else models_behind(name)


def credit(name: str) -> str:
    return JOINER.join(dict.fromkeys(public_name(member.model) for member in models_behind(name)))


def set_some_aside(rows: Dataset) -> tuple[Dataset, Dataset | None]:
    """A story's retellings, and its other questions, go with it."""
    stories = sorted(set(rows["story"]), key=digest_texts)
    group_of = dict(zip(stories, retelling_groups(stories), strict=True))
    groups = list(dict.fromkeys(group_of.values()))
    held = set(groups[: min(int(HELD_OUT_SHARE * len(groups)), MOST_HELD_OUT)])
    if len(held) < LEAST_HELD_OUT:
        return rows, None
    are_held = [group_of[story] in held for story in rows["story"]]
    kept, aside = (rows.select([at for at, each in enumerate(are_held) if each == side]) for side in (False, True))
    return kept, aside


def agreement(student: Path, rows: Dataset) -> dict[str, float]:
    found = score_all(open_picker(student), list(map(Question.of, rows)), "the held-out rows")
    same = [pick(row["candidates"], own.probabilities) == row["label"] for row, own in zip(rows, found, strict=True)]
    return {"teacher_agreement": fmean(same), "teacher_agreement_n": len(same)}


def as_taught(record: StageRecord, before: StageRecord) -> StageRecord:
    """A student that is only scored again has its file's stories at hand, and not the rows that it learnt."""
    dropped = {key: count for key, count in before.results.items() if key.removeprefix("dropped_") in CAUSES}
    return replace(record, rows=record.rows | {"train": before.rows["train"]}, results=record.results | dropped)


class DistillKind(TrainingKind):
    def starts(self, model: str, config: DistillConfig) -> list[Member]:
        teachers = [member for name in teachers_of(config) for member in starts_of(name)]
        return [*teachers, *super().starts(model, config)]

    def identity(self, stage: "Stage") -> str:
        teachers = teachers_of(stage.config)
        scorings = (Member.parse(name).scoring or "" for name in teachers)
        return digest_texts(super().identity(stage), *map(pipeline_identity, teachers), *scorings)

    def other_models(self, config: DistillConfig) -> list[str]:
        return [*teachers_of(config), *super().other_models(config)]

    def check_settings(self, config: DistillConfig) -> None:
        super().check_settings(config)
        output = Path(config.output_dir).resolve()
        if any(Path(Member.parse(name).model).resolve() == output for name in teachers_of(config)):
            raise UserError(f"{config.output_dir} holds this stage's teacher; choose another output_dir")
        if config.teacher_cache and Path(config.teacher_cache).expanduser().resolve().is_relative_to(output):
            raise UserError("teacher_cache outlasts a student, so it needs a folder outside output_dir")

    def prepare(self, stage: "Stage", data: StageData, ancestry: Ancestry | None = None) -> Prepared:
        writer = standing_for(writer_of(stage.config))
        if has_stories_alone(data) and writer.model != DEFAULT:
            is_blend = (writer.is_local or writer.model in preset_names()) and find_blends(writer.model)
            if writer.is_registered or is_blend:
                cause = (
                    f"{writer.model} can't write morals; name a model that can in teacher_writer, or give candidates"
                )
                raise UserError(cause, file=stage.source("train"))
        if has_stories_alone(data):
            check_builder(stage.data)
        super().prepare(stage, self._trial(data) if ancestry else data, ancestry)
        return Prepared(stage, data)

    def _trial(self, data: StageData) -> StageData:
        train = {"train": with_stand_ins(data.splits["train"])} if "train" in data.splits else {}
        return replace(data, splits=data.splits | train, parts=[])

    def run(self, prepared: Prepared, folder: Draft) -> StageRecord | None:
        stage, data = prepared.stage, prepared.data
        if "train" not in data.splits:
            return super().run(prepared, folder)
        if folder.keeps_model:
            before, record = StageRecord.load(folder.home.path), super().run(prepared, folder)
            return record and as_taught(record, before)
        settings = {"teacher": credit(teacher_of(stage.config))}
        settings |= {"teacher_writer": credit(writer_of(stage.config))} if has_stories_alone(data) else {}
        rows, dropped, warnings = self._teach(prepared)
        gc.collect()  # the teacher's memory is the student's now
        clear_device_cache()
        rows, aside = set_some_aside(rows) if len(data.splits) == 1 else (rows, None)
        taught = replace(data, splits=data.splits | {"train": rows}, dropped=data.dropped | dropped, parts=[])
        record = super().run(Prepared(stage, taught), folder)
        if not (record and folder.scratch):
            return None
        results = record.results | (agreement(folder.scratch, aside) if aside else {})
        return replace(
            record, settings=record.settings | settings, results=results, warnings=record.warnings + warnings
        )

    def _teach(self, prepared: Prepared) -> tuple[Dataset, dict[str, int], list[str]]:
        """The student is tried on every split first, since the teacher may take hours."""
        stage, config, data = prepared.stage, prepared.stage.config, prepared.data
        backbone = open_backbone(stage.model, config, commit=stage.commits.get(stage.model))
        sources = {stage.source(split): rows for split, rows in self._trial(data).splits.items()}
        DistillTrainer.check_rows(backbone, config, sources, True)
        student = choice_processor(backbone, for_student(backbone, config), starts_afresh(backbone, config))
        taught = TaughtRows(Teacher(config, stage.source("train")), student, stage.data)
        rows = taught.of(data.splits["train"])
        return rows, dict(taught.dropped), [] if taught.has_confidence else [PICKS_ONLY]


DISTILL = DistillKind(
    name="distill",
    summary="train a small model on a large one's answers, with no labels",
    config=DistillConfig,
    reads="distill",
    trainers={"choice": DistillTrainer},
    card="This stage taught it a teacher's probabilities for each story's candidates.",
)
