"""Pipelines from the installed code."""

from pathlib import Path

from hf_storal.inference.backbone import Backbone
from hf_storal.inference.precision import settle_precision, use_bfloat16
from hf_storal.inference.speed import speed_up
from hf_storal.models import ModelError, MoralChoicePipeline

PLAIN_SCORING = "likelihood"


def load_pipeline(
    model: str | Path,
    scoring: str | None = None,
    *,
    max_seq_length: int | None = None,
    device: str | None = None,
    prompt: str | None = None,
    precision: str = "float32",
) -> MoralChoicePipeline:
    """A `moral-choice` pipeline.

    Args:
        model: The folder or Hub id of a choice checkpoint, a plain model or a peft adapter.
        scoring: By default the checkpoint's own, and `likelihood` for a plain model.
        max_seq_length: By default the length that the model was trained with.
        device: By default a GPU, if there is one.
        prompt: The words between story and candidate, for a scoring that takes them.

    Example:
        ```python
        choose = load_pipeline("google/flan-t5-small")
        choose({"story": "A hare slept, and lost the race.", "candidates": ["Keep going.", "Share."]})
        ```
    """
    backbone = Backbone(model)
    scoring = scoring or backbone.scoring or PLAIN_SCORING
    processor = backbone.processor(scoring, max_seq_length, prompt)
    if processor.scorer.needs_training and scoring != backbone.scoring:
        raise ModelError(
            f"{model} was not trained with scoring {scoring!r}; train it, or use scoring {PLAIN_SCORING!r}"
        )
    if prompt and not processor.scorer.takes_prompt:
        raise ModelError(f"scoring {scoring!r} takes no prompt")
    network = backbone.choice_model(scoring).eval()
    speed_up(network)
    pipeline = MoralChoicePipeline(network, processor=processor, task="moral-choice", device=device)
    if settle_precision(precision, pipeline.device) == "bfloat16":
        use_bfloat16(network)
    return pipeline
