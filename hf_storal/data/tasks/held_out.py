"""Keeping the stories that a later stage is judged on out of pre-training text."""

import logging
from collections.abc import Iterable

from datasets import Dataset

from hf_storal.data.corpus import Corpus
from hf_storal.errors import UserError
from hf_storal.text.duplicates import find_near_duplicates

logger = logging.getLogger(__name__)

_BATCH_ROWS = 10_000  # so that a corpus need not fit in memory


def without_held_out(corpus: Corpus, held_out: Iterable[Dataset], column: str) -> Corpus:
    """The corpus, less the training texts that are in `column` of the held-out rows, exactly or nearly."""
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
