"""ePiC: everyday narratives, each written to illustrate a proverb."""

import logging

from datasets import Dataset

from hf_storal.data.builders.five_way import FiveWayBuilder, as_pairs
from hf_storal.data.builders.storal_files import Splits
from hf_storal.data.corpus import SPLITS
from hf_storal.data.tasks.cpt_and_pref import split_pairs
from hf_storal.errors import UserError
from hf_storal.text.words import normalize

logger = logging.getLogger(__name__)


class Epic(FiveWayBuilder):
    NAME = "epic"
    SUMMARY = "Everyday narratives with their proverbs, in the form of ePiC."
    CONFIGS = {"cpt": "Pick the `story`'s proverb among the `candidates`. `label` counts from 0."}
    LANGUAGE = "en"
    CREDIT = "ePiC by Ghosh and Srivastava (2022), github.com/sgdgp/epic."
    TERMS = "The authors state no licence; ask them before you redistribute it."
    FETCH_ADVICE = (
        "Fetch the narratives and proverbs from https://github.com/sgdgp/epic or https://epic-benchmark.github.io, "
        "save them as a table with the columns narrative and proverb, and pass that as --data_dir"
    )
    PAIRS_DIGEST = "80a6efbf628b3724"
    HEADERS = {"story": ("narrative",), "moral": ("proverb",)}

    def _pairs_in_splits(self, pairs: Splits, where: str) -> Splits:
        """Many narratives share a proverb, so a model could learn a test proverb from its training narratives."""
        if list(pairs) == list(self.given) == ["train"]:
            return _split_by_proverb(pairs["train"], self.source.build_seed, where)
        return {split: self._without_later_proverbs(split, rows) for split, rows in pairs.items()}

    def _without_later_proverbs(self, split: str, pairs: Dataset) -> Dataset:
        later = [self.given[name] for name in SPLITS[SPLITS.index(split) + 1 :] if name in self.given]
        kept = _with_proverbs(pairs, _proverbs(pairs).difference(*(_proverbs(as_pairs(rows)) for rows in later)))
        if not len(kept):
            raise UserError(
                "every proverb is also in a later split; give all the pairs as one file, "
                "which is then split by proverb",
                file=str(self.files[split]),
            )
        if count := len(pairs) - len(kept):
            logger.warning("%s: left out %d rows whose proverb is in a later split", self.files[split], count)
            self.dropped.update(held_out_proverb=count)
        return kept


def _split_by_proverb(pairs: Dataset, seed: int, where: str) -> Splits:
    # Split as stories are, so that two wordings of one proverb stay together.
    proverbs = Dataset.from_dict({"story": sorted(set(pairs["moral"][:]))})
    try:
        splits = split_pairs(proverbs, seed)
    except UserError:
        raise UserError(f"{where}: too few different proverbs to split into train, validation and test") from None
    return {split: _with_proverbs(pairs, set(map(normalize, rows["story"][:]))) for split, rows in splits.items()}


def _proverbs(pairs: Dataset) -> set[str]:
    return set(map(normalize, pairs["moral"][:]))


def _with_proverbs(pairs: Dataset, proverbs: set[str]) -> Dataset:
    return pairs.select([index for index, moral in enumerate(pairs["moral"][:]) if normalize(moral) in proverbs])
