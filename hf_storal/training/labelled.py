"""Choice and classification rows as examples, tokenised once."""

from dataclasses import dataclass

import numpy as np
from datasets import Dataset

from hf_storal.errors import UserError
from hf_storal.models import MoralChoiceProcessor
from hf_storal.models.batching import IGNORED, Example
from hf_storal.models.layouts import Layouts
from hf_storal.models.processing_moral_choice import COVERAGE_ROWS

ROWS_AT_ONCE = 1000


@dataclass
class LabelledExamples:
    examples: list[Example]
    labels: list[int | None]
    rows_cut: int
    answers: list[list[str]]  # each row's candidates or class names, which break ties

    def __len__(self) -> int:
        return len(self.examples)

    def example(self, index: int, epoch: int) -> Example:
        label = self.labels[index]
        return self.examples[index] | {"labels": np.array(IGNORED if label is None else label)}


def labels_of(rows: Dataset) -> list[int | None]:
    return rows["label"][:] if "label" in rows.column_names else [None] * len(rows)


def choice_examples(rows: Dataset, processor: MoralChoiceProcessor, source: str) -> LabelledExamples:
    stories, candidates = rows["story"][:], rows["candidates"][:]
    processor.check_coverage(stories, candidates, source)
    examples, cut = processor.encode(stories, candidates, source=source)
    return LabelledExamples(examples, labels_of(rows), sum(cut), candidates)


def classification_examples(rows: Dataset, layouts: Layouts, classes: list[str], source: str) -> LabelledExamples:
    if not {"text", "label"} <= set(rows.column_names):
        raise UserError(f"{source}: classification rows need the columns text and label")
    vocabulary, laid_out = layouts.vocabulary, []
    vocabulary.check_coverage(rows["text"][:: len(rows) // COVERAGE_ROWS + 1], source)
    for batch in rows.iter(ROWS_AT_ONCE):
        texts = vocabulary.encode(batch["text"])
        pairs = vocabulary.encode([pair or "" for pair in batch.get("text_pair", [""] * len(texts))])
        laid_out += [layouts.classification(text, pair or None) for text, pair in zip(texts, pairs, strict=True)]
    examples, cut = [example for example, _ in laid_out], sum(was_cut for _, was_cut in laid_out)
    return LabelledExamples(examples, labels_of(rows), cut, [classes] * len(rows))
