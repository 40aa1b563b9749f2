"""The pipeline of one network."""

from hf_storal.inference.engine.precision import device_for, use_precision
from hf_storal.inference.engine.speed import speed_up
from hf_storal.inference.fast_pipeline import FastPipeline
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.retrieval import RetrievalIndex
from hf_storal.models import ModelError, MoralChoiceProcessor

PLAIN_SCORING = "likelihood"
SENTENCE_TRANSFORMERS_SCORING = "embedding"


def trained_with_retrieval(backbone: Backbone) -> bool:
    if backbone.given_processor:
        return backbone.given_processor.uses_retrieval
    return bool(backbone.scoring and backbone.read_json("processor_config.json").get("uses_retrieval"))


def stored_index(backbone: Backbone) -> RetrievalIndex | None:
    if not trained_with_retrieval(backbone):
        return None
    return getattr(backbone.given_processor, "index", None) or RetrievalIndex.load(backbone)


def use_index(processor: MoralChoiceProcessor, index: RetrievalIndex | None) -> None:
    processor.index, processor.uses_retrieval = index, index is not None


def checked_processor(
    backbone: Backbone, scoring: str | None, max_seq_length: int | None, prompt: str | None = None
) -> MoralChoiceProcessor:
    only_embeds = backbone.read_json("modules.json") and "generation" not in backbone.traits.primitives
    plain = SENTENCE_TRANSFORMERS_SCORING if only_embeds else PLAIN_SCORING
    processor = backbone.processor(scoring or backbone.scoring or plain, max_seq_length, prompt)
    if processor.scorer.needs_training and (processor.scoring != backbone.scoring or backbone.is_untrained):
        raise ModelError(
            f"{backbone.name} was not trained with scoring {processor.scoring!r}; train it, or use scoring {plain!r}"
        )
    if prompt and not processor.scorer.takes_prompt:
        raise ModelError(f"scoring {processor.scoring!r} takes no prompt")
    use_index(processor, stored_index(backbone))
    return processor


def checkpoint_pipeline(
    backbone: Backbone, processor: MoralChoiceProcessor, device: str | None, precision: str, exhaustive: bool = False
) -> FastPipeline:
    device = device_for(precision, device)
    network = backbone.choice_model(processor.scoring).eval()
    speed_up(network)
    pipeline = FastPipeline(network, processor=processor, task="moral-choice", device=device)
    pipeline.exhaustive = exhaustive
    if processor.index:
        processor.index.device = pipeline.device
    use_precision(network, precision, pipeline.device)
    return pipeline
