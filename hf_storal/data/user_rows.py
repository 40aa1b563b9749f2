"""A stage's rows from the user's files, or from a data set that hf-storal did not build."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from datasets import Dataset

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders.downloading import load_hub_splits
from hf_storal.data.builders.split_files import data_files, files_by_split, split_of
from hf_storal.data.corpus import SPLITS, Corpus
from hf_storal.data.files.kinds import CHOICE, Asked, Rows
from hf_storal.data.files.table import Table
from hf_storal.data.mixtures import Part
from hf_storal.data.stage_rows import StageRows
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_splits
from hf_storal.store.records import Provenance
from hf_storal.text.words import detect_language

_SPLIT_NAMES = {
    "train": ("train",),
    "validation": ("validation", "valid", "val", "dev", "validation_matched"),
    "test": ("test",),
}


def read_flagged_files(args: DataArguments, stage: StageRows) -> list[Part]:
    """With one file a split, they are one part. Otherwise each is read by itself, with the first one's classes."""
    if not args.is_mixture:
        return [read_files(args.files, Path(next(iter(args.files.values()))).name, args, stage)]
    parts: list[Part] = []
    for split, paths in args.paths.items():
        weights = args.train_weights if split == "train" and args.train_weights else [1.0] * len(paths)
        for path, weight in zip(paths, weights, strict=True):
            classes = parts[0].corpus.label_names if parts else None
            parts.append(replace(read_files({split: path}, path, args, stage, classes), weight=weight))
    return parts


def read_files(
    files: dict[str, str], name: str, args: DataArguments, stage: StageRows, classes: list[str] | None = None
) -> Part:
    """The files of each split, as the kind of row that the first gives. Messages and cards call them `name`."""
    tables = {split: stage.open(path, args) for split, path in files.items()}
    kind = stage.kind_in(next(iter(tables.values())), args, is_alone=(args.paths or files).keys() == {"train"})
    splits: dict[str, Rows] = {}
    for split, table in tables.items():
        # Only the rows that are scored need the user's columns, but training pairs may yet be split.
        asked = Asked(classes=classes, own_columns=split != "train" or kind is not CHOICE)
        splits[split] = stage.read(kind, table, asked, split)
        classes = _classes(splits[split].dataset)
    corpus = _corpus(splits, Provenance(name, "user"))
    return Part(replace(corpus, files={split: [path] for split, path in files.items()}), tables)


def folder_files(folder: Path, config: str | None) -> dict[str, str] | None:
    """A folder's files by split. None for a folder of Parquet or Arrow tables, whose cells have types of their own."""
    place = folder / config if config else folder
    paths = data_files(place / "data") or data_files(place)
    has_plain_splits = any(split_of(path) and path.suffix != ".parquet" for path in paths)
    if not has_plain_splits and (any(folder.rglob("*.parquet")) or any(folder.rglob("*.arrow"))):
        return None
    files = {split: str(path) for split, path in files_by_split(paths).items() if split in SPLITS}
    if not files:
        raise UserError("no files named train, valid or test here; name yours with --train_file", file=str(place))
    return files


def read_foreign_dataset(name: str, args: DataArguments, stage: StageRows) -> Part:
    """Any data set that `load_dataset` reads: a Hub id or a folder."""
    raw = load_hub_splits(name, "Check --dataset_name and --dataset_config_name", name=args.dataset_config_name)
    found = {split: next((own for own in names if own in raw), None) for split, names in _SPLIT_NAMES.items()}
    wanted = args.group_by or ()
    tables = {split: Table.of(raw[own], f"{name} ({split})", args, wanted) for split, own in found.items() if own}
    if not tables:
        raise UserError(f"{name}: no train, validation or test split (found: {', '.join(raw)})")
    splits: dict[str, Rows] = {}
    classes = None
    for split, table in tables.items():
        if classes and "label" in table.features and table.loaded.unique("label") == [-1]:
            continue  # a classification task's hidden test set
        kind = stage.kind_in(table, args, is_alone=list(tables) == ["train"])
        splits[split] = kind.read(table, Asked(classes=classes))
        classes = _classes(splits[split].dataset)
    is_local = Path(name).exists()
    credit = "" if is_local else f"The data set {name} on the Hugging Face Hub; its card gives the authors and terms."
    provenance = Provenance(Path(name).resolve().name if is_local else name, "user", args.dataset_config_name, credit)
    return Part(_corpus(splits, provenance), tables)


def _classes(rows: Dataset) -> list[str] | None:
    return getattr(rows.features.get("label"), "names", None)


def _corpus(read: dict[str, Rows], provenance: Provenance) -> Corpus:
    kept = {split: rows.without_unlabelled() for split, rows in read.items()}
    splits = {split: rows.dataset for split, rows in kept.items()}
    first = next(iter(splits.values()))
    language = detect_language(first["story" if "story" in first.column_names else "text"])
    dropped = sum((Counter(rows.dropped) for rows in kept.values()), Counter[str]())
    return Corpus(splits, replace(provenance, language=language, digest=digest_splits(splits)), dict(dropped))
