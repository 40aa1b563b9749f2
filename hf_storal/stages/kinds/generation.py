"""Training and evaluating a writer of morals or of stories."""

from hf_storal.data.loading import StageData
from hf_storal.inference.backbone import Backbone
from hf_storal.inference.writer.choosing import open_chooser
from hf_storal.stages.kind import StageKind
from hf_storal.training.generation_config import WritingConfig
from hf_storal.training.generation_trainer import GenerationTrainer, open_judge, task_of


class GenerationKind(StageKind):
    def check(self, config: WritingConfig, data: StageData) -> None:
        """The models that score it are needed only after training, which is too late to find one missing."""
        super().check(config, data)
        config.writes = task_of(data.splits)
        open_judge(config)
        if config.num_samples > 1:
            open_chooser(config.ranker)
        if config.bert_score:
            Backbone(config.bert_score, token=config.hub_token)


GENERATION = GenerationKind(
    name="generation",
    summary="train and evaluate a writer of morals or stories",
    config=WritingConfig,
    reads="generation",
    trainers={"generation": GenerationTrainer},
    card="This stage's task is to write a story's moral (st2mo), or a story from its moral and outline (mo2st).",
)
