"""Sequences that begin alike, laid end to end with no padding and each shared beginning once."""

from collections.abc import Callable, Iterable
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_storal.inference.engine.int8_linear import Int8Product
from hf_storal.models.scorer import Continuation, Tokens

Branch = tuple[int, Tokens]  # the number of its tree, and its tokens

BLOCK = 64
FLOATS_AT_ONCE = 2**23 - 2**16  # just under the 32 MiB above which glibc takes fresh memory for every tensor


class TokenTree:
    """A node is a token that attends to its ancestors. They are in depth-first order, so its descendants follow it.

    Attributes:
        tokens: Each node's token.
        depths: Each node's position in its sequences.
        trees: The number of each node's tree. Branches of different trees share nothing.
        paths: Each branch's nodes.
    """

    def __init__(self, branches: Iterable[Branch]) -> None:
        ordered = sorted(set(branches))
        nodes: list[tuple[int, int, int]] = []
        self.paths: dict[Branch, list[int]] = {}
        ends = np.zeros(sum(len(ids) for _, ids in ordered), dtype=np.int64)
        for before, (tree, ids) in zip([(-1, ()), *ordered], ordered, strict=False):
            shared = len(commonprefix([before[1], ids])) if before[0] == tree else 0  # type: ignore[type-var]
            path = self.paths.get(before, [])[:shared] + list(range(len(nodes), len(nodes) + len(ids) - shared))
            nodes += [(ids[depth], depth, tree) for depth in range(shared, len(ids))]
            self.paths[tree, ids], ends[path] = path, len(nodes)
        self.tokens, self.depths, self.trees = torch.tensor(nodes).T.contiguous()
        self.ends = torch.from_numpy(ends[: len(nodes)])  # the first node after each one's descendants

    def attention(
        self, bias_of: Callable[[Tensor], Tensor], dtype: torch.dtype, device: Any = "cpu"
    ) -> Callable[..., Tensor]:
        """A function from queries, keys and values of [nodes, heads, size] to what the nodes attend to.

        `bias_of` takes how far back each key is from each query, and gives what is added to their scores.
        """
        blocks = []
        for queries in torch.arange(len(self.ends)).split(BLOCK):
            # A block needs no keys but its own, and its first node's ancestors.
            keys = (self.ends[: queries[-1] + 1] > queries[0]).nonzero()[:, 0]
            is_seen = (keys <= queries[:, None]) & (queries[:, None] < self.ends[keys])
            bias = bias_of((self.depths[queries, None] - self.depths[keys]).clamp(min=0))
            blocks.append((keys.to(device), torch.where(is_seen, bias.to(dtype), -torch.inf).to(device)))

        def attend_along(query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
            attended, key, value = query.new_empty(query.shape), key.to(dtype), value.to(dtype)
            for part, into, (keys, mask) in zip(query.split(BLOCK), attended.split(BLOCK), blocks, strict=True):
                into.copy_(attend(part.to(dtype), key.index_select(0, keys), value.index_select(0, keys), mask, scale))
            return attended

        return attend_along


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, scale: float | None) -> Tensor:
    """On [tokens, heads, size]. Several query heads may share a key head, and then all heads share `bias`."""
    if (group := query.shape[1] // key.shape[1]) > 1:
        # As further queries of one head, they read its keys once between them.
        folded = query.unflatten(1, (-1, group)).transpose(1, 2).flatten(0, 1)
        attended = attend(folded, key, value, None if bias is None else bias.repeat_interleave(group, 1), scale)
        return attended.unflatten(0, (-1, group)).transpose(1, 2).flatten(1, 2)
    attended = nn.functional.scaled_dot_product_attention(
        *(states.transpose(0, 1)[None] for states in (query, key, value)),
        attn_mask=None if bias is None else bias[None],
        scale=scale,
    )
    return attended[0].transpose(0, 1)


class TreePass:
    """One architecture's layers, run on a tree. `dtype` is that of the tree's attention."""

    head: nn.Module

    def __init__(self, network: Any, dtype: torch.dtype) -> None:
        self.network, self.dtype = network, dtype

    @staticmethod
    def serves(network: Any) -> bool:
        raise NotImplementedError

    def states(self, requests: list[Continuation]) -> tuple[Tensor, list[int]]:
        """The head's inputs, and which of them predicts each token of the candidates."""
        raise NotImplementedError

    def answer(self, requests: list[Any]) -> dict[Any, Any]:
        return dict(zip(requests, self.log_probs(requests, *self.states(requests)), strict=True))

    def log_probs(self, requests: list[Continuation], states: Tensor, nodes: list[int]) -> list[float]:
        targets = torch.tensor([token for request in requests for token in request.candidate])
        log_probs = log_probs_at(self.head, states, torch.tensor(nodes), targets)
        return [float(own.sum()) for own in log_probs.split([len(request.candidate) for request in requests])]


def log_probs_at(head: Any, states: Tensor, nodes: Tensor, targets: Tensor) -> Tensor:
    """Logits only for the states that predict something, and a few at a time."""
    needed, places = nodes.unique(return_inverse=True)
    log_probs, start = torch.empty(len(targets), dtype=torch.float64), 0
    for part in needed.tensor_split(min(-(-len(needed) * len(head.weight) // FLOATS_AT_ONCE), len(needed))):
        own = (places >= start) & (places < start + len(part))
        logits, rows, wanted = head(states[part]).float(), places[own] - start, targets[own]
        highest, picked = logits.amax(1), logits[rows, wanted].double()
        totals = logits.sub_(highest[:, None]).exp_().sum(1)[rows].double().log() + highest[rows]
        if isinstance(head, Int8Product):
            # A target's own logit is worth having exactly. The others' errors average out in their sum.
            others = totals + (-(picked - totals).exp()).clamp(min=-1).log1p()
            picked = head.exact_outputs(states[nodes[own]], wanted).double()
            totals = torch.logaddexp(others, picked)
        log_probs[own], start = picked - totals, start + len(part)
    return log_probs
