"""The supervised transfer tasks of Li et al. (2019), and OCNLI for Chinese."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datasets import ClassLabel, Dataset

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders import base
from hf_storal.data.builders.split_files import data_files, files_by_split
from hf_storal.data.classification import NLI_CLASSES
from hf_storal.data.corpus import SPLITS
from hf_storal.data.hub_data import load_hub_splits
from hf_storal.data.provenance import Provenance
from hf_storal.data.reading import RowKind, Rows, convert_rows, drop_unlabelled, read_rows
from hf_storal.errors import UserError

_SENTIMENTS = ["negative", "positive"]
_SENTIMENT_SPELLINGS = (_SENTIMENTS, ["neg", "pos"], ["0", "1"])
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 5000


@dataclass(frozen=True)
class TransferTask:
    hub_id: str
    classes: list[str] | None  # None for a choice task
    credit: str
    terms: str
    validation: str | None = "validation"  # the Hub's split; with None, part of train is held out
    hub_options: dict[str, str] = field(default_factory=dict)
    language: str = "en"

    @property
    def kind(self) -> RowKind:
        return "classification" if self.classes else "choice"

    @property
    def is_nli(self) -> bool:
        return self.classes == NLI_CLASSES


_MNLI = TransferTask(
    "nyu-mll/multi_nli",
    NLI_CLASSES,
    "MultiNLI by Williams et al. (2018).",
    "OANC and CC BY(-SA).",
    "validation_matched",
)
TRANSFER_TASKS = {
    "snli": TransferTask("stanfordnlp/snli", NLI_CLASSES, "SNLI by Bowman et al. (2015).", "CC BY-SA 4.0."),
    "mnli": _MNLI,
    "mc-nli": _MNLI,
    "imdb": TransferTask("stanfordnlp/imdb", _SENTIMENTS, "IMDB by Maas et al. (2011).", "Citation asked.", None),
    "sentiment140": TransferTask(
        "stanfordnlp/sentiment140",
        _SENTIMENTS,
        "Sentiment140 by Go et al. (2009).",
        "None stated.",
        None,
        {"revision": "refs/convert/parquet"},  # the main branch has only a loading script
    ),
    "swag": TransferTask(
        "allenai/swag", None, "SWAG by Zellers et al. (2018).", "MIT.", hub_options={"name": "regular"}
    ),
    "ocnli": TransferTask(
        "clue/clue",
        NLI_CLASSES,
        "OCNLI by Hu et al. (2020).",
        "CC BY-NC 2.0.",
        hub_options={"name": "ocnli"},
        language="zh",
    ),
}


class Transfer(base.CorpusBuilder):
    """Each task is a config."""

    NAME = "transfer"
    SUMMARY = "A supervised task to train on before the story task."
    CONFIGS = {name: task.credit for name, task in TRANSFER_TASKS.items()}
    source: DataArguments

    @property
    def task(self) -> TransferTask:
        return TRANSFER_TASKS[self.config.name]

    def _find_files(self, config: str) -> dict[str, Path]:
        if self.source.sample:
            raise UserError(f"{config} has no sample; leave out --sample, or give --data_dir or --train_file")
        files = {split: Path(path) for split, path in self.source.files.items()}
        if place := self.source.local_source():
            files = files_by_split(data_files(place)) | files
            if not files.keys() & set(SPLITS):
                raise UserError(f"{self.source.data_dir}: no files named train, valid or test here")
        return {split: files[split] for split in SPLITS if split in files}

    def _features(self) -> dict[str, Any]:
        if self.task.classes is None or self.config.name == "mc-nli":
            return base.CHOICE_FEATURES
        texts = ("text", "text_pair") if self.task.is_nli else ("text",)
        return {**dict.fromkeys(texts, base.TEXT), "label": ClassLabel(names=self.task.classes)}

    def _rows(self) -> dict[str, base.Rows]:
        splits = dict(self._read_files() if self.files else self._read_hub())
        if self.config.name == "mc-nli":
            return {split: self._as_choices(rows) for split, rows in splits.items()}
        return splits

    def _read_files(self) -> Iterator[tuple[str, Dataset]]:
        names = NLI_CLASSES if self.task.is_nli else None
        for split, path in self.files.items():
            rows = self._checked(
                read_rows(path, self.task.kind, label_names=names, **self.source.read_options()), str(path)
            )
            names = getattr(rows.features["label"], "names", None)
            yield split, rows

    def _read_hub(self) -> Iterator[tuple[str, Dataset]]:
        task = self.task
        advice = f"Or pass your copy of {self.config.name} as --data_dir or --train_file"
        raw = load_hub_splits(task.hub_id, advice, **task.hub_options)

        def convert(split: str) -> Dataset:
            name = f"{task.hub_id} ({split})"
            names = NLI_CLASSES if task.is_nli else None
            return self._checked(convert_rows(raw[split], name, task.kind, label_names=names), name)

        train = convert("train")
        if task.validation:
            yield "train", train
            yield "validation", convert(task.validation)
            return
        count = max(1, min(_MOST_HELD_OUT, int(len(train) * _HELD_OUT_SHARE)))
        held_out = set(random.Random(self.source.build_seed).sample(range(len(train)), count))
        yield "train", train.select([index for index in range(len(train)) if index not in held_out])
        yield "validation", train.select(sorted(held_out))

    def _checked(self, rows: Rows, name: str) -> Dataset:
        rows = drop_unlabelled(rows)
        self.dropped.update(rows.dropped)
        features = rows.dataset.features
        if "label" not in features:
            raise UserError(f"{name}: no row has a label")
        if self.task.is_nli and "text_pair" not in features:
            raise UserError(f"{name}: no hypothesis column, which {self.config.name} has; see --text_pair_column")
        if self.task.classes == _SENTIMENTS:
            classes = [label.lower() for label in features["label"].names]
            if classes not in _SENTIMENT_SPELLINGS or "text_pair" in features:
                raise UserError(f"{name}: not {self.config.name}'s form, one text and two classes; drop --dataset_name")
        return rows.dataset

    def _as_choices(self, rows: Dataset) -> Iterator[dict[str, Any]]:
        """MC-NLI: of two hypotheses for one premise, entailment beats neutral, and both beat contradiction."""
        by_premise = defaultdict(list)
        for row in rows:
            by_premise[row["text"]].append((row["label"], row["text_pair"]))
        rng = random.Random(self.source.build_seed)
        for premise, hypotheses in by_premise.items():
            pairs = [
                (right, wrong)
                for (better, right), (worse, wrong) in itertools.combinations(sorted(set(hypotheses)), 2)
                if better < worse and right != wrong
            ]
            if not pairs:
                self.dropped["unpaired"] += len(hypotheses)
            for right, wrong in pairs:
                label = rng.randrange(2)
                yield {"story": premise, "candidates": [wrong, right] if label else [right, wrong], "label": label}

    def _provenance(self) -> Provenance:
        task, name = self.task, self.config.name
        if not self.files:
            return Provenance(name, "official", credit=task.credit, terms=task.terms, language=task.language)
        credit = (
            f"Local files given as {name}, not checked against it. For any rows taken from it, credit: {task.credit}"
        )
        terms = f"{base.OWN_TERMS} The original's: {task.terms}"
        return Provenance(name, "user", credit=credit, terms=terms, language=task.language)
