"""A decoder-only model in one pass over a tree: its template once, each story once, and then their candidates."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from hf_storal.inference.engine.token_tree import TokenTree, TreePass
from hf_storal.models.scorer import Continuation

ATTENTION = "storal_tree"
# Those in which tokens meet only through plain attention, and whose logits are their head's output as it is.
ARCHITECTURES = ("gpt2", "gpt_neox", "llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3")


def tree_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    attend_along: Callable[..., Tensor],
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    return attend_along(*(states[0].transpose(0, 1) for states in (query, key, value)), scaling)[None], None


AttentionInterface.register(ATTENTION, tree_attention)


class CausalTree(TreePass):
    def __init__(self, network: Any, dtype: torch.dtype) -> None:
        # The same weights under another configuration, so that the model keeps its own attention.
        layers = network.base_model
        shared = [*layers.parameters(), *(module for module in layers.modules() if not any(module.children()))]
        super().__init__(copy.deepcopy(layers, {id(each): each for each in shared}), dtype)
        self.network.config._attn_implementation = ATTENTION
        self.head = network.language_model(layers).get_output_embeddings()

    @staticmethod
    def serves(network: Any) -> bool:
        if getattr(network.config, "backbone_type", None) not in ARCHITECTURES:
            return False
        config = network.base_model.config
        layers = set(getattr(config, "layer_types", None) or ())
        sees_all = layers == {"full_attention"} if layers else not getattr(config, "sliding_window", None)
        return sees_all and getattr(config, "is_causal", True)

    def states(self, requests: list[Continuation]) -> tuple[Tensor, list[int]]:
        branches = [(0, context + candidate[:-1]) for context, candidate, _ in requests]
        tree = TokenTree(branches)
        output = self.network(
            input_ids=tree.tokens[None],
            position_ids=tree.depths[None],
            use_cache=False,
            attend_along=tree.attention(lambda _: torch.zeros(1, 1, 1), self.dtype),
        )
        ends = zip(branches, requests, strict=True)
        return output.last_hidden_state[0], [node for at, own in ends for node in tree.paths[at][-len(own.candidate) :]]
