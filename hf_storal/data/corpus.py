"""Rows together with what is known about them."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from datasets import Dataset

from hf_storal.errors import UserError
from hf_storal.store.digests import OWN, digest_splits
from hf_storal.store.records import Provenance
from hf_storal.text.duplicates import find_near_duplicates

logger = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")

_BATCH_ROWS = 10_000  # so that a corpus need not fit in memory


@dataclass(frozen=True)
class Corpus:
    splits: dict[str, Dataset]
    provenance: Provenance
    dropped: dict[str, int] = field(default_factory=dict)  # rows left out, by cause
    difference: str = ""  # how a copy of published data differs from it
    files: dict[str, list[str]] = field(default_factory=dict)  # that were read, by split; a builder's are its "source"

    @property
    def columns(self) -> list[str]:
        return next(iter(self.splits.values())).column_names

    @property
    def label_names(self) -> list[str] | None:
        return getattr(next(iter(self.splits.values())).features.get("label"), "names", None)

    def altered(
        self, splits: dict[str, Dataset], dropped: dict[str, int] | None = None, same_benchmark: bool = False
    ) -> "Corpus":
        """Other rows made from these."""
        benchmark_id = self.provenance.benchmark_id if same_benchmark else None
        provenance = replace(self.provenance, benchmark_id=benchmark_id, digest=digest_splits(splits))
        more = {cause: self.dropped.get(cause, 0) + count for cause, count in (dropped or {}).items()}
        return Corpus(splits, provenance, self.dropped | more, files=self.files)


def own_columns(rows: Dataset) -> list[dict[str, Any]]:
    """The user's other cells, which each row carries."""
    return list(map(json.loads, rows[OWN][:]))


def asking(rows: Dataset, question: str) -> Dataset:
    """The rows with this question, unless they have their own."""
    return rows if "question" in rows.column_names else rows.add_column("question", [question] * len(rows))


def without_held_out(corpus: Corpus, held_out: Iterable[Dataset], column: str) -> Corpus:
    """The corpus, less the training texts that a later stage is judged on: those in `column`, exactly or nearly."""
    stories = sorted({story for rows in held_out for story in rows[column][:]})
    if not stories or "train" not in corpus.splits:
        return corpus

    def are_unseen(texts: list[str]) -> list[bool]:
        leaks = set(find_near_duplicates(texts, stories))
        return [index not in leaks for index in range(len(texts))]

    train, name = corpus.splits["train"], corpus.provenance.name
    kept = train.filter(are_unseen, input_columns="text", batched=True, batch_size=_BATCH_ROWS, keep_in_memory=True)
    if not len(kept):
        raise UserError(f"{name}: every training text is also a validation or test story")
    if not (count := len(train) - len(kept)):
        return corpus
    logger.warning("%s: left out %d training texts that repeat a validation or test story", name, count)
    return corpus.altered({**corpus.splits, "train": kept}, {"held_out_story": count})
