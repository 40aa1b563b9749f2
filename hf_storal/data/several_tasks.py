"""Several transfer tasks, as in `--transfer_tasks`, as one table of rows, and back."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from datasets import ClassLabel, Dataset, Features, List, Value, concatenate_datasets

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders.transfer import TRANSFER_TASKS
from hf_storal.data.corpus import SPLITS, Corpus
from hf_storal.data.mixtures import short_names
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_splits
from hf_storal.store.records import ORIGIN_LABELS, Provenance

TEXT = Value("string")
# `answers` are a choice row's candidates, or the names of a classification task's classes.
JOINED_FEATURES = Features(
    task=TEXT, text=TEXT, text_pair=TEXT, answers=List(TEXT), is_choice=Value("bool"), label=Value("int64")
)


def task_sources(args: DataArguments) -> dict[str, DataArguments]:
    """By each task's name, the flags that would give it alone."""
    if others := [name for name in ("dataset_name", "data_dir", "dataset_config_name") if getattr(args, name)]:
        raise UserError(f"--transfer_tasks names every task's rows, so --{others[0]} can't be given; use NAME=DIR")
    if args.files:
        raise UserError(f"--transfer_tasks names every task's rows, so --{next(iter(args.files))}_file can't be given")
    given, alone = args.transfer_tasks or [], replace(args, transfer_tasks=None)
    short = short_names([text for text in given if Path(text).exists()])
    sources: dict[str, DataArguments] = {}
    for text in given:
        name, _, folder = text.partition("=")
        if name in TRANSFER_TASKS:
            source = replace(alone, dataset_name=name, data_dir=str(Path(folder).expanduser()) if folder else None)
        elif Path(text).is_file():
            name, source = short[text], replace(alone, train_file=text)
        elif Path(text).suffix[1:].isalpha() and not Path(text).exists():
            raise UserError(f"{text}: no such file")
        else:
            name, source = short.get(text, text), replace(alone, dataset_name=text)
        if name in sources:
            raise UserError(f"{name}: given twice in --transfer_tasks")
        sources[name] = source
    return sources


def as_one_corpus(tasks: Mapping[str, Corpus]) -> Corpus:
    for name, corpus in tasks.items():
        if "train" not in corpus.splits:
            raise UserError(f"task {name}: no training rows")
    splits = {}
    for split in SPLITS:
        own = {name: corpus.splits[split] for name, corpus in tasks.items() if split in corpus.splits}
        if labelled := {name: rows for name, rows in own.items() if "label" in rows.column_names}:
            splits[split] = join_tasks(labelled)
    sources = [corpus.provenance for corpus in tasks.values()]
    languages = {source.language for source in sources}
    provenance = Provenance(
        name=" + ".join(tasks),
        origin=max((source.origin for source in sources), key=list(ORIGIN_LABELS).index),  # the least official
        credit=" ".join(dict.fromkeys(source.credit for source in sources if source.credit)),
        terms=" ".join(f"{name}: {source.terms}" for name, source in zip(tasks, sources, strict=True) if source.terms),
        language=languages.pop() if len(languages) == 1 else None,
        digest=digest_splits(splits),
    )
    dropped = sum((Counter(corpus.dropped) for corpus in tasks.values()), Counter[str]())
    files = {name: [path for paths in corpus.files.values() for path in paths] for name, corpus in tasks.items()}
    return Corpus(splits, provenance, dict(dropped), files={name: paths for name, paths in files.items() if paths})


def label_names_of(rows: Dataset) -> list[str]:
    feature = rows.features.get("label")
    if isinstance(feature, ClassLabel):
        return list(feature.names)
    labels = rows["label"][:] if "label" in rows.column_names else []
    return [str(label) for label in range(max((x for x in labels if isinstance(x, int)), default=0) + 1)]


def join_tasks(tasks: Mapping[str, Dataset]) -> Dataset:
    return concatenate_datasets([_joinable(name, rows) for name, rows in tasks.items()])


def _joinable(name: str, rows: Dataset) -> Dataset:
    is_choice, count, given = "candidates" in rows.column_names, len(rows), rows.to_dict()
    if not count or not {"story" if is_choice else "text", "label"} <= given.keys():
        raise UserError(f"task {name}: it needs rows with text and label, or with story, candidates and label")
    columns = {
        "task": [name] * count,
        "text": given["story" if is_choice else "text"],
        "text_pair": given.get("text_pair", [None] * count),
        "answers": given["candidates"] if is_choice else [label_names_of(rows)] * count,
        "is_choice": [is_choice] * count,
        "label": given["label"],
    }
    return Dataset.from_dict(columns, JOINED_FEATURES)


def split_tasks(rows: Dataset) -> dict[str, Dataset]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(rows["task"][:]):
        places.setdefault(name, []).append(place)
    return {name: _as_given(rows.select(own)) for name, own in places.items()}


def _as_given(rows: Dataset) -> Dataset:
    if rows[0]["is_choice"]:
        choices = rows.select_columns(["text", "answers", "label"])
        return choices.rename_columns({"text": "story", "answers": "candidates"})
    texts = rows.select_columns(["text", "text_pair"])
    return texts.add_column("label", rows["label"][:], feature=ClassLabel(names=rows[0]["answers"]))
