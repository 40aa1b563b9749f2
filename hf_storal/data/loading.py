"""The rows that a stage trains and is evaluated on."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from datasets import Dataset

from hf_storal.data.arguments import DataArguments, DataStage
from hf_storal.data.builders.hub_token import using_hub_token
from hf_storal.data.corpus import SPLITS, Corpus
from hf_storal.data.files.own_columns import Cells, own_columns
from hf_storal.data.files.unread import wanting
from hf_storal.data.further_tests import read_further, set_apart, without_their_stories
from hf_storal.data.mixtures import Part, mix, read_parts, short_names
from hf_storal.data.several_tasks import JOINED_FEATURES, as_one_corpus, task_sources
from hf_storal.data.shaping import as_task, as_text
from hf_storal.data.sources import find_corpus
from hf_storal.data.tasks.ablations import ablated, random_subset
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_splits, digest_values
from hf_storal.store.records import Provenance

DataKind = Literal["text", "choice", "classification", "generation", "tasks"]
_COLUMNS = {
    "text": ("text",),
    "choice": ("story", "candidates", "label", "story_id", "full_story", "question"),
    "classification": ("text", "text_pair", "label"),
    "generation": ("source", "target", "story", "moral", "beginning", "outline"),
    "tasks": tuple(JOINED_FEATURES),
}


@dataclass(frozen=True)
class StageData:
    kind: DataKind
    splits: dict[str, Dataset]  # any of train, validation, test, and further test sets
    provenance: Provenance
    label_names: list[str] | None  # of a classification task
    dropped: dict[str, int]  # rows left out, by cause
    parts: list[Part] = field(default_factory=list)  # of a mixture
    unused_train: Dataset | None = None  # of a stage that only evaluates, whose controls still draw on it
    training_digest: str = ""  # of the rows that the weights depend on, which the test rows are not
    files: dict[str, list[str]] = field(default_factory=dict)  # as in Corpus
    own_columns: dict[str, list[Cells]] = field(default_factory=dict)  # of each scored row, by split
    group_by: list[str] = field(default_factory=list)

    @cached_property
    def columns_digest(self) -> str:
        return digest_values([self.own_columns])

    @property
    def file_names(self) -> dict[str, list[str]]:
        """For a record, which is published and so holds no path."""
        names = short_names(list({path for paths in self.files.values() for path in paths}))
        return {split: [names[path] for path in paths] for split, paths in self.files.items()}

    @property
    def rows_by_file(self) -> dict[str, Dataset]:
        """A mixture's rows before mixing, by what messages call them, so that a check can name the file and row."""
        further = {self.files[split][0]: rows for split, rows in self.splits.items() if split not in SPLITS}
        return (further if self.parts else {}) | {
            part.source(split): rows
            for part in self.parts
            for split, rows in part.corpus.splits.items()
            if split in self.splits
        }


def load_stage_data(args: DataArguments, stage: DataStage, token: str | None = None) -> StageData:
    """Read or build a stage's rows. Every mistake in them is reported here, before any training."""
    with wanting(args.group_by or []):
        return _stage_data(args, stage, token)


def _stage_data(args: DataArguments, stage: DataStage, token: str | None) -> StageData:
    args, further_files = set_apart(args.for_stage(stage))
    parts = read_parts(args, stage) if args.is_mixture else []
    with using_hub_token(token):
        if args.transfer_tasks:
            sources = task_sources(args)
            whole = corpus = as_one_corpus({name: _task_corpus(source) for name, source in sources.items()})
        else:
            whole = mix(parts, args.build_seed) if parts else _shaped(args, stage)
            corpus = whole if parts else ablated(whole, args)
    if args.require_official and whole.provenance.origin != "official":
        raise UserError(
            f"{whole.provenance.describe()} is not the official data, which this stage requires; "
            "pass --require_official false to use it all the same"
        )
    classes = parts[0].corpus.label_names if parts else whole.label_names
    further = {split: read_further(path, args, stage, whole, classes) for split, path in further_files.items()}
    if stage == "continual":
        corpus = without_their_stories(corpus, list(further.values()), args)
    kind = "tasks" if args.transfer_tasks else _kind(corpus, stage)
    corpus = corpus if args.transfer_tasks else _subsets(corpus, args)
    every = corpus.splits | {split: _subsets(each, args).splits["test"] for split, each in further.items()}
    files = corpus.files | {split: [path] for split, path in further_files.items()}
    return StageData(
        kind,
        {split: _columns_of(kind, rows) for split, rows in every.items()},
        corpus.provenance,
        corpus.label_names if kind == "classification" else None,
        dict(sum((Counter(each.dropped) for each in further.values()), Counter(corpus.dropped))),
        parts,
        training_digest=digest_splits({split: rows for split, rows in corpus.splits.items() if split != "test"}),
        files=files,
        own_columns=_own_columns(every, files, args) if kind in ("choice", "generation") else {},
        group_by=(args.group_by or []) if stage == "choice" else [],
    )


def _shaped(args: DataArguments, stage: DataStage) -> Corpus:
    corpus = find_corpus(args, stage)
    return as_text(corpus, args) if stage == "continual" else as_task(corpus, args, stage)


def _task_corpus(args: DataArguments) -> Corpus:
    return _subsets(ablated(_shaped(args, "transfer"), args), args)


def _columns_of(kind: DataKind, rows: Dataset) -> Dataset:
    return rows.select_columns([name for name in _COLUMNS[kind] if name in rows.column_names])


def _own_columns(
    splits: dict[str, Dataset], files: dict[str, list[str]], args: DataArguments
) -> dict[str, list[Cells]]:
    """A split with no file of its own was cut from the training files."""
    task = args.task or args.dataset_config_name
    return {
        split: own_columns(rows, paths, args, task)
        for split, rows in splits.items()
        if split != "train" and (paths := files.get(split) or files.get("train"))
    }


def _kind(corpus: Corpus, stage: DataStage) -> DataKind:
    if stage == "continual":
        return "text"
    if "target" in corpus.columns:
        return "generation"
    return "choice" if "candidates" in corpus.columns else "classification"


def _subsets(corpus: Corpus, args: DataArguments) -> Corpus:
    splits = {
        split: random_subset(
            rows, args.max_train_samples if split == "train" else args.max_eval_samples, args.build_seed
        )
        for split, rows in corpus.splits.items()
    }
    cut = {split for split, rows in splits.items() if len(rows) < len(corpus.splits[split])}
    # A model trained on fewer rows is still judged on the whole benchmark.
    return corpus.altered(splits, same_benchmark=cut == {"train"}) if cut else corpus
