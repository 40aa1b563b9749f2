"""The encoder-decoder family: T5 and mT5. Weights keep their stock names, so any stage can follow any other."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, T5Config, T5ForConditionalGeneration, T5PreTrainedModel

from .checkpoints import CheckpointMixin
from .errors import ModelError
from .family import Family
from .family_layouts import T5Layouts
from .heads import ChoiceHeads, ClassificationHead, Heads, rows_at, sum_by_candidate, token_log_probs
from .processing_moral_choice import MoralChoiceProcessor  # noqa: F401 - a checkpoint's auto_map finds it here


class T5MoralChoiceConfig(T5Config):
    """T5's settings, and how its candidates are scored.

    Args:
        scoring: A name in `SCORERS`.
        **kwargs: Those of `T5Config`.
    """

    model_type = "t5_moral_choice"

    scoring: str = "marker"


class T5TransferConfig(T5Config):
    model_type = "t5_transfer"


class T5Backbone(CheckpointMixin, T5PreTrainedModel, Heads):
    family = "t5"
    _tied_weights_keys = dict.fromkeys(
        ("lm_head.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"), "shared.weight"
    )

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        for name, module in T5ForConditionalGeneration(config).named_children():
            self.add_module(name, module)
        self.add_head()
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module in self.head_modules():
            self.reset_head()

    def get_input_embeddings(self) -> nn.Module:
        return self.shared

    def set_input_embeddings(self, embeddings: nn.Module) -> None:
        T5ForConditionalGeneration.set_input_embeddings(self, embeddings)

    def hidden_states(self, **inputs: Tensor) -> Tensor:
        return self.encoder(inputs["input_ids"], inputs["attention_mask"]).last_hidden_state

    def marker_states(self, positions: Tensor, **inputs: Tensor) -> Tensor:
        """The decoder's, if it is given an input."""
        if "decoder_input_ids" in inputs:
            states = self._decode(inputs["input_ids"], inputs["attention_mask"], inputs["decoder_input_ids"])
            return rows_at(states, positions)
        if getattr(self.encoder, "takes_wanted_positions", False):  # hf-storal's fast path sets this
            return self.encoder(**inputs, wanted_positions=positions).last_hidden_state
        return super().marker_states(positions, **inputs)

    def pooled(self, **inputs: Tensor) -> Tensor:
        mask = inputs.setdefault("attention_mask", torch.ones_like(inputs["input_ids"]))
        return (self.hidden_states(**inputs) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        # Positions are relative, so candidates laid end to end under this mask score as if each stood alone.
        owners = inputs["target_owners"]
        is_hidden = ~(owners[:, :, None] == owners[:, None]).tril()[:, None]
        mask, is_real = is_hidden.to(self.dtype) * torch.finfo(self.dtype).min, owners >= 0
        story_ids, story_mask = inputs[f"{context}input_ids"], inputs[f"{context}attention_mask"]
        states = self._decode(story_ids, story_mask, inputs["decoder_input_ids"], mask)[is_real]
        if self.config.scale_decoder_outputs:
            states = states * self.config.d_model**-0.5
        return sum_by_candidate(token_log_probs(self.lm_head(states), inputs["target_ids"][is_real]), owners)

    def parts(self) -> list[tuple[nn.Module, set[str]]]:
        return [(self.decoder, {"decoder_states", "log_likelihoods"}), (self.lm_head, {"log_likelihoods"})]

    def _decode(self, ids: Tensor, mask: Tensor, decoder_ids: Tensor, decoder_mask: Tensor | None = None) -> Tensor:
        encoded = self.encoder(ids, mask).last_hidden_state
        return self.decoder(decoder_ids, decoder_mask, encoded, mask, use_cache=False).last_hidden_state


class T5ForMoralChoice(T5Backbone, ChoiceHeads):
    """Scores a story's candidates with T5 or mT5, in the way that `config.scoring` names.

    Args:
        config: A `T5MoralChoiceConfig`. `from_pretrained` also takes a plain checkpoint, with `scoring=`.

    Example:
        ```python
        model = T5ForMoralChoice.from_pretrained("runs/cpt")
        processor = AutoProcessor.from_pretrained("runs/cpt")
        logits = model(**processor("A hare slept, and lost the race.", ["Keep going.", "Share."])).logits
        ```
    """

    config: T5MoralChoiceConfig
    config_class = T5MoralChoiceConfig


class T5ForTransfer(T5Backbone, ClassificationHead):
    """Classifies a text, or a pair of texts, from the mean of the encoder's states.

    Args:
        config: The backbone's settings, with the classes in `id2label`.
    """

    config: T5TransferConfig
    config_class = T5TransferConfig


class T5Family(Family):
    name, title = "t5", "T5"
    primitives = {"hidden_states", "decoder_states", "pooled", "log_likelihoods", "generation"}
    layouts = T5Layouts
    choice_class, transfer_class, language_model_class = T5ForMoralChoice, T5ForTransfer, T5ForConditionalGeneration
    objectives = ("infilling", "continuation", "mix")
    suits_fp16 = False
    reads_sentencepiece = True

    def claims(self, config: PreTrainedConfig) -> bool:
        return config.model_type in ("t5", "mt5")

    def settle(self, settings: dict[str, Any], tokenizer: Any, stated: dict[str, Any]) -> dict[str, Any]:
        if tokenizer.eos_token_id is None:
            raise ModelError(f"a T5 needs an end token, and its {type(tokenizer).__name__} has none")
        settled = {key: getattr(tokenizer, key) for key in ("pad_token_id", "eos_token_id")}
        for key, found in settled.items():
            if stated.get(key, found) != found:
                raise ModelError(f"its tokenizer has {key} {found}, not {stated[key]}")
        for key, usual in (("decoder_start_token_id", tokenizer.pad_token_id), ("first_sentinel", 0)):
            settled[key] = stated.get(key, usual if settings.get(key) is None else settings[key])
        if settings.get("model_type") == "mt5":
            return {"feed_forward_proj": "gated-gelu", **settings, **settled, "tie_word_embeddings": False}
        return settings | settled

    def stock_config(self, model_type: str, settings: dict[str, Any]) -> PreTrainedConfig:
        return T5Config(**settings)

    def position_limit(self, config: PreTrainedConfig) -> None:
        return None

    def fit_embeddings(self, model: Any, tokens: int) -> None:
        """Add rows for sentinels that it lacks. `resize_token_embeddings` would overwrite an untied head."""
        if (missing := tokens - model.config.vocab_size) > 0:
            for weight in dict.fromkeys([model.shared.weight, model.lm_head.weight, model.decoder.embed_tokens.weight]):
                added = nn.init.normal_(weight.new_empty(missing, weight.shape[1]), std=float(weight.detach().std()))
                weight.data = torch.cat([weight.data, added])
            model.config.vocab_size += missing
