"""Drawing tokens. Each draft has its own random numbers, so its neighbours in a batch do not change it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from transformers import TopPLogitsWarper

from hf_storal.inference.engine.decoding import Decoding
from hf_storal.models import ModelError

MIN_TOKENS = 3
ENDED_SHARE = 0.1  # dropping ended drafts may copy the cache, so it waits for this many


@dataclass(frozen=True)
class Sampling:
    """A temperature of 0 takes the likeliest token, and a `top_k` of 0 or a `top_p` of 1 keeps every token."""

    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0

    def __post_init__(self) -> None:
        if not (isinstance(self.temperature, Real) and 0 <= self.temperature < math.inf):
            raise ModelError(f"temperature must be a number from 0, not {self.temperature!r}")
        if not (self.top_k >= 0 and 0 < self.top_p <= 1):
            raise ModelError("top_k is 0 or more, and top_p is above 0 and up to 1")

    def but(self, **given: Any) -> Self:
        return replace(self, **{key: value for key, value in given.items() if value is not None})


@dataclass(frozen=True)
class Limits:
    allowed: Tensor  # the ids that may be written
    endings: Tensor  # those that end a draft
    max_tokens: int
    is_whole: Callable[[list[int]], bool] | None = None  # whether a draft may stop with no ending


def draw(logits: Tensor, sampling: Sampling, uniform: Tensor) -> Tensor:
    if not sampling.temperature:
        return logits.argmax(-1)
    logits, ids = logits / sampling.temperature, None
    if sampling.top_k:  # first, so that the rest does not go over the whole vocabulary
        ids = logits.topk(min(sampling.top_k, logits.shape[1])).indices.sort().values
        logits = logits.gather(1, ids)
    if sampling.top_p < 1:
        logits = TopPLogitsWarper(sampling.top_p)(None, logits)
    sums = logits.softmax(-1).cumsum(-1)
    places = (sums < (1 - uniform)[:, None] * sums[:, -1:]).sum(-1)
    return places if ids is None else ids.gather(1, places[:, None])[:, 0]


def sample(
    decoding: Decoding, first: Tensor, seeds: list[list[int]], sampling: Sampling, limits: Limits
) -> list[list[int]]:
    """`first` holds the token that each context's drafts follow."""
    device = first.device
    uniform = np.stack([np.random.default_rng(seed).random(limits.max_tokens, dtype=np.float32) for seed in seeds])
    drafts: list[list[int]] = [[] for _ in seeds]
    live, has_ended = torch.arange(len(seeds)), torch.zeros(len(seeds), dtype=torch.bool)
    owners = (live // (len(seeds) // len(first))).to(device)
    logits = decoding.read(first)[owners]
    decoding.keep(owners)
    barred = torch.full(logits.shape[1:], -torch.inf).index_fill(0, limits.allowed, 0).to(device)
    barred_at_first = barred.index_fill(0, limits.endings.to(device), -torch.inf)
    for step in range(limits.max_tokens):
        logits = logits.float() + (barred_at_first if step < MIN_TOKENS else barred)
        tokens = draw(logits, sampling, torch.from_numpy(uniform[:, step])[live].to(device)).cpu()
        for draft, token in zip(live[~has_ended].tolist(), tokens[~has_ended].tolist(), strict=True):
            drafts[draft].append(token)
        has_ended |= torch.isin(tokens, limits.endings)
        if limits.is_whole:
            has_ended |= torch.tensor([limits.is_whole(drafts[draft]) for draft in live.tolist()])
        if has_ended.all() or step + 1 == limits.max_tokens:
            break
        if has_ended.float().mean() >= ENDED_SHARE:
            (kept,) = (~has_ended).nonzero(as_tuple=True)
            live, tokens, has_ended = live[kept], tokens[kept], has_ended[kept]
            decoding.keep(kept.to(device))
        logits = decoding.read(tokens.to(device))
    return drafts
