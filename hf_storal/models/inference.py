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
) -> list[torch.Tensor]:
    """Each example's logits, without those of padded candidates."""
    logits = {}
    sizes = [token_count(example) for example in examples]
    group_rows = getattr(model, "group_rows", group_by_tokens)  # hf-storal's fast path has its own
    for group in group_rows(sizes, batch_tokens or default_batch_tokens(model.device)):
        batch = collate([examples[index] for index in group], pad_token_id)
        output = model(**{key: value.to(model.device) for key, value in batch.items() if key != "labels"})
        for row, (index, scores) in enumerate(zip(group, output.logits.float().cpu(), strict=True)):
            logits[index] = scores[batch["candidate_mask"][row]] if "candidate_mask" in batch else scores
        if on_rows_done:
            on_rows_done(len(group))
    return [logits[index] for index in range(len(examples))]
