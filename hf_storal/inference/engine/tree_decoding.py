"""Decoding that keeps each context's keys and values once, and not once for each draft.

A context and its drafts share one memory, in which a mask hides each draft from the others. Nothing is padded, and
nothing is copied when a draft ends.
"""

import contextlib
from collections.abc import Callable, Sequence
from itertools import count

import torch
from torch import Tensor

from hf_storal.inference.engine.causal_tree import CausalTree, PassEnded
from hf_storal.inference.engine.token_tree import attend
from hf_storal.models.scorer import Tokens


class Memory:
    """The keys and values of up to `room` tokens, for each layer. It begins as a copy of `start`."""

    def __init__(self, room: int, start: "Memory | None" = None) -> None:
        self.room = room
        self.used: int = start.used if start else 0
        self.layers: list[Tensor] = []
        for earlier in start.layers if start else ():
            self._add_layer(earlier[0]).narrow(1, 0, self.used).copy_(earlier.narrow(1, 0, self.used))

    def _add_layer(self, like: Tensor) -> Tensor:
        self.layers.append(like.new_empty(2, like.shape[1], self.room, like.shape[2]).transpose(1, 2))
        return self.layers[-1]

    def with_new(self, layer: int, keys: Tensor, values: Tensor) -> Tensor:
        own = (self.layers[layer] if layer < len(self.layers) else self._add_layer(keys))[:, : self.used + len(keys)]
        own[0, self.used :], own[1, self.used :] = keys, values
        return own


def states_of(tree: CausalTree, tokens: Tensor, parts: list[tuple[Memory, Tensor]], are_wanted: bool = True) -> Tensor:
    """Each part has a row for each of its tokens, which marks what it sees of the memory and the new tokens.

    Unless the states `are_wanted`, `PassEnded` is raised once the last layer's keys and values are in memory.
    """
    layers, sizes = count(), [len(seen) for _, seen in parts]
    biases = [torch.where(seen, 0.0, -torch.inf)[None] for _, seen in parts]

    def attend_along(query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        layer, new = next(layers), zip(parts, key.split(sizes), value.split(sizes), strict=True)
        kept = [memory.with_new(layer, keys, values) for (memory, _), keys, values in new]
        if not are_wanted and layer + 1 == tree.network.config.num_hidden_layers:
            raise PassEnded
        asked = zip(query.split(sizes), kept, biases, strict=True)
        return torch.cat([attend(queries, own[0], own[1], bias, scale) for queries, own, bias in asked])

    places = torch.cat([seen.sum(1) - 1 for _, seen in parts])
    given = {"attend_along": attend_along, "after_layer": lambda *_: None}
    try:
        return tree.network(input_ids=tokens[None], position_ids=places[None], use_cache=False, **given)[0][0]
    finally:
        for memory, seen in parts:
            memory.used += len(seen)


def remembered(tree: CausalTree, tokens: Tokens, spare: int, at_once: int, start: Memory | None = None) -> Memory:
    """Of `tokens`, whose first ones `start` holds already."""
    memory = Memory(len(tokens) + spare, start)
    while part := tokens[memory.used : memory.used + at_once]:
        seen = torch.ones(len(part), memory.used + len(part), dtype=torch.bool).tril(memory.used)
        with contextlib.suppress(PassEnded):
            states_of(tree, torch.tensor(part), [(memory, seen)], are_wanted=False)
    return memory


class OnTree:
    def __init__(self, tree: CausalTree, memories: Sequence[Memory], head: Callable[[Tensor], Tensor]) -> None:
        self.tree, self.memories, self.head, self.owners = tree, memories, head, torch.arange(len(memories))
        slots = torch.arange(max(memory.room for memory in memories))
        self.seen = torch.stack([slots < memory.used for memory in memories])

    def read(self, tokens: Tensor) -> Tensor:
        parts, (owners, sizes) = [], self.owners.unique_consecutive(return_counts=True)
        for owner, seen in zip(owners.tolist(), self.seen.split(sizes.tolist()), strict=True):
            memory = self.memories[owner]
            seen[:, memory.used :].fill_diagonal_(True)
            parts.append((memory, seen[:, : memory.used + len(seen)]))
        return self.head(states_of(self.tree, tokens, parts))

    def keep(self, rows: Tensor) -> None:
        self.owners, self.seen = self.owners[rows], self.seen[rows]
