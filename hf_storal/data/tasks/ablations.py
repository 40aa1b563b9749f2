"""Keeping part of the data: some sentences of each story, some NLI classes, or a subset of the rows."""

import random
import re
from collections.abc import Sequence

from datasets import ClassLabel, Dataset

from hf_storal.data.arguments import DataArguments
from hf_storal.data.corpus import Corpus
from hf_storal.data.files.classification import NLI_CLASSES
from hf_storal.errors import UserError

_RANGE = re.compile(r"([1-9]\d{0,3})(?:-([1-9]\d{0,3}))?")
_TITLES = "".join(rf"(?<!\b{title})" for title in ("Mr", "Mrs", "Ms", "Dr", "St", "Prof"))
_CLOSERS = r"""["'”’」』)）]*"""
_SENTENCE = re.compile(rf".+?(?:[。！？]+{_CLOSERS}\s*|(?:{_TITLES}\.|[!?])+{_CLOSERS}\s+(?![a-z])|$)", re.S)


def _parse_sentences(spec: str) -> list[int]:
    """ "2-4" is [1, 2, 3]."""
    text = str(spec).replace(" ", "").lower()  # YAML reads 4 as a number
    if text == "none":
        return []
    kept: set[int] = set()
    for part in text.split(","):
        found = _RANGE.fullmatch(part)
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise UserError(f"--context_sentences counts from 1 and reads like 4, 2-4, 1,3 or none, not {spec!r}")
        kept.update(range(int(found[1]) - 1, int(found[2] or found[1])))
    return sorted(kept)


def _keep_sentences(rows: Dataset, kept: Sequence[int], name: str) -> Dataset:
    """`story` becomes the kept sentences, and `full_story` holds the original."""
    columns = rows.to_dict()
    given = columns.get("sentences") or [None] * len(rows)
    stories = []
    for number, (story, parts) in enumerate(zip(columns["story"], given, strict=True), 1):
        sentences = [f"{part} " for part in parts] if parts else _SENTENCE.findall(story)
        if kept and kept[-1] >= len(sentences):
            cause = f"--context_sentences asks for sentence {kept[-1] + 1}, but the story has {len(sentences)}"
            raise UserError(cause, file=name, row=number)
        stories.append("".join(sentences[index] for index in kept).strip())
    return Dataset.from_dict({**columns, "story": stories, "full_story": columns["story"]})


def _parse_nli_classes(given: Sequence[str]) -> list[str]:
    """The named classes, in their usual order."""
    names = set(re.findall(r"[^,\s]+", (given if isinstance(given, str) else " ".join(given)).lower()))
    if len(names) < 2 or not names <= set(NLI_CLASSES):
        raise UserError(f"--nli_classes takes two or three of {', '.join(NLI_CLASSES)}, not {given!r}")
    return [name for name in NLI_CLASSES if name in names]


def _keep_classes(rows: Dataset, classes: list[str], name: str) -> Dataset:
    """The rows of these classes, numbered again from 0."""
    new_labels = {rows.features["label"].str2int(name): label for label, name in enumerate(classes)}
    labels = rows["label"][:]
    kept = [index for index, label in enumerate(labels) if label in new_labels]
    if not kept:
        raise UserError(f"{name}: no row of the classes in --nli_classes")
    texts = rows.remove_columns("label").select(kept)
    return texts.add_column("label", [new_labels[labels[index]] for index in kept], feature=ClassLabel(names=classes))


def random_subset(rows: Dataset, count: int | None, seed: int) -> Dataset:
    """Random, because files are often sorted by label. The rows keep their order."""
    if count is None or count >= len(rows):
        return rows
    return rows.select(sorted(random.Random(seed).sample(range(len(rows)), count)))


def ablated(corpus: Corpus, args: DataArguments) -> Corpus:
    if args.context_sentences is not None:
        corpus = _with_sentences(corpus, args.context_sentences)
    if args.nli_classes:
        corpus = _with_classes(corpus, args.nli_classes)
    return corpus


def _with_sentences(corpus: Corpus, spec: str) -> Corpus:
    kept, name = _parse_sentences(spec), corpus.provenance.name
    if "candidates" not in corpus.columns:
        raise UserError(f"--context_sentences is for stories with candidates, which {name} does not give this stage")
    return corpus.altered(
        {split: _keep_sentences(rows, kept, f"{name} ({split})") for split, rows in corpus.splits.items()}
    )


def _with_classes(corpus: Corpus, given: list[str]) -> Corpus:
    classes, name = _parse_nli_classes(given), corpus.provenance.name
    if not set(classes) <= set(corpus.label_names or []):
        raise UserError(f"--nli_classes is for an NLI classification task, which {name} is not")
    splits = {split: _keep_classes(rows, classes, f"{name} ({split})") for split, rows in corpus.splits.items()}
    removed = sum(len(corpus.splits[split]) - len(rows) for split, rows in splits.items())
    return corpus.altered(splits, {"other_class": removed} if removed else {})
