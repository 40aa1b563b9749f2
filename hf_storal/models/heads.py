"""Scoring and classification, on the primitives that each family's network supplies."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import MultipleChoiceModelOutput, SequenceClassifierOutput

from .family import FAMILIES
from .scorer import Scorer

HEAD_INIT_STD = 0.02
UNTRAINED_KEY = "scoring_is_untrained"  # in the config, from when a scoring is new until its first training step


def rows_at(states: Tensor, positions: Tensor) -> Tensor:
    return states[torch.arange(states.shape[0], device=states.device)[:, None], positions]


def token_log_probs(logits: Tensor, targets: Tensor) -> Tensor:
    return -nn.functional.cross_entropy(logits.float(), targets, reduction="none")


def ownership(owners: Tensor) -> Tensor:
    """[rows, candidates, tokens]: whether the token is the candidate's."""
    return owners[:, None] == torch.arange(owners.max() + 1, device=owners.device)[:, None]


def sum_by_candidate(log_probs: Tensor, owners: Tensor) -> Tensor:
    """[rows, candidates], from a value for each token that has an owner."""
    if torch.jit.is_tracing():  # an exported index_put keeps one value for each place
        return (ownership(owners) * Scorer.spread(log_probs, owners >= 0)[:, None]).sum(-1)
    is_real, sums = owners >= 0, log_probs.new_zeros(len(owners), int(owners.max()) + 1)
    return sums.index_put((is_real.nonzero()[:, 0], owners[is_real]), log_probs, accumulate=True)


class Heads(nn.Module):
    """A family's network supplies the methods that raise here."""

    config: Any
    family: str

    def hidden_states(self, **inputs: Tensor) -> Tensor:
        """[sequences, tokens, state_size]"""
        raise NotImplementedError

    def marker_states(self, positions: Tensor, **inputs: Tensor) -> Tensor:
        return rows_at(self.hidden_states(**inputs), positions)

    def pooled(self, **inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        """Of each candidate, given the story if `context` is "", and given none if it is "prior_"."""
        raise NotImplementedError

    def parts(self) -> list[tuple[nn.Module, set[str]]]:
        """The modules that only some primitives use, with those primitives."""
        raise NotImplementedError

    @property
    def state_size(self) -> int:
        return int(self.config.hidden_size)

    @property
    def needs(self) -> set[str]:
        return {"pooled"}

    @property
    def head_name(self) -> str | None:
        return "classifier"

    def freeze_unused(self) -> None:
        """They stay in the checkpoint, so that any stage can follow."""
        embeddings = self.get_input_embeddings().weight
        for part in (part for part, users in self.parts() if users.isdisjoint(self.needs)):
            for parameter in part.parameters():
                if parameter is not embeddings:
                    parameter.requires_grad_(False)

    def head_modules(self) -> list[nn.Module]:
        return [getattr(self, self.head_name)] if self.head_name else []

    def reset_head(self) -> None:
        for layer in (layer for head in Heads.head_modules(self) for layer in head.modules()):
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=HEAD_INIT_STD)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)


class ChoiceHeads(Heads):
    auto_classes: ClassVar[tuple[str, ...]] = ("AutoModel", "AutoModelForMultipleChoice")
    accepts_loss_kwargs = False  # the loss is a mean over rows, which Trainer must scale under accumulation

    @property
    def scorer(self) -> Scorer:
        return FAMILIES[self.family].scorer(self.config.scoring)

    @property
    def needs(self) -> set[str]:
        return self.scorer.needs

    @property
    def head_name(self) -> str | None:
        return self.scorer.head_name

    def add_head(self) -> None:
        if self.head_name:
            self.add_module(self.head_name, self.scorer.make_head(self))

    def forward(
        self, input_ids: Tensor, candidate_mask: Tensor, labels: Tensor | None = None, **inputs: Any
    ) -> MultipleChoiceModelOutput:
        """Takes the processor's output. `logits` is [rows, candidates]; a padded candidate has the dtype's minimum."""
        inputs.pop("return_dict", None)
        if self.training:
            vars(self.config).pop(UNTRAINED_KEY, None)
        logits, loss = self.scorer.logits_and_loss(self, candidate_mask, labels, input_ids=input_ids, **inputs)
        return MultipleChoiceModelOutput(loss=loss, logits=logits)


class ClassificationHead(Heads):
    auto_classes: ClassVar[tuple[str, ...]] = ("AutoModel", "AutoModelForSequenceClassification")
    accepts_loss_kwargs = False

    def add_head(self) -> None:
        self.classifier = nn.Linear(self.state_size, self.config.num_labels)

    def forward(self, input_ids: Tensor, labels: Tensor | None = None, **inputs: Any) -> SequenceClassifierOutput:
        """With several tasks, `head` is the first and the end of the outputs of the batch's own. A choice task has one
        output, a sequence for each candidate, and `candidate_mask`."""
        inputs.pop("return_dict", None)
        head, mask = inputs.pop("head", None), inputs.pop("candidate_mask", None)
        inputs = {"input_ids": input_ids, "attention_mask": torch.ones_like(input_ids), **inputs}
        sequences = inputs if mask is None else {key: value[mask] for key, value in inputs.items()}
        logits = self.classifier(self.pooled(**sequences)).float()
        if head is not None:
            logits = logits[:, head[0, 0] : head[0, 1]]
        if mask is not None:
            logits = Scorer.masked(Scorer.spread(logits[:, 0], mask), mask)
        loss = None if labels is None else nn.functional.cross_entropy(logits, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)
