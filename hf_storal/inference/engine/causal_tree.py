"""A decoder-only model in one pass over a tree: its template once, each story once, and then their candidates."""

import contextlib
import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from hf_storal.inference.engine.token_tree import TokenTree, TreePass
from hf_storal.models.scorer import Continuation, States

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


def sees_all_before(config: Any) -> bool:
    layers = set(getattr(config, "layer_types", None) or ())
    sees_all = layers == {"full_attention"} if layers else not getattr(config, "sliding_window", None)
    return sees_all and getattr(config, "is_causal", True)


class PassEnded(Exception):
    """A stock model has no other way to stop after a layer."""


def report_layer(number: int, _layer: nn.Module, _args: Any, kwargs: dict[str, Any], output: Any) -> None:
    kwargs["after_layer"](number, output[0] if isinstance(output, tuple) else output)


class CausalTree(TreePass):
    def __init__(self, network: Any, dtype: torch.dtype) -> None:
        # The same weights under another configuration, so that the model keeps its own attention.
        layers = network.base_model
        shared = [*layers.parameters(), *(module for module in layers.modules() if not any(module.children()))]
        super().__init__(copy.deepcopy(layers, {id(each): each for each in shared}), dtype)
        self.network.config._attn_implementation = ATTENTION
        self.head = network.language_model(layers).get_output_embeddings()
        for number, layer in enumerate(getattr(self.network, "layers", None) or self.network.h, 1):
            layer.register_forward_hook(partial(report_layer, number), with_kwargs=True)

    @staticmethod
    def serves(network: Any) -> bool:
        is_known = getattr(network.config, "backbone_type", None) in ARCHITECTURES
        return is_known and sees_all_before(network.base_model.config)

    def answer(self, requests: list[Any]) -> dict[Any, Any]:
        """If only `States` are asked for, the pass ends at their last layer, and later weights are never read."""
        continuations = [each for each in requests if isinstance(each, Continuation)]
        probed = [each for each in requests if isinstance(each, States)]
        branches = {
            each: (0, each.context + each.candidate[: None if isinstance(each, States) else -1]) for each in requests
        }
        tree, device = TokenTree(branches.values()), self.network.device
        last_layer = None if continuations else max(each.layer for each in probed)
        answers: dict[Any, Any] = {}

        def after_layer(number: int, states: Tensor) -> None:
            for request in (each for each in probed if each.layer == number):
                answers[request] = (
                    states[0, tree.paths[branches[request]][-request.last_tokens :]].float().cpu().numpy()
                )
            if number == last_layer:
                raise PassEnded

        with contextlib.suppress(PassEnded):
            output = self.network(
                input_ids=tree.tokens[None].to(device),
                position_ids=tree.depths[None].to(device),
                use_cache=False,
                attend_along=tree.attention(lambda _: torch.zeros(1, 1, 1), self.dtype, device),
                after_layer=after_layer,
            )
            nodes = [node for each in continuations for node in tree.paths[branches[each]][-len(each.candidate) :]]
            log_probs = self.log_probs(continuations, output.last_hidden_state[0], nodes)
            answers.update(zip(continuations, log_probs, strict=True))
        return answers
