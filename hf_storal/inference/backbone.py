"""Any checkpoint, plain or from an earlier stage, as the start of any model."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import nn
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    GenerationConfig,
    T5Config,
    T5ForConditionalGeneration,
)
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES

from hf_storal.inference.tokenizer_loading import load_tokenizer, read_optional_json
from hf_storal.models.causal import CausalForMoralChoice
from hf_storal.models.checkpoints import load_quietly, refuse_unloaded
from hf_storal.models.configuration_moral_choice import ENCODER_TYPES, T5_TYPES, check_scoring, entailment_index
from hf_storal.models.errors import ModelError
from hf_storal.models.modeling_encoder_moral_choice import EncoderForMoralChoice, EncoderForTransfer
from hf_storal.models.modeling_t5_moral_choice import T5ForMoralChoice, T5ForTransfer
from hf_storal.models.processing_moral_choice import MoralChoiceProcessor

DEFAULT_LENGTH = 1024
MIN_LENGTH = 8
USUAL_DROPOUT = 0.1
CHOICE_CLASSES: dict[str, Any] = {"t5": T5ForMoralChoice, "encoder": EncoderForMoralChoice}
TRANSFER_CLASSES: dict[str, Any] = {"t5": T5ForTransfer, "encoder": EncoderForTransfer}
STAGE_KEYS = ("model_type", "auto_map", "custom_pipelines", "scoring", "backbone_type", "_name_or_path")
DROPOUT_KEYS = {"t5": ("dropout_rate",), "encoder": ("hidden_dropout_prob", "attention_probs_dropout_prob")}


def backbone_type_of(name: str, config: dict[str, Any]) -> str:
    model_type = config.get("model_type", "t5" if "d_kv" in config else "")  # early T5 checkpoints name no type
    if model_type in (*T5_TYPES, "t5_moral_choice", "t5_transfer"):
        return "t5"
    if config.get("backbone_type", model_type) in ENCODER_TYPES:
        return config.get("backbone_type", model_type)
    if model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and model_type not in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        return "causal"
    raise ModelError(f"{name}: model type {model_type!r} is not T5, BERT, RoBERTa or a decoder-only model")


class Backbone:
    """A checkpoint's configuration and tokenizer. Weights are read only when a model is asked for.

    `stated` gives what the checkpoint omits: `pad_token_id`, `eos_token_id`, `decoder_start_token_id`,
    `first_sentinel` and `sentinel_order`.
    """

    def __init__(self, name: str | Path, revision: str | None = None, token: str | None = None, **stated: Any) -> None:
        self.name = str(name)
        self.hub = {"revision": revision, "token": token}
        stated = {key: value for key, value in stated.items() if value is not None}
        try:
            self.stored = read_optional_json(self.name, "config.json", **self.hub)
        except OSError as error:
            cause = str(error).splitlines()[0]
            raise ModelError(f"{name}: not a model folder, nor a model that can be downloaded ({cause})") from error
        if not self.stored:
            raise ModelError(f"{name}: no config.json here, so it is not a model")
        self.type = backbone_type_of(self.name, self.stored)
        self.family = "encoder" if self.type in ENCODER_TYPES else self.type
        self.scoring: str | None = self.stored.get("scoring")
        self.tokenizer = load_tokenizer(self.name, self.type == "t5", stated, self.stored, **self.hub)
        self.settings = {key: value for key, value in self.stored.items() if key not in STAGE_KEYS}
        if self.type == "t5":
            self._settle_t5_ids(stated)

    def _settle_t5_ids(self, stated: dict[str, Any]) -> None:
        for key in ("pad_token_id", "eos_token_id"):
            self.settings[key] = getattr(self.tokenizer, key)
            if stated.get(key, self.settings[key]) != self.settings[key]:
                raise ModelError(f"{self.name}: its tokenizer has {key} {self.settings[key]}, not {stated[key]}")
        for key, usual in (("decoder_start_token_id", self.tokenizer.pad_token_id), ("first_sentinel", 0)):
            self.settings[key] = stated.get(key, usual if self.stored.get(key) is None else self.stored[key])
        if self.stored.get("model_type") == "mt5":
            self.settings = {"feed_forward_proj": "gated-gelu", **self.settings, "tie_word_embeddings": False}

    def set_dropout(self, rate: float) -> None:
        """For the models loaded from here. Their checkpoints keep the stored rates, so no later stage inherits it."""
        self.settings |= dict.fromkeys(DROPOUT_KEYS[self.family], rate)

    def length(self, wanted: int | None) -> int:
        """The sequence length to use: what was asked for, if the model's positions reach that far."""
        limit = None
        if self.type == "causal":
            limit = getattr(AutoConfig.from_pretrained(self.name, **self.hub), "max_position_embeddings", None)
        elif self.type != "t5":
            limit = self.stored.get("max_position_embeddings", 512)
            limit -= 0 if self.type == "bert" else self.stored.get("pad_token_id", 1) + 1
        if wanted is None:
            return min(DEFAULT_LENGTH, limit or DEFAULT_LENGTH)
        if wanted < MIN_LENGTH:
            raise ModelError(f"max_seq_length must be at least {MIN_LENGTH}, not {wanted}")
        return min(wanted, limit or wanted)

    def processor(self, scoring: str, max_length: int | None = None, prompt: str | None = None) -> MoralChoiceProcessor:
        """What is None is the checkpoint's own. An empty prompt is the default one."""
        check_scoring(self.family, scoring)
        stored = read_optional_json(self.name, "processor_config.json", **self.hub) if self.scoring else {}
        return MoralChoiceProcessor(
            self.tokenizer,
            scoring=scoring,
            backbone_type=self.type,
            max_length=self.length(stored.get("max_length") if max_length is None else max_length),
            first_sentinel=self.settings.get("first_sentinel", 0),
            decoder_start_token_id=self.settings.get("decoder_start_token_id") or 0,
            prompt=stored.get("prompt") if prompt is None else prompt or None,
        )

    def choice_model(self, scoring: str, new_head: bool = False) -> Any:
        check_scoring(self.family, scoring)
        if self.family == "causal":
            return CausalForMoralChoice(self._load_stock(AutoModelForCausalLM, None)).eval()
        if scoring == "nli":
            # A checkpoint fine-tuned with another scoring keeps the class names, but not their head.
            entailment_index(self.stored.get("id2label") if self.scoring in (None, "nli") else None)
        new_head = scoring != "nli" and (new_head or scoring != self.scoring)
        return self._load_with_head(CHOICE_CLASSES[self.family], new_head, scoring=scoring)

    def transfer_model(self, label_names: list[str], new_head: bool = True) -> Any:
        labels = {"id2label": dict(enumerate(label_names)), "label2id": {n: i for i, n in enumerate(label_names)}}
        return self._load_with_head(TRANSFER_CLASSES[self.family], new_head, **labels)

    def language_model(self) -> Any:
        """A stock seq2seq or masked language model."""
        if not self.stored.get("has_lm_head", True):
            raise ModelError(f"{self.name}: continual pre-training needs a pre-trained language-model head")
        settings = {key: value for key, value in self.settings.items() if key not in ("id2label", "label2id")}
        if self.type == "t5":
            model = self._load_stock(T5ForConditionalGeneration, T5Config(**settings))
            model.generation_config = GenerationConfig.from_model_config(model.config)  # with the settled token ids
            return self._fit_embeddings(model)
        return self._load_stock(AutoModelForMaskedLM, AutoConfig.for_model(self.type, **settings))

    def _load(self, model_class: Any, **options: Any) -> Any:
        try:
            # Float32 whatever was stored: training needs it, and T5 overflows in fp16.
            loaded = model_class.from_pretrained(self.name, dtype=torch.float32, **self.hub, **options)
        except SafetensorError as error:
            raise ModelError(f"{self.name}: its weights file is damaged ({error})") from error
        model = loaded[0] if options.get("output_loading_info") else loaded
        model.config.update({key: self.stored.get(key, USUAL_DROPOUT) for key in DROPOUT_KEYS.get(self.family, ())})
        return loaded

    def _load_stock(self, model_class: Any, config: Any) -> Any:
        model, _, unloaded = load_quietly(self._load, model_class, config=config)
        refuse_unloaded(self.name, unloaded)
        return model

    def _load_with_head(self, model_class: Any, new_head: bool, **settings: Any) -> Any:
        if self.family == "encoder":
            settings["backbone_type"] = self.type
        config = model_class.config_class(**self.settings | settings)
        return self._fit_embeddings(self._load(model_class, config=config, new_head=new_head))

    def _fit_embeddings(self, model: Any) -> Any:
        """Add rows for sentinels that a T5 lacks. `resize_token_embeddings` would overwrite an untied head."""
        missing = len(self.tokenizer) - model.config.vocab_size
        if missing > 0 and self.type != "t5":
            raise ModelError(f"{self.name}: its tokenizer has {missing} more tokens than the model")
        if missing > 0:
            for weight in {model.shared.weight, model.lm_head.weight}:
                added = nn.init.normal_(weight.new_empty(missing, weight.shape[1]), std=float(weight.detach().std()))
                weight.data = torch.cat([weight.data, added])
            model.config.vocab_size += missing
        return model
