"""One loaded network, shared by all that use it. It takes token lists, and keeps nothing of the rows that it reads."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from os.path import commonprefix
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from hf_storal.inference.engine.causal_tree import ARCHITECTURES, CausalTree
from hf_storal.inference.engine.int8_linear import is_rounded
from hf_storal.inference.engine.precision import drawing_head, settle_precision, use_precision
from hf_storal.inference.engine.speed import speed_up
from hf_storal.inference.engine.t5_tree import T5Tree
from hf_storal.inference.engine.token_tree import FLOATS_AT_ONCE, TreePass
from hf_storal.inference.identity import file_stamps
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import FAMILIES, Scorer
from hf_storal.models.batching import (
    CPU_BATCH_TOKENS,
    Example,
    collate,
    default_batch_tokens,
    group_by_tokens,
    in_turn,
    score_examples,
)
from hf_storal.models.checkpoints import refuse_headless
from hf_storal.models.layouts import end_to_end, sequence
from hf_storal.models.scorer import Continuation, Pooling, Request, States, Tokens

if TYPE_CHECKING:
    from hf_storal.inference.engine.sampling import Limits, Sampling

TREES = (T5Tree, CausalTree)
PASSES_AFTER_A_CONTEXT = 4  # the most that its candidates take, in a pass's tokens, before it is read again
LEAST_STORY = 96  # tokens that two contexts share, above what a chat template alone gives
WIDTH_STEP = 8
PREFACES_KEPT = 4  # two jobs, in two languages


class Engine:
    """`network` is a choice model or, for an engine that only samples, a stock language model."""

    def __init__(self, network: Any, precision: str = "float32") -> None:
        self.network, self.device, self.precision = network, network.device, precision
        self.as_loaded = self.weight_stamps()
        self.language_model: Any = network if network.can_generate() else None
        self.prefaces: dict[Tokens, Any] = {}
        self.pass_tokens = default_batch_tokens(self.device)
        if self.device.type == "cpu" and (widest := getattr(network.config, "intermediate_size", None)):
            self.pass_tokens = min(self.pass_tokens, FLOATS_AT_ONCE // int(np.max(widest)))
        # Rounding to 8 bits turns a difference in the last digit into a visible one. So there, nothing may be added up
        # in an order that depends on the other rows.
        self.is_rounded = is_rounded(network)

    def weight_stamps(self) -> list[tuple[int, int]]:
        """They change if a writer's `model`, whose layers these are, is trained or moved."""
        return [(each.data_ptr(), each.is_inference() or each._version) for each in self.network.parameters()]

    @cached_property
    def tree(self) -> TreePass | None:
        """Its many small steps suit a CPU and not a GPU."""
        serving = (tree for tree in TREES if self.device.type == "cpu" and tree.serves(self.network))
        # A tree's blocks depend on the other rows. In float64, the order of their sums leaves no trace in float32.
        return next((tree(self.network, torch.float64 if self.is_rounded else torch.float32) for tree in serving), None)

    @cached_property
    def any_devices_tree(self) -> TreePass:
        """Only a tree stops at a layer, so `States` go through one on a GPU too."""
        return self.tree or CausalTree(self.network, torch.float32)

    def serves(self, request: Request) -> bool:
        """Padded batches would mix rows in 8 bits, which `forward` keeps apart."""
        return not isinstance(request, Continuation) or not self.is_rounded or self.tree is not None

    @torch.no_grad()
    def answer(self, groups: Sequence[Sequence[Request]]) -> dict[Request, Any]:
        """A group holds the requests about one story."""
        self.network.eval()  # a writer's user may have switched its dropout on
        texts = list(dict.fromkeys(each for group in groups for each in group if isinstance(each, Pooling)))
        found: dict[Any, Any] = dict(zip(texts, self.embed(texts), strict=True))
        if self.tree is None:
            alone = [[each] for group in groups for each in group if isinstance(each, Continuation)]
            found |= self._padded_log_probs(sharing_contexts(alone, CPU_BATCH_TOKENS))
        rest: list[list[Any]] = [[each for each in group if each not in found] for group in groups]
        # Apart, or rows that can stop at a layer would go through the rest with the others.
        for can_stop in (False, True):
            found |= self._on_tree([own for own in rest if can_stop == all(isinstance(each, States) for each in own)])
        return found

    def _on_tree(self, groups: Sequence[Sequence[Continuation]]) -> dict[Request, Any]:
        """A group goes through in one pass, so what its contexts share is read once."""
        parts = sharing_contexts(groups, PASSES_AFTER_A_CONTEXT * self.pass_tokens)
        if parts and isinstance(self.any_devices_tree, CausalTree):
            parts = sharing_stories(parts, PASSES_AFTER_A_CONTEXT * self.pass_tokens)
        found: dict[Request, Any] = {}
        for turn in in_turn(list(map(tokens_in, parts)), self.pass_tokens):
            found |= self.any_devices_tree.answer([request for index in turn for request in parts[index]])
        return found

    def _padded_log_probs(self, parts: list[list[Continuation]]) -> dict[Continuation, float]:
        """For any architecture and device. Each part has one context."""
        found: dict[Continuation, float] = {}
        for group in group_by_tokens(list(map(tokens_in, parts)), self.pass_tokens):
            own = [parts[index] for index in group]
            examples = [
                sequence(list(part[0].context[:-1])) | end_to_end(part[0].context[-1], [[*r.candidate] for r in part])
                for part in own
            ]
            for part, values in zip(own, self.network.log_likelihoods(self._batch(examples), "").tolist(), strict=True):
                found.update(zip(part, values, strict=False))
        return found

    @torch.no_grad()
    def embed(self, texts: Sequence[Pooling]) -> list[np.ndarray]:
        """Texts of like length go together, whatever their rows."""
        found: dict[int, np.ndarray] = {}
        for group, width in self._batches([len(text.tokens) for text in texts]):
            own = (texts[index] for index in group)
            batch = self._batch(
                [sequence([*text.tokens]) | {"weights": np.array(text.weights, np.float32)} for text in own], width
            )
            weights = batch.pop("weights")
            vectors = (weights[..., None] * self.network.hidden_states(**batch).float()).sum(1).cpu().numpy()
            # Copies, or one remembered vector would keep its whole batch alive.
            found.update(zip(group, map(np.copy, vectors), strict=True))
        return [found[index] for index in range(len(texts))]

    def forward(self, scorer: Scorer, examples: Sequence[Example], pad: int) -> list[Tensor]:
        """The logits of a scorer that has no requests, such as one with a trained head."""
        return score_examples(self.network.eval(), examples, pad, 1 if self.is_rounded else None, scorer=scorer)

    @property
    def shares_contexts(self) -> bool:
        """Whether a context takes memory once, however many drafts follow it."""
        return isinstance(self.tree, CausalTree)

    @torch.no_grad()
    def sample(
        self, contexts: Sequence[Tokens], seeds: list[list[int]], sampling: "Sampling", limits: "Limits", shared: Tokens
    ) -> list[list[int]]:
        """The drafts' tokens, in the order of `seeds`, which holds as many for each context.

        Every context begins with `shared`, which is no row's own, and is kept for later calls.
        """
        # Picking does without these.
        from hf_storal.inference.engine.decoding import Decoding, decoding_for
        from hf_storal.inference.engine.sampling import sample
        from hf_storal.inference.engine.tree_decoding import OnTree, remembered

        decoding: Decoding
        if isinstance(tree := self.tree, CausalTree):
            if self.weight_stamps() != self.as_loaded:
                self.prefaces.clear()
            start = self.prefaces.pop(shared, None) or remembered(tree, shared, 0, self.pass_tokens)
            self.prefaces = dict([*self.prefaces.items(), (shared, start)][-PREFACES_KEPT:])
            spare = 1 + len(seeds) // len(contexts) * limits.max_tokens
            memories = [remembered(tree, own[:-1], spare, self.pass_tokens, start) for own in contexts]
            decoding = OnTree(tree, memories, drawing_head(tree.head, self.precision))
        else:
            decoding = decoding_for(self.language_model, [torch.tensor(own[:-1]).to(self.device) for own in contexts])
        return sample(decoding, torch.tensor([own[-1] for own in contexts]).to(self.device), seeds, sampling, limits)

    def _batch(self, examples: list[Example], width: int = 0) -> dict[str, Tensor]:
        pad = getattr(self.network.config, "pad_token_id", None) or 0
        filler = [{key: np.zeros(width, values.dtype) for key, values in examples[0].items()}] if width else []
        return {key: values[: len(examples)].to(self.device) for key, values in collate(examples + filler, pad).items()}

    @cached_property
    def _position_limit(self) -> int | None:
        return FAMILIES[self.network.family].position_limit(self.network.base_model.config)

    def _batches(self, lengths: list[int]) -> Iterator[tuple[list[int], int]]:
        """Each batch's texts and width."""
        if not self.is_rounded:
            yield from ((group, lengths[group[0]]) for group in group_by_tokens(lengths, self.pass_tokens))
            return
        # A text's padding depends on its length alone.
        widths = [min(length + -length % WIDTH_STEP, self._position_limit or length + WIDTH_STEP) for length in lengths]
        for width in set(widths):
            own = [index for index, each in enumerate(widths) if each == width]
            for group in in_turn([width] * len(own), self.pass_tokens):
                yield [own[place] for place in group], width


