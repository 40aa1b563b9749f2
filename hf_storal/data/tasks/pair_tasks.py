"""CPT or PREF rows for every split of some stories with morals."""

from collections.abc import Mapping

from datasets import Dataset

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.tasks.antonyms import read_antonyms
from hf_storal.data.tasks.cpt_and_pref import build_cpt, build_pref, split_pairs
from hf_storal.errors import UserError


class TooFewPairs(UserError):
    """The pairs are sound, but a split of them gives no item of a task."""


def in_splits(pairs: dict[str, Dataset], seed: int, where: str) -> dict[str, Dataset]:
    """Given splits stay as they are. Training pairs alone are split 8:1:1."""
    try:
        return split_pairs(pairs["train"], seed) if list(pairs) == ["train"] else pairs
    except UserError as error:
        raise error.at(where) from None


def right_answers(choices: Dataset) -> Dataset:
    """The pairs that choice rows were made from."""
    return Dataset.from_list([{"story": row["story"], "moral": row["candidates"][row["label"]]} for row in choices])


def build_task(
    pairs: Mapping[str, Dataset], task: str, source: SourceArguments, where: str
) -> tuple[dict[str, Dataset], dict[str, int]]:
    """The rows by split, and the count of pairs that gave none."""
    if task == "pref" and source.antonyms:
        read_antonyms(source.antonyms)  # a bad lexicon is not the pairs' fault
    splits = {}
    for split, rows in pairs.items():
        try:
            if task == "cpt":
                splits[split] = build_cpt(rows, source.build_seed)
            else:
                splits[split] = build_pref(rows, source.build_seed, source.antonyms)
        except UserError as error:
            raise TooFewPairs(error.cause, file=f"{where}, {split} split") from None
    skipped = sum(map(len, pairs.values())) - sum(map(len, splits.values()))
    cause = "no_unrelated_morals" if task == "cpt" else "no_antonym"
    return splits, {cause: skipped} if skipped else {}
