"""Several files' rows as one data set, with each training file read as often as its weight says.

Each file is read by itself, so that it has its own format, wrong candidates and error messages.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from datasets import Dataset, concatenate_datasets

from hf_storal.data.arguments import DataArguments, DataStage
from hf_storal.data.corpus import SPLITS, Corpus, asking, without_held_out
from hf_storal.data.shaping import as_task, as_text
from hf_storal.data.sources import refuse_builder_flags
from hf_storal.data.tasks.ablations import ablated, random_subset
from hf_storal.data.tasks.cpt_and_pref import in_splits
from hf_storal.data.user_rows import holds_out_stories, kind_to_read, later_tests_in, read_as
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_splits
from hf_storal.store.records import Provenance


@dataclass(frozen=True)
class Part:
    """One file of a mixture."""

    path: str
    corpus: Corpus
    weight: float = 1  # of its training rows

    def source(self, split: str) -> str:
        """What messages call its rows of a split. Rows built from pairs are not numbered as the file's are."""
        return f"{self.path} ({split} split)" if self.corpus.provenance.config else self.path


def mix(parts: Sequence[Part], seed: int) -> Corpus:
    """Each split is its files' rows in the order given; the trainer shuffles them."""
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


def read_parts(args: DataArguments, stage: DataStage) -> list[Part]:
    """Each file's rows, of the one kind that the stage gets."""
    refuse_builder_flags(args)
    parts = _read_each(args, stage)
    parts = _as_texts(parts, args) if stage == "continual" else _as_tasks(parts, args, stage)
    return [replace(part, corpus=ablated(part.corpus, args)) for part in parts]


def _read_each(args: DataArguments, stage: DataStage) -> list[Part]:
    parts: list[Part] = []
    for split, paths in args.paths.items():
        weights = args.train_weights if split == "train" and args.train_weights else [1.0] * len(paths)
        for path, weight in zip(paths, weights, strict=True):
            kind = kind_to_read(path, list(args.paths), args, stage)
            classes = parts[0].corpus.label_names if parts else None
            parts.append(Part(path, read_as(kind, {split: path}, path, args, stage, classes), weight))
    return parts


def _as_tasks(parts: list[Part], args: DataArguments, stage: DataStage) -> list[Part]:
    if args.antonyms and all("candidates" in part.corpus.columns for part in parts):
        raise UserError("every file's candidates are given, so --antonyms would do nothing")
    # With no file flags, messages name the part's own file.
    alone = replace(args, train_file=None, validation_file=None, test_file=None, train_weights=None)
    may_split = list(args.paths) == ["train"]
    parts = [replace(part, corpus=as_task(part.corpus, alone, stage, may_split)) for part in parts]
    wanted = kind_of_row(parts[0].corpus)
    advice = ", or give them as --transfer_tasks" if stage == "transfer" else ""
    for part in parts:
        if (kind := kind_of_row(part.corpus)) != wanted:
            raise UserError(
                f"{part.path} holds {kind}, but {parts[0].path} holds {wanted}; mix one kind of row{advice}"
            )
    return parts


def kind_of_row(corpus: Corpus) -> str:
    if "candidates" in corpus.columns:
        return "stories with candidates"
    return "labelled pairs of texts" if "text_pair" in corpus.columns else "labelled texts"


def _as_texts(parts: list[Part], args: DataArguments) -> list[Part]:
    """A story that one file holds out is left out of every training file."""
    stories: list[str] = []
    for part in parts:
        if "moral" in part.corpus.columns:
            splits = in_splits(part.corpus.splits, args.build_seed, part.path)
            stories += [story for split in ("validation", "test") for story in splits[split]["story"][:]]
        elif holds_out_stories(part.path, args.paths.get("train", []), args):
            stories += [story for rows in part.corpus.splits.values() for story in rows["text"][:]]
    held_out = [Dataset.from_dict({"text": stories})]
    for path in () if stories else args.paths.get("train", []):
        held_out += later_tests_in(path, args)
    return [replace(part, corpus=without_held_out(as_text(part.corpus, args), held_out, "text")) for part in parts]
