"""Drawing tokens. Each draft has its own random numbers, so its neighbours in a batch do not change it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import TopKLogitsWarper, TopPLogitsWarper

from hf_storal.inference.writer.readers import Reader
from hf_storal.inference.writer.tasks import Sampling

MIN_TOKENS = 3
ENDED_SHARE = 0.25  # dropping ended drafts copies the cache, so it waits for this many


@dataclass(frozen=True)
class Limits:
    allowed: Tensor  # the ids that may be written
    endings: Tensor  # those that end a draft
    max_tokens: int


def draw(logits: Tensor, sampling: Sampling, uniform: Tensor) -> Tensor:
    if not sampling.temperature:
        return logits.argmax(-1)
    logits = logits / sampling.temperature
    if sampling.top_k:
        logits = TopKLogitsWarper(sampling.top_k)(None, logits)
    if sampling.top_p < 1:
        logits = TopPLogitsWarper(sampling.top_p)(None, logits)
    sums = logits.softmax(-1).cumsum(-1)
    return (sums < (1 - uniform)[:, None] * sums[:, -1:]).sum(-1)


def sample(
    reader: Reader, first: Tensor, seeds: list[list[int]], sampling: Sampling, limits: Limits
) -> list[list[int]]:
    """The drafts' tokens, in the order of `seeds`, which holds as many for each of the reader's contexts."""
    device = first.device
    uniform = np.stack([np.random.default_rng(seed).random(limits.max_tokens, dtype=np.float32) for seed in seeds])
    drafts: list[list[int]] = [[] for _ in seeds]
    live, has_ended = torch.arange(len(seeds)), torch.zeros(len(seeds), dtype=torch.bool)
    owners = (live // (len(seeds) // len(first))).to(device)
    logits = reader.read(first)[owners]
    reader.keep(owners)
    barred = torch.full(logits.shape[1:], -torch.inf).index_fill(0, limits.allowed, 0).to(device)
    barred_at_first = barred.index_fill(0, limits.endings.to(device), -torch.inf)
    for step in range(limits.max_tokens):
        logits = logits.float() + (barred_at_first if step < MIN_TOKENS else barred)
        tokens = draw(logits, sampling, torch.from_numpy(uniform[:, step])[live].to(device)).cpu()
        for draft, token in zip(live[~has_ended].tolist(), tokens[~has_ended].tolist(), strict=True):
            drafts[draft].append(token)
        has_ended |= torch.isin(tokens, limits.endings)
        if has_ended.all() or step + 1 == limits.max_tokens:
            break
        if has_ended.float().mean() >= ENDED_SHARE:
            (kept,) = (~has_ended).nonzero(as_tuple=True)
            live, tokens, has_ended = live[kept], tokens[kept], has_ended[kept]
            reader.keep(kept.to(device))
        logits = reader.read(tokens.to(device))
    return drafts