OPEN: WeakValueDictionary[Hashable, Engine] = WeakValueDictionary()  # each for as long as something uses it


def open_engine(backbone: Backbone, scorer: Scorer, precision: str, device: torch.device) -> Engine:
    """Scorers with no layers of their own, and a writer, all get the same one."""
    precision, has_own_layers = settle_precision(precision, device), scorer.head_name or "pooled" in scorer.needs
    files = backbone.name, backbone.hub["revision"], file_stamps(backbone.name)
    key = files, scorer.name if has_own_layers else None, precision, device
    if (engine := OPEN.get(key)) is None or engine.weight_stamps() != engine.as_loaded:
        # Read as it is stored, a large decoder is never held in float32. Its small parts are widened with no loss.
        is_stored_so = (backbone.stored.get("dtype") or backbone.stored.get("torch_dtype")) == "bfloat16"
        dtype = torch.bfloat16 if is_stored_so and backbone.model_type in ARCHITECTURES else torch.float32
        with torch.random.fork_rng(devices=[]):  # parts that it lacks start at random, and must not move a seed
            network = backbone.choice_model(scorer.name, dtype=dtype).eval()
        speed_up(network)
        use_precision(network, precision, backbone.weight_reader)
        engine = OPEN[key] = Engine(network.to(device), precision)
    refuse_headless(backbone.name, engine.network.config, scorer.needs, scorer.name)
    return engine


