"""Scoring and classification, for any backbone that can give hidden states and token log-probabilities."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import MultipleChoiceModelOutput, SequenceClassifierOutput

from .configuration_moral_choice import check_scoring, entailment_index

HEAD_INIT_STD = 0.02


def rows_at(states: Tensor, positions: Tensor) -> Tensor:
    return states[torch.arange(len(states), device=states.device)[:, None], positions]


def token_log_probs(logits: Tensor, targets: Tensor) -> Tensor:
    return -nn.functional.cross_entropy(logits.float(), targets, reduction="none")


class Heads(nn.Module):
    """A backbone's class supplies the four methods that raise here."""

    config: Any
    family: str

    def marker_states(self, positions: Tensor, **inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def pooled(self, **inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def log_likelihoods(self, inputs: dict[str, Tensor], context: str) -> Tensor:
        """Of each candidate, given the story if `context` is "", and given none if it is "prior_"."""
        raise NotImplementedError

    def unused_modules(self, scoring: str) -> list[nn.Module]:
        raise NotImplementedError

    def freeze_unused(self) -> None:
        """They stay in the checkpoint, so that any stage can follow."""
        embeddings = self.get_input_embeddings().weight
        for module in self.unused_modules(getattr(self.config, "scoring", "pair")):
            for parameter in module.parameters():
                if parameter is not embeddings:
                    parameter.requires_grad_(False)

    def head_modules(self) -> list[nn.Module]:
        return [getattr(self, name) for name in ("choice_head", "classifier") if hasattr(self, name)]

    def reset_head(self) -> None:
        for head in Heads.head_modules(self):
            nn.init.normal_(head.weight, std=HEAD_INIT_STD)
            nn.init.zeros_(head.bias)


class ChoiceHeads(Heads):
    auto_classes: ClassVar[tuple[str, ...]] = ("AutoModel", "AutoModelForMultipleChoice")
    accepts_loss_kwargs = False  # the loss is a mean over rows, which Trainer must scale under accumulation

    def add_head(self) -> None:
        check_scoring(self.family, self.config.scoring)
        if self.config.scoring == "pair":
            self.choice_head = nn.Linear(self.config.hidden_size, 1)
        elif self.config.scoring == "nli":
            self.classifier = nn.Linear(self.config.hidden_size, self.config.num_labels)

    def forward(
        self, input_ids: Tensor, candidate_mask: Tensor, labels: Tensor | None = None, **inputs: Any
    ) -> MultipleChoiceModelOutput:
        """Takes the processor's output. `logits` is [rows, candidates]; a padded candidate has the dtype's minimum."""
        inputs.pop("return_dict", None)
        scorers: dict[str, Callable[..., Tensor]] = dict.fromkeys(("pair", "nli"), self._pair_scores)
        scorers["likelihood"] = self._likelihood_scores
        scores = scorers.get(self.config.scoring, self._marker_scores)(candidate_mask, input_ids=input_ids, **inputs)
        logits = scores.masked_fill(~candidate_mask, torch.finfo(scores.dtype).min)
        loss = None if labels is None else nn.functional.cross_entropy(logits, labels)
        return MultipleChoiceModelOutput(loss=loss, logits=logits)

    def _marker_scores(self, _: Tensor, marker_positions: Tensor, query_position: Tensor, **inputs: Tensor) -> Tensor:
        states = self.marker_states(torch.cat([query_position[:, None], marker_positions], 1), **inputs).float()
        # Not a matrix product, which autocast would round to bf16: the scores are large and their gaps small.
        return (states[:, :1] * states[:, 1:]).sum(-1)

    def _pair_scores(self, is_real: Tensor, **inputs: Tensor) -> Tensor:
        pooled = self.pooled(**{key: value[is_real] for key, value in inputs.items()})
        if self.config.scoring == "nli":
            scores = self.classifier(pooled).float().log_softmax(-1)[:, entailment_index(self.config.id2label)]
        else:
            scores = self.choice_head(pooled).float()[:, 0]
        return scores.new_zeros(is_real.shape).masked_scatter(is_real, scores)

    def _likelihood_scores(self, _: Tensor, **inputs: Tensor) -> Tensor:
        scores, groups = self.log_likelihoods(inputs, ""), inputs["prior_groups"]
        if groups.any():
            priors = torch.where(groups, self.log_likelihoods(inputs, "prior_")[:, None], -torch.inf).max(-1).values
            scores = scores - torch.where(groups.any(-1), priors, 0.0)
        return scores * inputs["score_weight"][:, None]


class ClassificationHead(Heads):
    auto_classes: ClassVar[tuple[str, ...]] = ("AutoModel", "AutoModelForSequenceClassification")
    accepts_loss_kwargs = False

    def add_head(self) -> None:
        self.classifier = nn.Linear(self.config.hidden_size, self.config.num_labels)

    def forward(self, input_ids: Tensor, labels: Tensor | None = None, **inputs: Any) -> SequenceClassifierOutput:
        inputs.pop("return_dict", None)
        logits = self.classifier(self.pooled(input_ids=input_ids, **inputs)).float()
        loss = None if labels is None else nn.functional.cross_entropy(logits, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)
