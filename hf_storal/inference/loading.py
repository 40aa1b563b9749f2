"""Pipelines from the installed code."""

from pathlib import Path

from hf_storal.inference.backbone import Backbone
from hf_storal.inference.cpu_linear import use_onednn
from hf_storal.models.errors import ModelError
from hf_storal.models.pipeline_moral_choice import MoralChoicePipeline

UNTRAINED_SCORINGS = ("likelihood", "nli")


def load_pipeline(
    model: str | Path, scoring: str | None = None, *, max_seq_length: int | None = None, device: str | None = None
) -> MoralChoicePipeline:
    """A `moral-choice` pipeline for a choice checkpoint or, with `likelihood` scoring, for a plain model."""
    backbone = Backbone(model)
    scoring = scoring or backbone.scoring or "likelihood"
    processor = backbone.processor(scoring, max_seq_length)
    if scoring not in (backbone.scoring, *UNTRAINED_SCORINGS):
        raise ModelError(f"{model} was not trained with scoring {scoring!r}; train it, or use scoring 'likelihood'")
    scorer = backbone.choice_model(scoring)
    use_onednn(scorer)
    return MoralChoicePipeline(scorer, processor=processor, task="moral-choice", device=device)
