"""Training batches. Their rows depend on the seed and the total batch size, and not on how processes share them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch

from hf_storal.models.batching import IGNORED, Example, collate, group_by_tokens, token_count


class Examples(Protocol):
    def __len__(self) -> int: ...

    def example(self, index: int, epoch: int) -> Example:
        """The same for the same arguments, so that a run resumes exactly."""


def label_count(batch: dict[str, Any]) -> int:
    return int((batch["labels"] != IGNORED).sum())


def micro_batches(examples: list[Example], pad_token_id: int, budget: int) -> list[dict[str, torch.Tensor]]:
    """Rows for different heads are kept apart."""
    by_head: dict[tuple[int, ...], list[Example]] = {}
    for example in examples:
        by_head.setdefault(tuple(example.get("head", ())), []).append(example)
    return [
        collate([alike[index] for index in group], pad_token_id)
        for alike in by_head.values()
        for group in group_by_tokens(list(map(token_count, alike)), budget)
    ]


@dataclass
class Loader:
    """Yields `{"micro_batches": [...], "label_counts": [...]}` for this process's share of each batch."""

    dataset: Examples
    args: Any
    pad_token_id: int
    budget: int
    first_batch: int = 0
    epoch: int = 0
    order: np.ndarray = field(init=False)

    @property
    def total_batch_size(self) -> int:
        return int(self.args.per_device_train_batch_size * self.args.world_size)

    def __len__(self) -> int:
        whole, rest = divmod(len(self.dataset), self.total_batch_size)
        return whole + bool(rest and not (self.args.dataloader_drop_last and whole))

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.order = np.arange(len(self.dataset))
        if self.args.train_sampling_strategy == "random":
            seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
            np.random.default_rng([seed, self.epoch]).shuffle(self.order)
        yield from torch.utils.data.DataLoader(
            self,
            batch_size=None,
            sampler=range(self.first_batch, len(self)),
            num_workers=self.args.dataloader_num_workers,
            prefetch_factor=self.args.dataloader_prefetch_factor,
            multiprocessing_context=self.args.dataloader_multiprocessing_context,
            pin_memory=self.args.dataloader_pin_memory,
            generator=torch.Generator(),  # or it would draw from the generator that dropout uses
        )

    def __getitem__(self, number: int) -> dict[str, Any]:
        rows = self.order[number * self.total_batch_size :][: self.total_batch_size]
        share = rows[self.args.process_index :: self.args.world_size]
        # A process with no row left still has to join the step, so it runs a row that counts for nothing.
        examples = [self.dataset.example(int(row), self.epoch) for row in (share if len(share) else rows[:1])]
        batches = micro_batches(examples, self.pad_token_id, self.budget)
        return {
            "micro_batches": batches,
            "label_counts": [label_count(batch) if len(share) else 0 for batch in batches],
        }
