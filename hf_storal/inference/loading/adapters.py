"""A peft adapter's folder, as the model that it makes of its base."""

import re
import warnings
from typing import Any

import torch
import transformers

from hf_storal import models
from hf_storal.inference.loading.hub_files import ADAPTER_CONFIG, Unavailable, read_optional_json, weights_folder
from hf_storal.inference.loading.merging import changing_apart, check_mergeable, merge_adapters
from hf_storal.models import ModelError
from hf_storal.models.checkpoints import load_quietly, refuse_unloaded

ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
BODY = re.compile(r"\.\d+\.|embed|wte|shared")  # unlike a task's head, these must come from the base
CLASSIFIER = re.compile(r"\.(classifier|score|out_proj)\.weight$")
EMBEDDINGS = re.compile(r"\.(embed_tokens|word_embeddings|wte|shared)(\.base_layer)?\.weight$")
HEAD_ADAPTER = re.compile(r"\.lm_head(\.decoder)?\.lora_")
HEAD_COPY = re.compile(r"\.lm_head(\.decoder)?\.weight$")
TASK_CLASSES = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
}


def merged_adapter(name: str, adapter: dict[str, Any], hub: dict[str, Any]) -> Any:
    from peft import PeftConfig, PeftModel, load_peft_weights  # slow to import, and most runs don't need it

    base = adapter.get("base_model_name_or_path")
    if not base:
        raise ModelError(f"its {ADAPTER_CONFIG} names no base_model_name_or_path")
    # An adapter's weights are named after the class that it was trained in.
    class_name = (adapter.get("auto_mapping") or {}).get("base_model_class")
    class_name = class_name or TASK_CLASSES.get(adapter.get("task_type") or "", "AutoModel")
    model_class = getattr(models, class_name, None) or getattr(transformers, class_name, transformers.AutoModel)
    scoring = read_optional_json(name, "processor_config.json", **hub).get("scoring")
    options = {"scoring": scoring} if scoring else {}
    folder = weights_folder(name, **hub, names=ADAPTER_WEIGHTS)
    config = PeftConfig.from_pretrained(folder)
    if config.is_prompt_learning:
        raise ModelError(f"{adapter['peft_type']} adapters can't be merged into a model; LoRA and its like can")
    weights = load_peft_weights(folder, "cpu")
    restore_tied_head(config, weights)
    # An adapter's config says neither how many classes it has, nor that tokens were added.
    sizes = {key: len(tensor) for key, tensor in weights.items() if tensor.ndim}
    classes = [size for key, size in sizes.items() if CLASSIFIER.search(key)]
    options |= {"num_labels": classes[0]} if classes and not scoring else {}
    try:
        base_folder = weights_folder(base, adapter.get("revision"), hub["token"])
        model, _, unloaded = load_quietly(model_class.from_pretrained, base_folder, dtype=torch.float32, **options)
    except (OSError, Unavailable) as error:
        raise ModelError(f"its base model {base} can't be loaded ({str(error).splitlines()[0]})", file=name) from error
    refuse_unloaded(base, list(filter(BODY.search, unloaded)))
    for tokens in {size for key, size in sizes.items() if EMBEDDINGS.search(key)} - {
        len(model.get_input_embeddings().weight)
    }:
        model.resize_token_embeddings(tokens, mean_resizing=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Model has `tie_word_embeddings=True`")  # of peft's own merging
        warnings.filterwarnings("error", "Found (missing|unexpected) adapter keys")
        try:
            adapted = PeftModel.from_pretrained(model, folder, config=config)
            check_mergeable(adapted)
            merged = merge_adapters(adapted.base_model)
        except ModelError:
            raise
        except (UserWarning, RuntimeError, ValueError) as error:
            raise ModelError(f"the adapter does not fit its base model {base} ({str(error)[:200]})") from error
    return with_stored_head(merged, base_folder, options)


def restore_tied_head(config: Any, weights: dict[str, torch.Tensor]) -> None:
    """With `ensure_weight_tying` peft saves the head's weights but not its name, and so may not use them again."""
    if not getattr(config, "ensure_weight_tying", False):
        return
    adapted = [key.partition(".lora_")[0] for key in weights if HEAD_ADAPTER.search(key)]
    targets = config.target_modules  # or a pattern, which peft keeps whole
    if adapted and isinstance(targets, set) and not adapted[0].endswith(tuple(f".{name}" for name in targets)):
        targets.add("lm_head")
    heads, tables = ([weights[key] for key in weights if part.search(key)] for part in (HEAD_COPY, EMBEDDINGS))
    saves_table = any(EMBEDDINGS.search(f".{name}.weight") for name in config.modules_to_save or ())
    if saves_table and heads and tables and torch.equal(heads[0], tables[0]):
        config.modules_to_save.append("lm_head")


def with_stored_head(merged: Any, base: str, options: dict[str, Any]) -> Any:
    """An adapter on the bare body leaves the base's own head as it is."""
    stored_class = getattr(transformers, (merged.config.architectures or [""])[0], type(merged))
    if merged.base_model is not merged or isinstance(merged, stored_class) or merged.get_output_embeddings():
        return merged
    whole = load_quietly(stored_class.from_pretrained, base, dtype=torch.float32, **options)[0]
    with changing_apart(whole, whole.base_model.modules()):
        whole.base_model.load_state_dict(merged.state_dict(), strict=False)
    return whole
