"""Training and evaluating a writer of morals or of stories."""

from hf_storal.data.loading import StageData
from hf_storal.evaluation.writing.scoring import score_written
from hf_storal.inference.writer.choosing import open_chooser
from hf_storal.inference.writer.tasks import TASKS
from hf_storal.models.texts import is_chinese
from hf_storal.stages.kind import StageKind
from hf_storal.training.generation_config import WritingConfig
from hf_storal.training.generation_trainer import GenerationTrainer, open_judge, task_of

DRAFT_LENGTH = 30  # in characters, which any ranker has room for


class GenerationKind(StageKind):
    def check(self, config: WritingConfig, data: StageData) -> None:
        config.writes = task_of(data.splits)

    def judges(self, config: WritingConfig) -> list[str]:
        return list(filter(None, [config.judge, config.bert_score, config.ranker if config.num_samples > 1 else None]))

    def try_models(self, config: WritingConfig, data: StageData) -> None:
        scored = (row for split, rows in data.splits.items() if split != "train" for row in rows)
        trial = list({is_chinese(row["story"]): row for row in scored}.values())
        score_written(trial, [row["target"] for row in trial], judge=open_judge(config), bert_score=config.bert_score)
        if trial and config.num_samples > 1 and TASKS[str(config.writes)].is_one_line:
            stories, drafts = [row["story"] for row in trial], [[row["moral"][:DRAFT_LENGTH]] * 2 for row in trial]
            open_chooser(config.ranker).logits(stories, drafts, f"ranker {config.ranker}")


GENERATION = GenerationKind(
    name="generation",
    summary="train and evaluate a writer of morals or stories",
    config=WritingConfig,
    reads="generation",
    trainers={"generation": GenerationTrainer},
    card="This stage's task is to write a story's moral (st2mo), or a story from its moral and outline (mo2st).",
)
