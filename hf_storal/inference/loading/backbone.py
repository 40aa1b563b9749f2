"""Any checkpoint, adapter or loaded model as the start of any model."""

import contextlib
import copy
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from transformers import GenerationConfig

from hf_storal.inference.loading.description import DROPOUT_KEY, Description
from hf_storal.inference.loading.hub_files import (
    GENERATION_FILE,
    WEIGHTS,
    optional_file,
    read_optional_json,
    weights_folder,
)
from hf_storal.models import ModelError
from hf_storal.models.checkpoints import load_quietly, refuse_unloaded


def keep_frozen(source: Any, model: Any) -> None:
    frozen = {name for name, weight in source.named_parameters() if not weight.requires_grad}
    for name, weight in model.named_parameters():
        if name in frozen or name.removeprefix(f"{model.base_model_prefix}.") in frozen:
            weight.requires_grad_(False)


def read_weight(path: Path, name: str) -> torch.Tensor:
    """A copy. A mapped file's pages would count as the process's memory for as long as any of its weights is held."""
    with safe_open(path, "pt", backend="pread") as file:
        return file.get_tensor(name)


class Backbone(Description):
    """Its weights are read only when a model is asked for."""

    def choice_model(self, scoring: str, new_head: bool = False, dtype: torch.dtype = torch.float32) -> Any:
        scorer = self.traits.scorer(scoring)
        scorer.check_start(self.stored)
        new_head = not scorer.borrows_head and (new_head or scoring != self.scoring)
        if isinstance(self.loaded, self.traits.choice_class) and scoring == self.scoring:
            return self._in_place()
        return self._load_with_head(self.traits.choice_class, new_head, dtype, scoring=scoring)

    def weight_reader(self, name: str) -> Callable[[], torch.Tensor] | None:
        """None unless a shard of the checkpoint holds that weight under that name."""
        return partial(read_weight, self._shards[name], name) if name in self._shards else None

    def has_weights_of(self, model: Any) -> bool:
        """By the first row of each, which training changes with the rest, so that little is read."""
        for name, weight in model.named_parameters():
            if name not in self._shards or weight.is_meta:
                return False
            with safe_open(self._shards[name], "pt") as file:
                stored = file.get_slice(name)[:1]
                if not torch.equal(stored, weight[:1].to(stored)):
                    return False
        return True

    @cached_property
    def _shards(self) -> dict[str, Path]:
        if self.loaded is not None:
            return {}
        folder, (whole, index, *_) = weights_folder(self.name, **self.hub), WEIGHTS
        if (path := Path(folder, whole).absolute()).exists():
            with safe_open(path, "pt") as file:
                return dict.fromkeys(file.keys(), path)
        files = read_optional_json(folder, index).get("weight_map", {})
        return {name: path.with_name(file) for name, file in files.items()}

    def transfer_model(self, label_names: list[str], new_head: bool = True) -> Any:
        labels = {"id2label": dict(enumerate(label_names)), "label2id": {n: i for i, n in enumerate(label_names)}}
        if isinstance(self.loaded, self.traits.transfer_class) and self.loaded.config.num_labels == len(label_names):
            self.loaded.config.update(labels)
            return self._in_place()
        return self._load_with_head(self.traits.transfer_class, new_head, torch.float32, **labels)

    def empty_language_model(self) -> Any:
        """The family's stock language model, with no weights."""
        auto_class = self.traits.language_model_class
        with contextlib.suppress(ValueError), torch.device("meta"):
            if self.stored.get("has_lm_head", True):
                return getattr(auto_class, "from_config", auto_class)(self.stock_config())
        raise ModelError("continual pre-training and writing need a pre-trained language-model head", file=self.name)

    def language_model(self) -> Any:
        config, model_class = self.stock_config(), type(self.empty_language_model())
        if isinstance(self.loaded, model_class):
            return self._in_place()
        model, _, unloaded = load_quietly(self._load, model_class, config=config)
        refuse_unloaded(self.name, unloaded)
        if model.can_generate() and config.is_encoder_decoder:
            model.generation_config = GenerationConfig.from_model_config(model.config)  # with the settled token ids
        return model

    def language_model_around(self, network: Any) -> Any:
        """The stock language model on a choice model's own layers, so that no weight is held twice."""
        model = self.empty_language_model()
        for name, _ in list(model.named_children()):
            setattr(model, name, getattr(network, name))
        model.name_or_path = self.name
        if model.config.is_encoder_decoder:
            model.config.vocab_size = network.config.vocab_size  # with the sentinels that were added
        elif self.loaded is None and (stored := optional_file(self.name, GENERATION_FILE, **self.hub)):
            model.generation_config = GenerationConfig.from_pretrained(stored.parent)  # which holds its end tokens
        return model.eval()

    def _in_place(self) -> Any:
        """The caller's own model, which is what they expect to be trained."""
        assert self.loaded is not None
        for module in self.loaded.modules() if self.stored_rates else ():
            rate = self.settings[next(iter(self.stored_rates))]
            if isinstance(module, torch.nn.Dropout):
                module.p = rate
            vars(module).update(
                {k: rate for k, v in vars(module).items() if DROPOUT_KEY.search(k) and type(v) is float}
            )
        self.traits.fit_embeddings(self.loaded, len(self.tokenizer))
        return self.loaded

    def _load(self, model_class: Any, **options: Any) -> Any:
        if hasattr(self.loaded, "peft_config"):
            raise ModelError(
                f"its adapters are on a {type(self.loaded).__name__}, and this needs another head; "
                "call merge_and_unload() first, and train with use_peft"
            )
        if self.loaded is None:
            if model_class.can_generate():
                optional_file(self.name, GENERATION_FILE, **self.hub)  # here it must be known
            source = weights_folder(self.name, **self.hub)
        else:
            source, options["state_dict"] = None, copy.deepcopy(self.loaded.state_dict())
        with self._naming_mistakes():
            # By default float32, whatever was stored: training needs it, and T5 overflows in fp16.
            loaded = model_class.from_pretrained(source, **{"dtype": torch.float32} | options)
            model = loaded[0] if options.get("output_loading_info") else loaded
            model.config.update(self.stored_rates)
            model.name_or_path = self.name
            if self.is_callers:
                keep_frozen(self.loaded, model)
            self.traits.fit_embeddings(model, len(self.tokenizer))
        return loaded

    def _load_with_head(self, model_class: Any, new_head: bool, dtype: torch.dtype, **settings: Any) -> Any:
        if hasattr(model_class.config_class, "backbone_type"):
            settings["backbone_type"] = self.model_type
        config = model_class.config_class(**self.settings | settings)
        return self._load(model_class, config=config, new_head=new_head, dtype=dtype)
