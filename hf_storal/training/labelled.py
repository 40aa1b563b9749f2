"""Choice and classification rows as examples, tokenised once and memory-mapped."""

import pickle
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from datasets import Dataset

from hf_storal.errors import UserError
from hf_storal.models import ModelError, MoralChoiceProcessor
from hf_storal.models.batching import IGNORED, Example
from hf_storal.models.layouts import Layouts
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS
from hf_storal.store.replacing import naming_failures

ROWS_AT_ONCE = 1000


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


@dataclass
class LabelledExamples:
    examples: Sequence[Example]
    labels: list[int | None]
    cut: Sequence[bool]  # whether part of each row went unread
    answers: Sequence[list[str]]  # each row's candidates or class names, which break ties

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def rows_cut(self) -> int:
        return sum(self.cut)

    def example(self, index: int, epoch: int) -> Example:
        label = self.labels[index]
        return self.examples[index] | {"labels": np.array(IGNORED if label is None else label)}


def labels_of(rows: Dataset) -> list[int | None]:
    return rows["label"][:] if "label" in rows.column_names else [None] * len(rows)


def choice_examples(rows: Dataset, processor: MoralChoiceProcessor, source: str) -> LabelledExamples:
    sample = rows[:: len(rows) // COVERAGE_ROWS + 1]
    processor.check_coverage(sample["story"], sample["candidates"], source)

    def laid_out() -> Iterator[tuple[Example, bool]]:
        for number, batch in enumerate(rows.iter(ROWS_AT_ONCE)):
            try:
                examples, cut = processor.encode(batch["story"], batch["candidates"], source=source)
            except ModelError as error:
                raise error.at(error.file, error.row and error.row + number * ROWS_AT_ONCE) from None
            yield from zip(examples, cut, strict=True)

    return stored(laid_out(), rows, rows["candidates"])


def classification_examples(rows: Dataset, layouts: Layouts, classes: list[str], source: str) -> LabelledExamples:
    if not {"text", "label"} <= set(rows.column_names):
        raise UserError(f"{source}: classification rows need the columns text and label")
    vocabulary = layouts.vocabulary
    vocabulary.check_coverage(rows["text"][:: len(rows) // COVERAGE_ROWS + 1], source)

    def laid_out() -> Iterator[tuple[Example, bool]]:
        for batch in rows.iter(ROWS_AT_ONCE):
            texts = vocabulary.encode(batch["text"])
            pairs = vocabulary.encode([pair or "" for pair in batch.get("text_pair", [""] * len(texts))])
            yield from (layouts.classification(text, pair or None) for text, pair in zip(texts, pairs, strict=True))

    return stored(laid_out(), rows, [classes] * len(rows))


def stored(laid_out: Iterable[tuple[Example, bool]], rows: Dataset, answers: Sequence[list[str]]) -> LabelledExamples:
    cut: list[bool] = []

    def noting_cuts() -> Iterator[Example]:
        for example, was_cut in laid_out:
            cut.append(bool(was_cut))
            yield example

    examples = ExampleStore(noting_cuts())
    return LabelledExamples(examples, labels_of(rows), cut, answers)
