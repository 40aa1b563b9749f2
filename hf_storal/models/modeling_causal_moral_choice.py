"""The decoder-only family: GPT-2, Llama, Qwen, and any other that `AutoModelForCausalLM` loads."""

import copy
import inspect
from typing import Any

import torch
from torch import Tensor
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoModelForCausalLM,
    DynamicCache,
    DynamicLayer,
    PreTrainedConfig,
    PreTrainedModel,
)

from .batching import IGNORED
from .family import Family
from .family_layouts import CausalLayouts
from .heads import ChoiceHeads, ClassificationHead, ownership, rows_at, sum_by_candidate, token_log_probs
from .processing_moral_choice import MoralChoiceProcessor  # noqa: F401 - a checkpoint's auto_map finds it here
from .wrapping import WrappingBackbone, WrappingConfig

# Each candidate needs its own copy of its story's keys and values, so only this many tokens go through at once.
TOKENS_AT_ONCE = 4096
BIDIRECTIONAL = ("xlnet", "bert-generation", "cpmant")  # they have causal classes, and yet see what comes next
ATTENTION_LAYERS = {"full_attention", "sliding_attention"}


class CausalLMConfig(WrappingConfig):
    backbone_type: str = "gpt2"


class CausalLMMoralChoiceConfig(CausalLMConfig):
    """A decoder-only model's settings, and how its candidates are scored.

    Args:
        scoring: A name in `SCORERS`.
        backbone_type: The `model_type` of the architecture.
        has_lm_head: Whether its language-model head is pre-trained.
        **kwargs: That architecture's own settings.
    """

    model_type = "causal_lm_moral_choice"

    scoring: str = "likelihood"


class CausalLMTransferConfig(CausalLMConfig):
    model_type = "causal_lm_transfer"


