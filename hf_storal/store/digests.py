"""Digests of content: the same in every process, and computed in constant memory."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datasets import Dataset

OWN = "own"  # the column with the user's other cells, as JSON
# What a row only carries along. Stored digests were made without these columns.
UNDIGESTED = ("question", OWN)

_LENGTH = 16
_BATCH_ROWS = 1000
_NOT_A_WORD = re.compile(r"[\W_]+")


def digest_values(values: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(json.dumps(value, sort_keys=True, default=str).encode() + b"\n")
    return digest.hexdigest()[:_LENGTH]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def own_of(row: Mapping[str, Any]) -> dict[str, Any]:
    """What a row that is made from this one goes on carrying."""
    return {OWN: row[OWN]} if OWN in row else {}


def digested(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in columns.items() if name not in UNDIGESTED}


def digest_splits(splits: Mapping[str, "Dataset"]) -> str:
    return digest_values(
        (split, digested(batch)) for split in sorted(splits) for batch in splits[split].iter(batch_size=_BATCH_ROWS)
    )


def digest_scored(rows: Iterable[tuple[str, object]]) -> str:
    """Of each scored row's id and label, in whatever order."""
    return digest_values(sorted((name, str(label)) for name, label in rows))


def digest_wording(texts: Iterable[str]) -> str:
    """Blind to case, spaces and punctuation, so that a re-saved copy of a published corpus is still recognised."""
    return digest_values(_NOT_A_WORD.sub("", text).casefold() for text in texts)
