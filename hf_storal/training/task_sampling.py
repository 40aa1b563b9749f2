"""Several tasks' examples as one epoch, in which a task's share follows its size and a temperature."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from hf_storal.models.batching import Example
from hf_storal.training.labelled import LabelledExamples


def rows_an_epoch(sizes: Sequence[int], temperature: float) -> list[int]:
    """In proportion to size ** (1 / temperature). Together they are about as many as all the rows."""
    weights = (np.array(sizes) / max(sizes)) ** (1 / temperature)
    return [max(1, round(share)) for share in (sum(sizes) * weights / weights.sum()).tolist()]


@lru_cache(maxsize=64)
def _order(seed: int, task: int, turn: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, task, turn]).permutation(size)


@dataclass
class TaskExamples:
    """A task gives all its rows before it repeats one, going on from epoch to epoch."""

    tasks: dict[str, LabelledExamples]
    temperature: float = 1
    seed: int = 0
    counts: list[int] = field(init=False)

    def __post_init__(self) -> None:
        self.counts = rows_an_epoch(list(map(len, self.tasks.values())), self.temperature)

    def __len__(self) -> int:
        return sum(self.counts)

    @property
    def rows_cut(self) -> int:
        return sum(examples.rows_cut for examples in self.tasks.values())

    def example(self, index: int, epoch: int) -> Example:
        number = int(np.searchsorted(np.cumsum(self.counts), index, side="right"))
        name, drawn = list(self.tasks)[number], epoch * self.counts[number] + index - sum(self.counts[:number])
        turn, place = divmod(drawn, len(self.tasks[name]))
        row = _order(self.seed, number, turn, len(self.tasks[name]))[place]
        return self.tasks[name].example(int(row), epoch)
