"""Tokenised examples in a temporary file, memory-mapped, so that their number doesn't matter."""

import pickle
import tempfile
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hf_storal.models.batching import Example
from hf_storal.store.replacing import naming_failures


class ExampleStore(Sequence[Example]):
    """Pickled, since each scorer has arrays of its own shapes. The file has no name, so nothing else can write it."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self.ends = array("q", [0])
        with naming_failures(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
            for example in examples:
                self.ends.append(self.ends[-1] + file.write(pickle.dumps(example, pickle.HIGHEST_PROTOCOL)))
            file.flush()
            self.content = np.memmap(file, mode="r") if len(self) else np.zeros(0, np.uint8)

    def __len__(self) -> int:
        return len(self.ends) - 1

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        return pickle.loads(self.content.data[self.ends[place] : self.ends[place + 1]])
