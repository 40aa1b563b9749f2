"""A peft adapter's folder, as the model that it makes of its base."""

import warnings
from typing import Any

import torch
import transformers

from hf_storal import models
from hf_storal.inference.tokenizer_loading import read_optional_json
from hf_storal.models import ModelError
from hf_storal.models.checkpoints import load_quietly

ADAPTER_CONFIG = "adapter_config.json"
TASK_CLASSES = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
}


def merged_adapter(name: str, adapter: dict[str, Any], hub: dict[str, Any]) -> Any:
    from peft import PeftConfig, PeftModel  # slow to import, and most runs don't need it

    base = adapter.get("base_model_name_or_path")
    if not base:
        raise ModelError(f"its {ADAPTER_CONFIG} names no base_model_name_or_path")
    # An adapter's weights are named after the class that it was trained in.
    class_name = (adapter.get("auto_mapping") or {}).get("base_model_class")
    class_name = class_name or TASK_CLASSES.get(adapter.get("task_type") or "", "AutoModel")
    model_class = getattr(models, class_name, None) or getattr(transformers, class_name, transformers.AutoModel)
    scoring = read_optional_json(name, "processor_config.json", **hub).get("scoring")
    options = {"revision": adapter.get("revision"), "token": hub["token"]} | ({"scoring": scoring} if scoring else {})
    try:
        model = load_quietly(model_class.from_pretrained, base, dtype=torch.float32, **options)[0]
    except OSError as error:
        raise ModelError(f"{name}: its base model {base} can't be loaded ({str(error).splitlines()[0]})") from error
    if PeftConfig.from_pretrained(name, **hub).is_prompt_learning:
        raise ModelError(f"{adapter['peft_type']} adapters can't be merged into a model; LoRA and its like can")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")
        warnings.filterwarnings("error", "Found missing adapter keys")
        try:
            return PeftModel.from_pretrained(model, name, **hub).merge_and_unload()
        except (UserWarning, RuntimeError, ValueError) as error:
            raise ModelError(f"the adapter does not fit its base model {base} ({str(error)[:200]})") from error
