"""Whether a stage is judged on stories that it, or a model that it uses, trained on."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset

from hf_storal.data.loading import StageData
from hf_storal.stages.outputs import DIGESTS_FILE
from hf_storal.text.duplicates import count_seen, story_digests

SEEN = "occur in what this or an earlier stage trained on"


def stories_of(rows: Dataset) -> Any:
    return rows[next(name for name in ("full_story", "story", "text") if name in rows.column_names)]


def stored_digests(models: Iterable[str]) -> np.ndarray:
    paths = [Path(model) / DIGESTS_FILE for model in models]
    return np.unique(np.concatenate([story_digests([]), *(np.load(path) for path in paths if path.is_file())]))


def trained_on(model: str, data: StageData) -> np.ndarray:
    """Digests of the texts that this stage and its local ancestors train on."""
    own = story_digests(stories_of(data.splits["train"]) if "train" in data.splits else [])
    return np.union1d(own, stored_digests([model]))


def overlap_warnings(data: StageData, digests: np.ndarray) -> list[str]:
    return [
        f"{seen} of {len(rows)} {split} stories {SEEN}"
        for split, rows in data.splits.items()
        if split != "train" and (seen := count_seen(stories_of(rows), digests))
    ]
