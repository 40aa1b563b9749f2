"""Examples to tensors and through a model, in micro-batches that hold little padding."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import torch

Example = dict[str, np.ndarray]

IGNORED = -100
PADDING = {"labels": IGNORED, "target_ids": IGNORED, "target_owners": -1}
CPU_BATCH_TOKENS = 1024
GPU_BATCH_TOKENS_PER_GIB = 384


def default_batch_tokens(device: torch.device) -> int:
    import torch

    if device.type != "cuda":
        return CPU_BATCH_TOKENS
    gibibytes = torch.cuda.get_device_properties(device).total_memory // 2**30
    return max(CPU_BATCH_TOKENS, GPU_BATCH_TOKENS_PER_GIB * gibibytes)


def token_count(example: Example) -> int:
    return sum(example[key].size for key in ("input_ids", "decoder_input_ids") if key in example)


def group_by_tokens(sizes: Sequence[int], budget: int) -> list[list[int]]:
    """Indices, longest first, in groups that fit the budget when padded. A row over the budget stands alone."""
    groups: list[list[int]] = []
    longest = padding = 0
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        padding += longest - sizes[index]
        if groups and (len(groups[-1]) + 1) * longest <= budget and padding <= budget // 12:
            groups[-1].append(index)
        else:
            groups.append([index])
            longest, padding = sizes[index], 0
    return groups


def in_turn(sizes: Sequence[int], budget: int) -> list[list[int]]:
    """Indices in their order, in groups of about equal size that average no more than the budget."""
    total, done = sum(sizes), 0
    groups: list[list[int]] = [[] for _ in range(-(-total // budget))]
    for index, size in enumerate(sizes):
        groups[(2 * done + size) * len(groups) // (2 * total + 1)].append(index)
        done += size
    return list(filter(None, groups))


def stack(arrays: Sequence[np.ndarray], fill: float) -> np.ndarray:
    shape = [max(sizes) for sizes in zip(*(array.shape for array in arrays), strict=True)]
    stacked = np.full([len(arrays), *shape], fill, dtype=arrays[0].dtype)
    for row, array in enumerate(arrays):
        stacked[(slice(row, row + 1), *(slice(size) for size in array.shape))] = array
    return stacked


def merge(examples: Sequence[Example], pad_token_id: int) -> Example:
    """Pad every axis on the right, so rows may differ in length and in their number of candidates."""
    return {
        key: stack([example[key] for example in examples], pad_token_id if "input_ids" in key else PADDING.get(key, 0))
        for key in examples[0]
    }


def collate(examples: Sequence[Example], pad_token_id: int) -> dict[str, torch.Tensor]:
    import torch

    return {key: torch.from_numpy(array) for key, array in merge(examples, pad_token_id).items()}


def score_examples(
    model: Any,
    examples: Sequence[Example],
    pad_token_id: int,
    batch_tokens: int | None = None,
    on_rows_done: Callable[[int], object] | None = None,
    scorer: Any = None,
) -> list[torch.Tensor]:
    """Each example's logits, without those of padded candidates. `scorer` takes the place of the model's own."""
    import torch

    logits = {}
    sizes = [token_count(example) for example in examples]
    for group in group_by_tokens(sizes, batch_tokens or default_batch_tokens(model.device)):
        batch = collate([examples[index] for index in group], pad_token_id)
        inputs = {key: value.to(model.device) for key, value in batch.items() if key != "labels"}
        with torch.no_grad():
            found = scorer.logits_and_loss(model, labels=None, **inputs)[0] if scorer else model(**inputs).logits
        for row, (index, scores) in enumerate(zip(group, found.float().cpu(), strict=True)):
            logits[index] = scores[batch["candidate_mask"][row]] if "candidate_mask" in batch else scores
        if on_rows_done:
            on_rows_done(len(group))
    return [logits[index] for index in range(len(examples))]
