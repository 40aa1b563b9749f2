"""A scorer from outside the package, in one file."""

import torch

from hf_storal import Scorer


class MeanState(Scorer):
    name, head_name = "mean_state", "judge"

    def make_head(self, model):
        return torch.nn.Sequential(torch.nn.Linear(model.state_size, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))

    def logits(self, model, candidate_mask, **inputs):
        real = {key: value[candidate_mask] for key, value in inputs.items()}
        mask = real["attention_mask"][..., None]
        return self.spread(model.judge((model.hidden_states(**real) * mask).sum(1) / mask.sum(1))[:, 0], candidate_mask)
