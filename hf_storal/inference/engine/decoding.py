"""A language model's next-token logits, step by step. Each context is read once, however many drafts follow it.

`generate` would read a context once for each draft, and go on computing the drafts that have ended.
"""

import inspect
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, DynamicLayer


class Decoding(Protocol):
    def read(self, tokens: Tensor) -> Tensor:
        """Add one token to each sequence, and give the logits of the next."""

    def keep(self, rows: Tensor) -> None:
        """Go on with these sequences, which may repeat."""


def padded(contexts: list[Tensor], side: str) -> tuple[Tensor, Tensor]:
    masks = [torch.ones_like(context) for context in contexts]
    return pad_sequence(contexts, True, padding_side=side), pad_sequence(masks, True, padding_side=side)


class WithEncoder:
    def __init__(self, model: Any, contexts: list[Tensor]) -> None:
        ids, self.mask = padded(contexts, "right")
        self.model, self.encoded = model, model.get_encoder()(ids, self.mask).last_hidden_state
        self.cache: Any = None

    def read(self, tokens: Tensor) -> Tensor:
        given = {"encoder_outputs": (self.encoded,), "attention_mask": self.mask, "cache": self.cache}
        output = self.model(decoder_input_ids=tokens[:, None], use_cache=True, **given)
        self.cache = output.cache
        return output.logits[:, -1]

    def keep(self, rows: Tensor) -> None:
        self.encoded, self.mask = self.encoded[rows], self.mask[rows]
        self.cache.batch_select_indices(rows)


class WithCache:
    def __init__(self, model: Any, contexts: list[Tensor]) -> None:
        ids, self.mask = padded(contexts, "left")
        output = model.base_model(input_ids=ids, attention_mask=self.mask, position_ids=self.places, use_cache=True)
        self.model = model
        self.cache: Any = getattr(output, "cache", None)

    @property
    def places(self) -> Tensor:
        return (self.mask.cumsum(1) - 1).clamp(min=0)

    @property
    def holds_attention_alone(self) -> bool:
        return type(self.cache) is DynamicCache and all(
            isinstance(layer, DynamicLayer) and not hasattr(layer, "recurrent_states") for layer in self.cache.layers
        )

    def read(self, tokens: Tensor) -> Tensor:
        self.mask = torch.cat([self.mask, torch.ones_like(tokens)[:, None]], 1)
        given = {"attention_mask": self.mask, "position_ids": self.places[:, -1:], "cache": self.cache}
        return self.model(input_ids=tokens[:, None], use_cache=True, **given).logits[:, -1]

    def keep(self, rows: Tensor) -> None:
        self.mask = self.mask[rows]
        self.cache.batch_select_indices(rows)


class WithoutCache:
    """For a recurrent state, such as Mamba's, which can be neither padded nor copied by row."""

    def __init__(self, model: Any, contexts: list[Tensor]) -> None:
        self.model, self.texts = model, contexts

    def read(self, tokens: Tensor) -> Tensor:
        self.texts = [torch.cat([text, token[None]]) for text, token in zip(self.texts, tokens, strict=True)]
        return torch.stack([self.model(input_ids=text[None], use_cache=False).logits[0, -1] for text in self.texts])

    def keep(self, rows: Tensor) -> None:
        self.texts = [self.texts[row] for row in rows]


def decoding_for(model: Any, contexts: list[Tensor]) -> Decoding:
    if model.config.is_encoder_decoder:
        return WithEncoder(model, contexts)
    if {"cache", "position_ids"} <= inspect.signature(model.base_model.forward).parameters.keys():
        decoding = WithCache(model, contexts)
        if decoding.holds_attention_alone:
            return decoding
    return WithoutCache(model, contexts)
