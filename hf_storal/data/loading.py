"""The rows that a stage trains and is evaluated on."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from datasets import Dataset

from hf_storal.data.arguments import DataArguments, DataStage
from hf_storal.data.builders.hub_token import using_hub_token
from hf_storal.data.corpus import SPLITS, Corpus, own_columns
from hf_storal.data.further_tests import read_further, set_apart
from hf_storal.data.mixtures import Part, check_one_kind, mix, short_names
from hf_storal.data.several_tasks import JOINED_FEATURES, as_one_corpus, task_sources
from hf_storal.data.sources import find_parts
from hf_storal.data.stage_rows import STAGE_ROWS, StageRows
from hf_storal.data.tasks.ablations import ablated, random_subset
from hf_storal.errors import UserError
from hf_storal.store.digests import OWN, digest_splits, digest_values
from hf_storal.store.records import Provenance

Cells = dict[str, Any]
# By `StageData.kind`.
_COLUMNS = {
    "text": ("text",),
    "choice": ("story", "candidates", "label", "story_id", "full_story", "question"),
    "classification": ("text", "text_pair", "label"),
    "generation": ("source", "target", "story", "moral", "beginning", "outline"),
    "tasks": tuple(JOINED_FEATURES),
}


@dataclass(frozen=True)
class StageData:
    kind: str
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
    takes = STAGE_ROWS[stage]
    args, further_files = set_apart(takes.checked(args))
    with using_hub_token(token):
        if args.transfer_tasks:
            parts = [Part(as_one_corpus({name: _task(source, takes) for name, source in task_sources(args).items()}))]
        else:
            parts = _parts(args, takes)
    first = parts[0].corpus
    if not args.transfer_tasks:
        parts = [replace(part, corpus=ablated(part.corpus, args)) for part in parts]
    corpus = mix(parts, args.build_seed)
    if args.require_official and corpus.provenance.origin != "official":
        raise UserError(
            f"{corpus.provenance.describe()} is not the official data, which this stage requires; "
            "pass --require_official false to use it all the same"
        )
    tests = {split: read_further(path, args, takes, first) for split, path in further_files.items()}
    corpus, further = takes.beside(corpus, parts, list(tests.values())), {split: tests[split].corpus for split in tests}
    kind = "tasks" if args.transfer_tasks else takes.gives(corpus)
    corpus = corpus if args.transfer_tasks else _subsets(corpus, args)
    every = corpus.splits | {split: _subsets(each, args).splits["test"] for split, each in further.items()}
    files = corpus.files | {split: [path] for split, path in further_files.items()}
    return StageData(
        kind,
        {split: _columns_of(kind, rows) for split, rows in every.items()},
        corpus.provenance,
        corpus.label_names if kind == "classification" else None,
        dict(sum((Counter(each.dropped) for each in further.values()), Counter(corpus.dropped))),
        [replace(part, tables={}) for part in parts if args.is_mixture],
        training_digest=digest_splits({split: rows for split, rows in corpus.splits.items() if split != "test"}),
        files=files,
        own_columns={
            split: own_columns(rows) for split, rows in every.items() if split != "train" and OWN in rows.features
        },
        group_by=(args.group_by or []) if takes.has_groups else [],
    )


def _parts(args: DataArguments, takes: StageRows) -> list[Part]:
    parts = takes.shaped(find_parts(args, takes), args)
    check_one_kind(parts, ", or give them as --transfer_tasks" if takes.has_several_tasks else "")
    return parts


def _task(args: DataArguments, takes: StageRows) -> Corpus:
    return _subsets(ablated(mix(_parts(args, takes), args.build_seed), args), args)


def _columns_of(kind: str, rows: Dataset) -> Dataset:
    return rows.select_columns([name for name in _COLUMNS[kind] if name in rows.column_names])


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