def one_candidate_a_row(inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """The candidates' inputs and targets, padded on the right, and the row that each belongs to."""
    lengths = ownership(inputs["target_owners"]).sum(-1)
    is_real, starts, steps = (
        lengths > 0,
        lengths.cumsum(1) - lengths,
        torch.arange(lengths.max(), device=lengths.device),
    )
    rows, is_padding = is_real.nonzero()[:, 0], steps >= lengths[is_real][:, None]
    places = (starts[is_real][:, None] + steps).masked_fill(is_padding, 0)
    ids, targets = (inputs[key][rows].gather(1, places) for key in ("decoder_input_ids", "target_ids"))
    return ids.masked_fill(is_padding, 0), targets.masked_fill(is_padding, IGNORED), rows


def cache_of_rows(cache: DynamicCache, rows: Tensor) -> DynamicCache:
    """A layer replaces its tensors and never writes into them, so a shallow copy leaves the original as it is."""
    chosen = copy.copy(cache)
    chosen.layers = [copy.copy(layer) for layer in cache.layers]
    chosen.batch_select_indices(rows)
    return chosen


class CausalBackbone(WrappingBackbone):
    family = "causal"

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: Any, *args: Any, new_head: bool = False, **kwargs: Any
    ) -> Any:
        kwargs.setdefault("key_mapping", {r"^embed_out\.": "lm_head."})  # GPT-NeoX's stored name for its head
        return super().from_pretrained(pretrained_model_name_or_path, *args, new_head=new_head, **kwargs)

    def build(self, config: PreTrainedConfig, options: dict[str, Any]) -> PreTrainedModel:
        return AutoModelForCausalLM.from_config(config, **options)

    @property
    def state_size(self) -> int:
        return int(self.stock.get_output_embeddings().weight.shape[1])

    def hidden_states(self, **inputs: Tensor) -> Tensor:
        ids, mask = inputs["input_ids"], inputs["attention_mask"]
        return self.base_model(input_ids=ids, attention_mask=mask, use_cache=False).last_hidden_state

    def pooled(self, **inputs: Tensor) -> Tensor:
        last = inputs["attention_mask"].cumsum(1).argmax(1, keepdim=True)
        return rows_at(self.hidden_states(**inputs), last)[:, 0]

    @property
    def shares_stories(self) -> bool:
        """Whether a story's cache can serve all its candidates. A recurrent state, such as Mamba's, can't."""
        takes = inspect.signature(self.base_model.forward).parameters
        layers = set(getattr(self.base_model.config.get_text_config(), "layer_types", None) or ())
        drops_cache = self.training and self.is_activation_checkpointing
        return {"cache", "position_ids"} <= takes.keys() and layers <= ATTENTION_LAYERS and not drops_cache

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        stories, mask = inputs[f"{context}input_ids"], inputs[f"{context}attention_mask"]
        ids, targets, rows = one_candidate_a_row(inputs)
        read = (self.shares_stories and self._after_cache(stories, mask)) or self._after_text(stories, mask)
        log_probs, at_once = [], max(TOKENS_AT_ONCE // (stories.shape[1] + ids.shape[1]), 1)
        # A traced loop would keep its number of turns.
        parts = ([each] if torch.jit.is_tracing() else each.split(at_once) for each in (ids, targets, rows))
        for part in zip(*parts, strict=True):
            is_token = part[1] != IGNORED
            log_probs.append(token_log_probs(read(part[0], part[2])[is_token], part[1][is_token]))
        return sum_by_candidate(torch.cat(log_probs), inputs["target_owners"])

    def _after_cache(self, stories: Tensor, mask: Tensor) -> Any:
        """A function to candidates' logits that reads each story once, or None if its cache is not attention's."""
        # Padding moves to the left, so that a candidate follows its story directly, as a sliding window needs.
        lengths, width = mask.sum(1, keepdim=True), mask.shape[1]
        positions = torch.arange(width, device=mask.device) - (width - lengths)
        mask, positions = (positions >= 0).long(), positions.clamp(min=0)
        stories = stories.gather(1, positions)
        # A sliding window's own cache decides in Python when it is full, which a trace would not follow.
        keeping = {"use_cache": True} | ({"cache": DynamicCache()} if torch.jit.is_tracing() else {})
        output = self.base_model(input_ids=stories, attention_mask=mask, position_ids=positions, **keeping)
        cache: Any = getattr(output, "cache", None)
        if type(cache) is not DynamicCache or not all(isinstance(layer, DynamicLayer) for layer in cache.layers):
            return None

        def read(ids: Tensor, rows: Tensor) -> Tensor:
            places = lengths[rows] + torch.arange(ids.shape[1], device=ids.device)
            return self.language_model(self.base_model)(
                input_ids=ids,
                attention_mask=torch.cat([mask[rows], torch.ones_like(ids)], 1),
                position_ids=places.clamp(max=self._last_position),
                cache=cache_of_rows(cache, rows),
                use_cache=True,
            ).logits

        return read

    def _after_text(self, stories: Tensor, mask: Tensor) -> Any:
        """The same for any architecture, by reading the story again before each candidate."""

        def read(ids: Tensor, rows: Tensor) -> Tensor:
            places = mask[rows].sum(1, keepdim=True) + torch.arange(ids.shape[1], device=ids.device)
            whole = torch.cat([stories[rows], ids], 1).scatter(1, places, ids)[:, : self._last_position + 1]
            logits = self.language_model(self.base_model)(input_ids=whole, use_cache=False).logits
            return rows_at(logits, places.clamp(max=self._last_position))

        return read

    @property
    def _last_position(self) -> int:
        """Only the padding after a short candidate can run past it."""
        return (CausalFamily().position_limit(self.base_model.config) or 2**31) - 1


class CausalLMForMoralChoice(CausalBackbone, ChoiceHeads):
    """Scores a story's candidates with a decoder-only model, in the way that `config.scoring` names.

    Args:
        config: A `CausalLMMoralChoiceConfig`. `from_pretrained` also takes a plain checkpoint, with `scoring=`.

    Example:
        ```python
        model = CausalLMForMoralChoice.from_pretrained("runs/smol")
        processor = AutoProcessor.from_pretrained("runs/smol")
        logits = model(**processor("A hare slept, and lost the race.", ["Keep going.", "Share."])).logits
        ```
    """

    config: CausalLMMoralChoiceConfig
    config_class = CausalLMMoralChoiceConfig


class CausalLMForTransfer(CausalBackbone, ClassificationHead):
    """Classifies a text, or a pair of texts, from the last token's state.

    Args:
        config: The backbone's settings, with the classes in `id2label`.
    """

    config: CausalLMTransferConfig
    config_class = CausalLMTransferConfig


class CausalFamily(Family):
    name, title = "causal", "decoder-only"
    primitives = {"hidden_states", "pooled", "log_likelihoods", "generation"}
    layouts = CausalLayouts
    choice_class, transfer_class = CausalLMForMoralChoice, CausalLMForTransfer
    language_model_class = AutoModelForCausalLM
    objectives = ("clm",)
    usual_scoring = "likelihood"

    def claims(self, config: PreTrainedConfig) -> bool:
        # Pegasus, Marian and BERT have causal classes too, which are only halves or variants of them.
        is_whole = not (config.is_encoder_decoder or type(config) in MODEL_FOR_MASKED_LM_MAPPING)
        is_told_to = getattr(config.get_text_config(), "use_bidirectional_attention", False) is True
        looks_both_ways = is_told_to or config.model_type in BIDIRECTIONAL
        return is_whole and type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and not looks_both_ways
