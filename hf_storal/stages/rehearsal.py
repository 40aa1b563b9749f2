"""Whether a stage suits its model, found out from the tokenizer alone, before any earlier stage trains."""

from hf_storal.data.loading import StageData
from hf_storal.models.configuration_moral_choice import entailment_index
from hf_storal.stages.options import Stage
from hf_storal.training.base_trainer import open_backbone
from hf_storal.training.choice_trainer import choice_processor, starts_afresh
from hf_storal.training.continual_trainer import check_texts, continual_layouts
from hf_storal.training.labelled import choice_examples
from hf_storal.training.objectives import choose_objective


def rehearse(stage: Stage, data: StageData, root: Stage, parent_data: StageData | None) -> None:
    """`root` starts the stage's chain, all of whose checkpoints share its tokenizer."""
    backbone = open_backbone(root.model, root.config)
    if data.kind == "choice":
        processor = choice_processor(
            backbone, stage.config, "train" in data.splits and starts_afresh(backbone, stage.config)
        )
        if processor.scoring == "nli":
            classes = dict(enumerate(parent_data.label_names or [])) if parent_data else backbone.stored.get("id2label")
            entailment_index(classes)
        for split, rows in data.splits.items():
            choice_examples(rows, processor, stage.source(split))
        return
    layouts = continual_layouts(backbone, stage.config)
    if data.kind == "text":
        choose_objective(stage.config.objective, layouts)
    for split, rows in data.splits.items():
        check_texts(rows, layouts, stage.source(split))
