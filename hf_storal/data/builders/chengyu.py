"""The stories behind Chinese idioms (成语), each with its idiom's meaning."""

import re
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_storal.data.builders.five_way import FiveWayBuilder
from hf_storal.data.builders.storal_files import Splits
from hf_storal.data.files.reading import read_titled_pairs

MASK = "某成语"  # "a certain idiom": words that every Chinese vocabulary has, and no clue to the idiom's length
_IDIOM_HEADERS = ("idiom", "chengyu", "成语")
_REPOSITORY = "github.com/eventapart/Cambridge-Students-Chinese"


class ChengyuZh(FiveWayBuilder):
    NAME = "chengyu-zh"
    SUMMARY = "The stories behind Chinese idioms, with the idioms' meanings."
    CONFIGS = {"cpt": "Pick the meaning of the `story`'s idiom among the `candidates`. `label` counts from 0."}
    LANGUAGE = "zh"
    CREDIT = f"Idiom stories and meanings collected in {_REPOSITORY}."
    TERMS = "The repository is under the MIT licence, but the origin of its texts is unknown."
    FETCH_ADVICE = (
        f"Fetch idioms with their stories and meanings, as from https://{_REPOSITORY}, "
        "save them as a table with the columns idiom, story and meaning, and pass that as --data_dir"
    )
    PAIRS_DIGEST = "2172b1b08aadd991"
    HEADERS = {"moral": ("meaning", "释义", "解释")}

    def _read_pairs(self, path: Path, options: dict[str, Any]) -> Dataset:
        return read_titled_pairs(path, _IDIOM_HEADERS, **options)

    def _pairs_in_splits(self, pairs: Splits, where: str) -> Splits:
        masked = {
            split: Dataset.from_list([{**row, "story": mask_idiom(row["story"], row["title"])} for row in rows])
            for split, rows in pairs.items()
        }
        return super()._pairs_in_splits(masked, where)


def mask_idiom(story: str, idiom: str) -> str:
    """A story that names its idiom gives the meaning away. Punctuation within the idiom may differ."""
    characters = [re.escape(character) for character in idiom if character.isalnum()]
    return re.sub(r"\W{0,2}".join(characters), MASK, story) if characters else story
