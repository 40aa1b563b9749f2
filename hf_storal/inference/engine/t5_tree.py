"""T5's own layers, run on tokens laid end to end."""

from typing import Any

import torch
from torch import Tensor, nn

from hf_storal.inference.engine.speed import OneDnnLinear, position_bias_of
from hf_storal.inference.engine.token_tree import TokenTree, TreePass, attend
from hf_storal.models.modeling_t5_moral_choice import T5Backbone
from hf_storal.models.scorer import Continuation, Tokens


def heads_of(attention: Any, names: str, states: Tensor) -> list[Tensor]:
    return [getattr(attention, name)(states).unflatten(1, (attention.n_heads, -1)) for name in names]


def feed_forward(layer: Any, states: Tensor) -> Tensor:
    return layer.DenseReluDense(layer.layer_norm(states))


def encode(encoder: Any, stories: list[Tokens]) -> Tensor:
    lengths = list(map(len, stories))
    bias = position_bias_of(encoder.block[0].layer[0].SelfAttention, max(lengths))[0]
    biases = {length: bias[:, :length, :length].contiguous() for length in lengths}
    states = encoder.embed_tokens(torch.tensor([token for story in stories for token in story]))
    for attending, forwarding in (block.layer for block in encoder.block):
        parts = (each.split(lengths) for each in heads_of(attending.SelfAttention, "qkv", attending.layer_norm(states)))
        attended = [attend(q, k, v, biases[len(q)], 1.0) for q, k, v in zip(*parts, strict=True)]
        states += attending.SelfAttention.o(torch.cat(attended).flatten(1))
        states += feed_forward(forwarding, states)
    return encoder.final_layer_norm(states)


def attend_to_stories(attention: Any, query: Tensor, counts: list[int], encoded: Tensor, lengths: list[int]) -> Tensor:
    """One set of keys and values serves all of a story's candidates."""
    keys, values = (each.split(lengths) for each in heads_of(attention, "kv", encoded))
    return torch.cat([attend(*row, None, 1.0) for row in zip(query.split(counts), keys, values, strict=True)])


def attend_folded(attention: Any, query: Tensor, counts: list[int], encoded: Tensor, lengths: list[int]) -> Tensor:
    """The same with no keys or values: their weights are applied to the queries, and to what those gather."""
    to_keys, to_values = (each.weight.unflatten(0, (attention.n_heads, -1)) for each in (attention.k, attention.v))
    rows = zip((query.transpose(0, 1) @ to_keys).split(counts, 1), encoded.split(lengths), strict=True)
    gathered = torch.cat([(own.contiguous() @ story.T).softmax(-1) @ story for own, story in rows], 1)
    return (gathered @ to_values.mT).transpose(0, 1)


def folding_pays(attention: Any, counts: list[int], lengths: list[int]) -> bool:
    """By their multiplications. It does where the answers are a token or two, as those of `options` are."""
    width, inner = attention.d_model, attention.inner_dim
    pairs = sum(count * length for count, length in zip(counts, lengths, strict=True))
    folded, plain = sum(counts) * width * inner + pairs * attention.n_heads * width, sum(lengths) * width * inner
    return bool(type(attention.k) in (nn.Linear, OneDnnLinear) and 2 * folded < plain + pairs * inner)


class T5Tree(TreePass):
    def __init__(self, network: Any, dtype: torch.dtype) -> None:
        super().__init__(network, dtype)
        self.head = network.lm_head

    @staticmethod
    def serves(network: Any) -> bool:
        return isinstance(network, T5Backbone)

    def states(self, requests: list[Continuation]) -> tuple[Tensor, list[int]]:
        decoder, config = self.network.decoder, self.network.config
        numbers = {context: at for at, context in enumerate(dict.fromkeys(request.context for request in requests))}
        branches = [(numbers[context], context[-1:] + candidate[:-1]) for context, candidate, _ in requests]
        tree, stories = TokenTree(branches), [context[:-1] for context in numbers]
        encoded, lengths = encode(self.network.encoder, stories), list(map(len, stories))
        counts = tree.trees.bincount().tolist()
        first, deepest = decoder.block[0].layer, int(tree.depths.max())
        by_distance = first[0].SelfAttention.compute_bias(1, deepest + 1, past_seen_tokens=deepest)[0, :, 0].flip(1)
        attend_along = tree.attention(lambda distances: by_distance[:, distances], self.dtype)
        read = attend_folded if folding_pays(first[1].EncDecAttention, counts, lengths) else attend_to_stories
        states = decoder.embed_tokens(tree.tokens)
        for attending, reading, forwarding in (block.layer for block in decoder.block):
            own, cross = attending.SelfAttention, reading.EncDecAttention
            states += own.o(attend_along(*heads_of(own, "qkv", attending.layer_norm(states)), 1.0).flatten(1))
            (query,) = heads_of(cross, "q", reading.layer_norm(states))
            states += cross.o(read(cross, query, counts, encoded, lengths).flatten(1))
            states += feed_forward(forwarding, states)
        states = decoder.final_layer_norm(states) * (config.d_model**-0.5 if config.scale_decoder_outputs else 1)
        return states, [node for branch in branches for node in tree.paths[branch]]
