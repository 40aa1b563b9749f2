"""The default writer, and `pipeline("moral-writing")`.

This is imported while transformers is, perhaps halfway through one of our own modules, so it imports none of them.
"""

from typing import Any

from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM
from transformers.pipelines import PIPELINE_REGISTRY

TASK = "moral-writing"
DEFAULT_WRITER, MEGABYTES = "HuggingFaceTB/SmolLM2-360M-Instruct", 724
WRITER_COMMIT = "a10cc1512eabd3dde888204e902eca88bddb4951"
DEFAULT_RANKER = "small"


class OpensWriter:
    _load_tokenizer = _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        from hf_storal.inference.writer import MoralWritingPipeline

        return MoralWritingPipeline(*args, **kwargs)


PIPELINE_REGISTRY.register_pipeline(
    TASK, OpensWriter, (AutoModelForSeq2SeqLM, AutoModelForCausalLM), {"model": (DEFAULT_WRITER, WRITER_COMMIT)}, "text"
)
