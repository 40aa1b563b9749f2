"""A decoder-only model in one pass over a tree: its template once, each story once, and then their candidates."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from hf_storal.inference.engine.token_tree import TokenTree
from hf_storal.inference.likelihood_reader import Continuation, PackedReader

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


class CausalReader(PackedReader):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        # The same weights under another configuration, so that the model keeps its own attention.
        network = model.base_model
        shared = [*network.parameters(), *(module for module in network.modules() if not any(module.children()))]
        self.network = copy.deepcopy(network, {id(each): each for each in shared})
        self.network.config._attn_implementation = ATTENTION

    @staticmethod
    def serves(model: Any) -> bool:
        if getattr(model.config, "backbone_type", None) not in ARCHITECTURES or model.device.type != "cpu":
            return False
        config = model.base_model.config
        layers = set(getattr(config, "layer_types", None) or ())
        sees_all = layers == {"full_attention"} if layers else not getattr(config, "sliding_window", None)
        return sees_all and getattr(config, "is_causal", True) and PackedReader.serves(model)

    @property
    def head(self) -> nn.Module:
        return self.model.language_model(self.model.base_model).get_output_embeddings()

    def states(self, continuations: list[Continuation]) -> tuple[Tensor, list[int]]:
        branches = [(0, context + candidate[:-1]) for context, candidate in continuations]
        tree = TokenTree(branches)
        output = self.network(
            input_ids=tree.tokens[None],
            position_ids=tree.depths[None],
            use_cache=False,
            attend_along=tree.attention(lambda _: torch.zeros(1, 1, 1), self.tree_dtype),
        )
        ends = zip(branches, continuations, strict=True)
        return output.last_hidden_state[0], [node for at, (_, own) in ends for node in tree.paths[at][-len(own) :]]
