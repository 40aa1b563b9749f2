"""Several files' rows as one data set, with each training file read as often as its weight says.

Each file is read by itself, so that it has its own format, wrong candidates and error messages.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from datasets import Dataset, concatenate_datasets

from hf_storal.data.corpus import SPLITS, Corpus, asking
from hf_storal.data.files.table import Table
from hf_storal.data.tasks.ablations import random_subset
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_splits
from hf_storal.store.records import Provenance


@dataclass(frozen=True)
class Part:
    """The rows of one source: a data set, a file for each split, or one of several files."""

    corpus: Corpus
    tables: dict[str, Table] = field(default_factory=dict)  # that its splits were read from, unless they were built
    weight: float = 1  # of its training rows

    @property
    def path(self) -> str:
        return next(iter(self.corpus.files.values()))[0]

    def source(self, split: str) -> str:
        """What messages call its rows of a split. Rows built from pairs are not numbered as the file's are."""
        return f"{self.path} ({split} split)" if self.corpus.provenance.config else self.path


def mix(parts: Sequence[Part], seed: int) -> Corpus:
    """Each split is its files' rows in the order given; the trainer shuffles them."""
    if len(parts) == 1 and parts[0].weight == 1:
        return parts[0].corpus
    splits = {}
    for split in SPLITS:
        if pieces := [
            weighted(part.corpus.splits[split], part.weight if split == "train" else 1, seed)
            for part in parts
            if split in part.corpus.splits
        ]:
            if any("question" in rows.column_names for rows in pieces):
                pieces = [asking(rows, "") for rows in pieces]
            shared = [name for name in pieces[0].column_names if all(name in rows.column_names for rows in pieces)]
            splits[split] = concatenate_datasets([rows.select_columns(shared) for rows in pieces])
    dropped = sum((Counter(part.corpus.dropped) for part in parts), Counter[str]())
    files = {split: paths for split in SPLITS if (paths := [part.path for part in parts if split in part.corpus.files])}
    return Corpus(splits, _provenance(parts, digest_splits(splits)), dict(dropped), files=files)


def weighted(rows: Dataset, weight: float, seed: int) -> Dataset:
    """Whole copies, and a seeded subset for the fraction. The smallest weight still gives a row."""
    copies, rest = divmod(max(round(weight * len(rows)), 1), len(rows))
    return concatenate_datasets([rows] * copies + ([random_subset(rows, rest, seed)] if rest else []))


def _provenance(parts: Sequence[Part], digest: str) -> Provenance:
    names = short_names([part.path for part in parts])
    by_split: dict[str, list[str]] = {}
    for part in parts:
        for split in part.corpus.splits:
            weight = f" ×{part.weight:g}" if split == "train" and part.weight != 1 else ""
            by_split.setdefault(split, []).append(names[part.path] + weight)
    listed = {split: " + ".join(by_split[split]) for split in SPLITS if split in by_split}
    languages = {part.corpus.provenance.language for part in parts}
    return Provenance(
        name=next(iter(listed.values())),
        config=next(filter(None, (part.corpus.provenance.config for part in parts)), None),
        credit=f"A mixture of files ({'; '.join(f'{split}: {files}' for split, files in listed.items())}).",
        language=languages.pop() if len(languages) == 1 else None,
        digest=digest,
    )


def short_names(paths: Sequence[str]) -> dict[str, str]:
    """Cards are published, so a name has only as many of its folders as tell it from the others."""
    places = {path: Path(path).absolute().parts for path in paths}

    def short(place: tuple[str, ...]) -> str:
        others = set(places.values()) - {place}
        depth = next(n for n in range(1, len(place) + 1) if all(other[-n:] != place[-n:] for other in others))
        return Path(*place[-depth:]).as_posix()

    return {path: short(place) for path, place in places.items()}


def check_one_kind(parts: Sequence[Part], advice: str) -> None:
    wanted = kind_of_row(parts[0].corpus)
    for part in parts:
        if (kind := kind_of_row(part.corpus)) != wanted:
            raise UserError(
                f"{part.path} holds {kind}, but {parts[0].path} holds {wanted}; mix one kind of row{advice}"
            )


def kind_of_row(corpus: Corpus) -> str:
    if "candidates" in corpus.columns:
        return "stories with candidates"
    return "labelled pairs of texts" if "text_pair" in corpus.columns else "labelled texts"
