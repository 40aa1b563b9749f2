"""Examples to tensors, in micro-batches that hold little padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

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
