"""A stage's rows from the user's files, or from a data set that hf-storal did not build."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from datasets import Dataset, Value

from hf_storal.data.arguments import DataArguments, DataStage
from hf_storal.data.builders.downloading import load_hub_splits
from hf_storal.data.builders.split_files import data_files, files_by_split, split_of
from hf_storal.data.corpus import SPLITS, Corpus, without_held_out
from hf_storal.data.files.generation_pairs import convert_generation_pairs, read_generation_pairs
from hf_storal.data.files.reading import (
    RowKind,
    Rows,
    convert_rows,
    drop_unlabelled,
    has_candidates,
    loaded_kind,
    read_choices,
    read_pairs,
    read_rows,
    row_kind,
)
from hf_storal.data.tasks.cpt_and_pref import split_pairs
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_splits
from hf_storal.store.records import Provenance
from hf_storal.text.words import detect_language

_STORY_KINDS = ("pair", "choice")
_SPLIT_NAMES = {
    "train": ("train",),
    "validation": ("validation", "valid", "val", "dev", "validation_matched"),
    "test": ("test",),
}


def read_files(files: dict[str, str], name: str, args: DataArguments, stage: DataStage) -> Corpus:
    """The files of each split, which messages and cards call `name`."""
    kind = kind_to_read(next(iter(files.values())), list(files), args, stage)
    corpus = read_as(kind, files, name, args, stage)
    if stage != "continual":
        return _refuse_idle_antonyms(corpus, args)
    training = [files["train"]] if "train" in files else []
    held_out = [corpus.splits[split] for split, path in files.items() if holds_out_stories(path, training, args)]
    if training and kind == "text" and not held_out:
        held_out = later_tests_in(training[0], args)
    return without_held_out(corpus, held_out, "text")


def kind_to_read(path: str, splits: list[str], args: DataArguments, stage: DataStage) -> RowKind:
    """What a stage takes from a file, when it is given files for these splits."""
    if stage == "generation":
        return "pair"
    kind = row_kind(path, **args.read_options())
    if stage == "continual":
        return _continual_kind(kind, splits, args)
    if kind == "text" or (stage == "choice" and kind == "classification"):
        # Read it as what the stage needs, so that the message names the missing column.
        return "pair" if args.task else "choice" if stage == "choice" else "classification"
    if (stage, kind) == ("choice", "pair") and not args.task and has_candidates(path, **args.read_options()):
        return "choice"
    return kind


def read_as(
    kind: RowKind,
    files: dict[str, str],
    name: str,
    args: DataArguments,
    stage: DataStage,
    classes: list[str] | None = None,
) -> Corpus:
    """`classes` are those of a file that was read before these."""
    options = args.read_options()

    def read(split: str, label_names: list[str] | None) -> Rows:
        path = files[split]
        if stage == "generation":
            return Rows(kind, read_generation_pairs(path, str(args.task), args))
        if (stage, kind) != ("choice", "choice"):
            return read_rows(path, kind, label_names=label_names or classes, **options)
        rows = read_choices(path, labelled=split != "test", **options)
        # A test file may have no labels at all, but a gap among them is a mistake.
        has_gaps = "label" in rows.column_names and None in rows["label"][:]
        return Rows(kind, read_choices(path, labelled=True, **options) if has_gaps else rows)

    return replace(_gather(files, read, name), files={split: [path] for split, path in files.items()})


def holds_out_stories(path: str, training: list[str], args: DataArguments) -> bool:
    """A file that is also given for training holds nothing out."""
    is_other = bool(training) and not any(map(Path(path).samefile, training))
    return is_other and row_kind(path, **args.read_options()) in _STORY_KINDS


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


def read_foreign_dataset(name: str, args: DataArguments, stage: DataStage) -> Corpus:
    """Any data set that `load_dataset` reads: a Hub id or a folder."""
    raw = load_hub_splits(name, "Check --dataset_name and --dataset_config_name", name=args.dataset_config_name)
    found = {split: next((own for own in names if own in raw), None) for split, names in _SPLIT_NAMES.items()}
    splits = {split: raw[own] for split, own in found.items() if own}
    if not splits:
        raise UserError(f"{name}: no train, validation or test split (found: {', '.join(raw)})")
    kinds = {split: loaded_kind(rows, f"{name} ({split})", **args.read_options()) for split, rows in splits.items()}
    as_text = stage == "continual" and _continual_kind(next(iter(kinds.values())), list(splits), args) == "text"

    def read(split: str, label_names: list[str] | None) -> Rows | None:
        rows, where = splits[split], f"{name} ({split})"
        if stage == "generation":
            return Rows("pair", convert_generation_pairs(rows, where, str(args.task), args))
        if as_text:
            return _texts(rows, where, args)
        if label_names and "label" in rows.column_names and rows.unique("label") == [-1]:
            return None  # a classification task's hidden test set
        return convert_rows(rows, where, label_names=label_names, **args.read_options())

    is_local = Path(name).exists()
    credit = "" if is_local else f"The data set {name} on the Hugging Face Hub; its card gives the authors and terms."
    corpus = _gather(splits, read, Path(name).resolve().name if is_local else name, args.dataset_config_name, credit)
    if stage != "continual":
        return _refuse_idle_antonyms(corpus, args)
    held_out = [rows for split, rows in corpus.splits.items() if split != "train" and kinds[split] in _STORY_KINDS]
    if as_text and kinds.get("train") == "pair" and not held_out:
        held_out = later_tests(lambda: convert_rows(splits["train"], name, **args.read_options()).dataset, args)
    return without_held_out(corpus, held_out, "text")


def _continual_kind(kind: RowKind, splits: list[str], args: DataArguments) -> RowKind:
    """With --task, lone pairs must be fit to split, as a later stage needs them to be."""
    return "pair" if (kind, splits) == ("pair", ["train"]) and args.task else "text"


def later_tests(read: Callable[[], Dataset], args: DataArguments) -> list[Dataset]:
    """The stories that a later stage would hold out of these pairs. With --text_column, the rows are mere text."""
    with contextlib.suppress(UserError):  # no later stage could read or split them either
        splits = {} if args.text_column else split_pairs(read(), args.build_seed)
        return [Dataset.from_dict({"text": rows["story"][:]}) for split, rows in splits.items() if split != "train"]
    return []


def later_tests_in(path: str, args: DataArguments) -> list[Dataset]:
    options = args.read_options()
    return later_tests(lambda: read_pairs(path, **options), args) if row_kind(path, **options) == "pair" else []


def _refuse_idle_antonyms(corpus: Corpus, args: DataArguments) -> Corpus:
    if args.antonyms and "candidates" in corpus.columns:
        raise UserError(f"{corpus.provenance.name}: the candidates are given, so --antonyms would do nothing")
    return corpus


def _texts(rows: Dataset, where: str, args: DataArguments) -> Rows:
    column = args.text_column or args.story_column or "text"
    if rows.features.get(column) not in (Value("string"), Value("large_string")):
        return convert_rows(rows, where, "text", **args.read_options())
    # A corpus stays on disk. Those on the Hub often keep their blank lines as rows.
    texts = rows.select_columns(column).rename_columns({column: "text"} if column != "text" else {})
    filled = texts.filter(lambda batch: [bool(text and text.strip()) for text in batch["text"]], batched=True)
    if not len(filled):
        raise UserError(f"{where}: every {column!r} is empty")
    return Rows("text", filled, {"empty": len(texts) - len(filled)})


def _gather(
    names: Iterable[str],
    read: Callable[[str, list[str] | None], Rows | None],
    name: str,
    config: str | None = None,
    credit: str = "",
) -> Corpus:
    """Read each split, with its classes numbered as in the first."""
    splits: dict[str, Dataset] = {}
    dropped: Counter[str] = Counter()
    label_names = None
    for split in names:
        if rows := read(split, label_names):
            rows = drop_unlabelled(rows)
            splits[split] = rows.dataset
            dropped.update(rows.dropped)
            label_names = getattr(rows.dataset.features.get("label"), "names", None)
    first = next(iter(splits.values()))
    language = detect_language(first["story" if "story" in first.column_names else "text"])
    provenance = Provenance(name, "user", config, credit, language=language, digest=digest_splits(splits))
    return Corpus(splits, provenance, dict(+dropped))
