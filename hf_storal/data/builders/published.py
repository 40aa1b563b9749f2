"""What the pinned sources hold, and how a copy differs from that. An empty answer means that it does not."""

from collections import Counter
from collections.abc import Mapping, Sequence

from datasets import Dataset

from hf_storal.data.corpus import SPLITS
from hf_storal.store.digests import digest_wording

STORAL_SIZES = {
    "storal-zh": {"cpt": [3368, 420, 421], "pref": [3276, 410, 411]},
    "storal-en": {"cpt": [1068, 355, 356], "pref": [988, 344, 339]},
}
# Each work's chapters and characters.
CLASSICS_SIZES = {
    "大学": (11, 4_324),
    "中庸": (33, 7_950),
    "论语": (20, 36_163),
    "孟子": (261, 71_121),
    "诗经": (305, 71_303),
    "尚书": (56, 53_860),
    "礼记": (47, 216_856),
    "周易": (232, 56_675),
    "春秋": (255, 386_110),
}
CLASSICS_DIGEST = "6830476264519bf8"


def count_difference(found: Mapping[str, int], published: Mapping[str, int], unit: str = "rows") -> str:
    return "; ".join(
        f"{part} has {found.get(part, 0):,} {unit}, not {count:,}"
        for part, count in published.items()
        if found.get(part) != count
    )


def storal_difference(splits: Mapping[str, Dataset], sizes: Mapping[str, Sequence[int]], config: str) -> str:
    published = dict(zip(SPLITS, sizes["pref" if config == "pref" else "cpt"], strict=True))
    return count_difference({split: len(rows) for split, rows in splits.items()}, published)


def classics_difference(rows: Dataset) -> str:
    characters: Counter[str] = Counter()
    for book, text in zip(rows["book"][:], rows["text"][:], strict=True):
        characters[book] += len(text)
    return (
        count_difference(Counter(rows["book"][:]), {book: size[0] for book, size in CLASSICS_SIZES.items()}, "chapters")
        or count_difference(characters, {book: size[1] for book, size in CLASSICS_SIZES.items()}, "characters")
        or ("" if classics_digest(rows) == CLASSICS_DIGEST else "the sizes are right, but the wording is not")
    )


def classics_digest(rows: Dataset) -> str:
    """Blind to the rows' order, which follows the names of the clones' folders."""
    return digest_wording(sorted(rows["text"][:]))


def built_difference(name: str, config: str | None, splits: Mapping[str, Dataset]) -> str:
    """For rows that version 0.1.0 called official without counting them."""
    if name == "four-five":
        return classics_difference(splits["train"])
    if name in STORAL_SIZES and config and config != "unlabeled":
        return storal_difference(splits, STORAL_SIZES[name], config)
    return ""
