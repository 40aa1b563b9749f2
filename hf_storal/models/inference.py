"""Score many rows: sorted by length to avoid padding, and returned in their own order."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .batching import Example, collate, default_batch_tokens, group_by_tokens, token_count


@torch.no_grad()
def score_examples(
    model: Any,
    examples: Sequence[Example],
    pad_token_id: int,
    batch_tokens: int | None = None,
    on_rows_done: Callable[[int], object] | None = None,
    scorer: Any = None,
) -> list[torch.Tensor]:
    """Each example's logits, without those of padded candidates. `scorer` takes the place of the model's own."""
    logits = {}
    sizes = [token_count(example) for example in examples]
    for group in group_by_tokens(sizes, batch_tokens or default_batch_tokens(model.device)):
        batch = collate([examples[index] for index in group], pad_token_id)
        inputs = {key: value.to(model.device) for key, value in batch.items() if key != "labels"}
        found = scorer.logits_and_loss(model, labels=None, **inputs)[0] if scorer else model(**inputs).logits
        for row, (index, scores) in enumerate(zip(group, found.float().cpu(), strict=True)):
            logits[index] = scores[batch["candidate_mask"][row]] if "candidate_mask" in batch else scores
        if on_rows_done:
            on_rows_done(len(group))
    return [logits[index] for index in range(len(examples))]
