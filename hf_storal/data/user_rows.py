"""A stage's rows from the user's files, or from a data set that hf-storal did not build."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from datasets import Dataset, Value

from hf_storal.data.arguments import DataArguments, Stage
from hf_storal.data.corpus import Corpus
from hf_storal.data.digests import digest_splits
from hf_storal.data.hub_data import load_hub_splits
from hf_storal.data.provenance import Provenance
from hf_storal.data.reading import Rows, convert_rows, drop_unlabelled, read_choices, read_rows, row_kind
from hf_storal.data.text import detect_language
from hf_storal.errors import UserError

_SPLIT_NAMES = {
    "train": ("train",),
    "validation": ("validation", "valid", "val", "dev", "validation_matched"),
    "test": ("test",),
}


def read_files(args: DataArguments, stage: Stage) -> Corpus:
    options = args.read_options()
    first = next(iter(args.files.values()))
    kind = row_kind(first, **options)
    if stage == "continual":
        # With --task, the stories that the choice stage will hold out are known, and are left out later.
        kind = "pair" if kind == "pair" and args.task and list(args.files) == ["train"] else "text"
    elif kind == "text" or (stage == "choice" and kind == "classification"):
        # Read it as what the stage needs, so that the message names the missing column.
        kind = "pair" if args.task else "choice" if stage == "choice" else "classification"

    def read(split: str, label_names: list[str] | None) -> Rows:
        path = args.files[split]
        if (stage, kind) != ("choice", "choice"):
            return read_rows(path, kind, label_names=label_names, **options)
        rows = read_choices(path, labelled=split != "test", **options)
        # A test file may have no labels at all, but a gap among them is a mistake.
        has_gaps = "label" in rows.column_names and None in rows["label"][:]
        return Rows(kind, read_choices(path, labelled=True, **options) if has_gaps else rows)

    return _gather(args.files, read, Path(first).name)


def read_foreign_dataset(name: str, args: DataArguments, stage: Stage) -> Corpus:
    """Any data set that `load_dataset` reads: a Hub id or a folder."""
    raw = load_hub_splits(name, "Check --dataset_name and --dataset_config_name", name=args.dataset_config_name)
    found = {split: next((own for own in names if own in raw), None) for split, names in _SPLIT_NAMES.items()}
    splits = {split: raw[own] for split, own in found.items() if own}
    if not splits:
        raise UserError(f"{name}: no train, validation or test split (found: {', '.join(raw)})")

    def read(split: str, label_names: list[str] | None) -> Rows | None:
        rows, where = splits[split], f"{name} ({split})"
        if stage == "continual":
            return _texts(rows, where, args)
        if label_names and "label" in rows.column_names and rows.unique("label") == [-1]:
            return None  # a classification task's hidden test set
        return convert_rows(rows, where, label_names=label_names, **args.read_options())

    is_local = Path(name).exists()
    credit = "" if is_local else f"The data set {name} on the Hugging Face Hub; its card gives the authors and terms."
    return _gather(splits, read, Path(name).resolve().name if is_local else name, args.dataset_config_name, credit)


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
