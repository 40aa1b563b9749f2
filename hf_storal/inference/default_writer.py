"""The default writer, and `pipeline("moral-writing")`.

This is imported while transformers is, perhaps halfway through one of our own modules, so it imports none of them.
"""

import json
from pathlib import Path
from typing import Any

from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM
from transformers.pipelines import PIPELINE_REGISTRY

TASK = "moral-writing"
_DEFAULT = json.loads((Path(__file__).parent / "blends/default.json").read_text("utf-8"))["members"][0]
DEFAULT_RANKER = "small"  # of any model but the default, which ranks its own drafts


class OpensWriter:
    _load_tokenizer = _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        from hf_storal.inference.writer import MoralWritingPipeline

        return MoralWritingPipeline(*args, **kwargs)


PIPELINE_REGISTRY.register_pipeline(
    TASK,
    OpensWriter,
    (AutoModelForSeq2SeqLM, AutoModelForCausalLM),
    {"model": (_DEFAULT["model"], _DEFAULT["commit"])},
    "text",
)