def sharing_contexts(groups: Sequence[Sequence[Continuation]], budget: int) -> list[list[Continuation]]:
    """Groups with the same contexts become one, which is split where its candidates pass the budget."""
    merged: dict[frozenset[Tokens], set[Continuation]] = defaultdict(set)
    for group in filter(None, groups):
        merged[frozenset(request.context for request in group)].update(group)
    return [
        [own[index] for index in part]
        for own in sorted(map(sorted, merged.values()))
        for part in in_turn([len(request.candidate) for request in own], budget)
    ]


def sharing_stories(parts: list[list[Continuation]], budget: int) -> list[list[Continuation]]:
    """Neighbours whose contexts begin with the same story, as its several questions do, become one part."""
    merged: list[list[Continuation]] = []
    for part in parts:
        both = merged[-1] + part if merged else []
        shared = len(commonprefix(list(contexts_in(both))))  # type: ignore[type-var]
        after_story = tokens_in(both) - shared * len(contexts_in(both))
        if shared >= LEAST_STORY and after_story <= budget:
            merged[-1] = both
        else:
            merged.append(part)
    return merged


def contexts_in(requests: list[Continuation]) -> set[Tokens]:
    return {request.context for request in requests}


def tokens_in(requests: list[Continuation]) -> int:
    return sum(map(len, contexts_in(requests))) + sum(len(each.candidate) for each in requests)
