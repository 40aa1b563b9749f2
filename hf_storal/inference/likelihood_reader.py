"""Log-likelihoods of candidates, with each prior worked out once."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor, nn

from hf_storal.inference.engine.int8_linear import Int8Product
from hf_storal.inference.engine.token_tree import Tokens
from hf_storal.inference.reader import Reader, in_turn
from hf_storal.models import FAMILIES
from hf_storal.models.batching import CPU_BATCH_TOKENS, collate, group_by_tokens
from hf_storal.models.layouts import end_to_end, sequence

# A context, whose last token is the one that a decoder reads before the candidate, and that candidate.
Continuation = tuple[Tokens, Tokens]

LOGITS_AT_ONCE = 2**23 - 2**16  # just under the 32 MiB above which glibc takes fresh memory for every tensor


def continuations_in(inputs: dict[str, Tensor], context: str) -> dict[tuple[int, int], Continuation]:
    """By row and candidate, from a padded batch."""
    keys = (f"{context}input_ids", f"{context}attention_mask", "decoder_input_ids", "target_ids", "target_owners")
    found = {}
    rows = zip(*(inputs[key].tolist() for key in keys), strict=True)
    for row, (ids, mask, decoder_ids, targets, owners) in enumerate(rows):
        before = (*ids[: sum(mask)], decoder_ids[0])
        for owner, tokens in groupby(zip(owners, targets, strict=True), itemgetter(0)):
            if owner >= 0:
                found[row, owner] = before, tuple(token for _, token in tokens)
    return found


def by_context(continuations: Sequence[Continuation]) -> dict[Tokens, list[Tokens]]:
    grouped = groupby(sorted(set(continuations)), itemgetter(0))
    return {context: [candidate for _, candidate in own] for context, own in grouped}


class LikelihoodReader(Reader):
    """For any architecture and device, through the model's own `log_likelihoods`."""

    @staticmethod
    def serves(model: Any) -> bool:
        from_text = {"log_likelihoods", "generation"}
        return model.scorer.needs <= from_text <= FAMILIES[model.family].primitives

    def group_rows(self, sizes: Sequence[int], budget: int) -> list[list[int]]:
        return group_by_tokens(sizes, budget)

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        return self.priors(inputs, context) if context else self.model.log_likelihoods(inputs, context)

    def priors(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        wanted = continuations_in(inputs, context)
        return self.spread(list(wanted), self.memory.recall(list(wanted.values()), self.read))

    def spread(self, places: list[tuple[int, int]], values: list[float]) -> Tensor:
        rows, owners = torch.tensor(places).T
        table = torch.zeros(int(rows.max()) + 1, int(owners.max()) + 1).index_put((rows, owners), torch.tensor(values))
        return table.to(self.device)

    def read(self, continuations: list[Continuation]) -> list[float]:
        found: dict[Continuation, float] = {}
        for context, candidates in by_context(continuations).items():
            for group in in_turn(list(map(len, candidates)), CPU_BATCH_TOKENS):
                own = [candidates[index] for index in group]
                example = sequence(list(context[:-1])) | end_to_end(context[-1], list(map(list, own)))
                batch = {key: value.to(self.device) for key, value in collate([example], 0).items()}
                values = self.model.log_likelihoods(batch, "")[0].tolist()
                found |= {(context, candidate): value for candidate, value in zip(own, values, strict=True)}
        return [found[each] for each in continuations]


class PackedReader(LikelihoodReader):
    """With no padding, and whatever sequences share read once. Its many small steps suit a CPU and not a GPU."""

    group_rows = Reader.group_rows

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        if context:
            return self.priors(inputs, context)
        wanted = continuations_in(inputs, context)
        return self.spread(list(wanted), self.read(list(wanted.values())))

    def read(self, continuations: list[Continuation]) -> list[float]:
        rows = list(by_context(continuations).items())
        found: dict[Continuation, float] = {}
        for group in in_turn([len(context) + sum(map(len, own)) for context, own in rows], self.pass_tokens):
            pairs = [(rows[index][0], candidate) for index in group for candidate in rows[index][1]]
            states, nodes = self.states(pairs)
            targets = torch.tensor([token for _, candidate in pairs for token in candidate])
            log_probs = log_probs_at(self.head, states, torch.tensor(nodes), targets)
            sums = [float(own.sum()) for own in log_probs.split([len(candidate) for _, candidate in pairs])]
            found.update(zip(pairs, sums, strict=True))
        return [found[each] for each in continuations]

    @property
    def tree_dtype(self) -> torch.dtype:
        """A tree's blocks depend on the other rows. In float64, the order of their sums leaves no trace in float32."""
        return torch.float64 if self.is_rounded else self.model.dtype

    @property
    def head(self) -> nn.Module:
        return self.model.lm_head

    def states(self, continuations: list[Continuation]) -> tuple[Tensor, list[int]]:
        """The head's inputs, and which of them predicts each token of the candidates."""
        raise NotImplementedError


def log_probs_at(head: Any, states: Tensor, nodes: Tensor, targets: Tensor) -> Tensor:
    """Logits only for the states that predict something, and a few at a time."""
    needed, places = nodes.unique(return_inverse=True)
    log_probs, start = torch.empty(len(targets), dtype=torch.float64), 0
    for part in needed.tensor_split(min(-(-len(needed) * len(head.weight) // LOGITS_AT_ONCE), len(needed))):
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
