"""The kinds of stage that train a checkpoint."""

from typing import TYPE_CHECKING

from hf_storal.data.loading import StageData
from hf_storal.evaluation.writing.scoring import score_written
from hf_storal.inference.identity import identity_of
from hf_storal.inference.open import load_pipeline
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.writer.tasks import TASKS
from hf_storal.models.texts import is_chinese
from hf_storal.stages.folders import Draft
from hf_storal.stages.kind import Ancestry, Prepared
from hf_storal.stages.served_choice import score_server
from hf_storal.stages.training_kind import TrainingKind
from hf_storal.store.records import StageRecord
from hf_storal.training.choice_trainer import ChoiceConfig, ChoiceTrainer
from hf_storal.training.continual_trainer import ContinualConfig, ContinualTrainer
from hf_storal.training.generation_trainer import GenerationTrainer, WritingConfig, open_judge, task_of
from hf_storal.training.multi_task_trainer import MultiTaskTrainer
from hf_storal.training.transfer_trainer import TransferConfig, TransferTrainer

if TYPE_CHECKING:
    from hf_storal.stages.options import Stage

DRAFT_LENGTH = 30  # in characters, which any ranker has room for


class ChoiceKind(TrainingKind):
    """With no training rows, its model may also be a server."""

    def identity(self, stage: "Stage") -> str:
        return identity_of(Member(stage.model)) if Member(stage.model).is_server else super().identity(stage)

    def prepare(self, stage: "Stage", data: StageData, ancestry: Ancestry | None = None) -> Prepared:
        if not Member(stage.model).is_server or "train" in data.splits:
            return super().prepare(stage, data, ancestry)
        Member.parse(stage.model, stage.config.scoring)  # which checks both
        return Prepared(stage, data)

    def run(self, prepared: Prepared, folder: Draft) -> StageRecord | None:
        if not Member(prepared.stage.model).is_server:
            return super().run(prepared, folder)
        return score_server(prepared, folder.scratch) if folder.scratch else None


class GenerationKind(TrainingKind):
    def prepare(self, stage: "Stage", data: StageData, ancestry: Ancestry | None = None) -> Prepared:
        stage.config.writes = task_of(data.splits)
        return super().prepare(stage, data, ancestry)

    def judges(self, config: WritingConfig) -> list[str]:
        return list(filter(None, [config.judge, config.bert_score, config.ranker if config.num_samples > 1 else None]))

    def try_models(self, prepared: Prepared) -> None:
        config, data = prepared.stage.config, prepared.data
        scored = (row for split, rows in data.splits.items() if split != "train" for row in rows)
        trial = list({is_chinese(row["story"]): row for row in scored}.values())
        score_written(trial, [row["target"] for row in trial], judge=open_judge(config), bert_score=config.bert_score)
        if trial and config.num_samples > 1 and TASKS[str(config.writes)].is_one_line:
            stories, drafts = [row["story"] for row in trial], [[row["moral"][:DRAFT_LENGTH]] * 2 for row in trial]
            load_pipeline(config.ranker).logits(stories, drafts, f"ranker {config.ranker}")


CHOICE = ChoiceKind(
    name="choice",
    summary="train and evaluate on a choice task",
    config=ChoiceConfig,
    reads="choice",
    trainers={"choice": ChoiceTrainer},
    card="This stage's task is to pick one of a story's candidates.",
)

CONTINUAL = TrainingKind(
    name="continual",
    summary="continue pre-training on unlabelled text",
    config=ContinualConfig,
    reads="continual",
    trainers={"text": ContinualTrainer},
    card="This stage went on pre-training the whole language model on unlabelled text.",
)

GENERATION = GenerationKind(
    name="generation",
    summary="train and evaluate a writer of morals or stories",
    config=WritingConfig,
    reads="generation",
    trainers={"generation": GenerationTrainer},
    card="This stage's task is to write a story's moral (st2mo), or a story from its moral and outline (mo2st).",
)

TRANSFER = TrainingKind(
    name="transfer",
    summary="train on one or several supervised transfer tasks",
    config=TransferConfig,
    reads="transfer",
    trainers={"classification": TransferTrainer, "choice": ChoiceTrainer, "tasks": MultiTaskTrainer},
    card="This stage trained on a supervised task. A stage after it keeps the backbone and starts a new head.",
)
