"""The supervised transfer tasks of Li et al. (2019), and OCNLI for Chinese."""

import itertools
import logging
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datasets import ClassLabel, Dataset

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders import base, split_files
from hf_storal.data.builders.downloading import load_hub_splits
from hf_storal.data.builders.published import count_difference
from hf_storal.data.corpus import SPLITS
from hf_storal.data.files.classification import NLI_CLASSES
from hf_storal.data.files.kinds import CHOICE, CLASSIFICATION, Asked, RowKind
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.store.records import CARD_FILE, Provenance

logger = logging.getLogger(__name__)

_SENTIMENTS = ["negative", "positive"]
_SENTIMENT_SPELLINGS = (_SENTIMENTS, ["neg", "pos"], ["0", "1"])
# Of the splits that are read, unlabelled rows included.
PUBLISHED_ROWS = {
    "stanfordnlp/snli": {"train": 550_152, "validation": 10_000},
    "nyu-mll/multi_nli": {"train": 392_702, "validation_matched": 9_815},
    "stanfordnlp/imdb": {"train": 25_000},
    "stanfordnlp/sentiment140": {"train": 1_600_000},
    "allenai/swag": {"train": 73_546, "validation": 20_006},
    "clue/clue": {"train": 50_437, "validation": 2_950},
}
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
    hub_config: str = "default"  # which names its folder in the repository

    @property
    def kind(self) -> RowKind:
        return CLASSIFICATION if self.classes else CHOICE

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
    "snli": TransferTask(
        "stanfordnlp/snli", NLI_CLASSES, "SNLI by Bowman et al. (2015).", "CC BY-SA 4.0.", hub_config="plain_text"
    ),
    "mnli": _MNLI,
    "mc-nli": _MNLI,
    "imdb": TransferTask(
        "stanfordnlp/imdb", _SENTIMENTS, "IMDB by Maas et al. (2011).", "Citation asked.", None, hub_config="plain_text"
    ),
    "sentiment140": TransferTask(
        "stanfordnlp/sentiment140",
        _SENTIMENTS,
        "Sentiment140 by Go et al. (2009).",
        "None stated.",
        None,
        {"revision": "refs/convert/parquet"},  # the main branch has only a loading script
        hub_config="sentiment140",
    ),
    "swag": TransferTask(
        "allenai/swag",
        None,
        "SWAG by Zellers et al. (2018).",
        "MIT.",
        hub_options={"name": "regular"},
        hub_config="regular",
    ),
    "ocnli": TransferTask(
        "clue/clue",
        NLI_CLASSES,
        "OCNLI by Hu et al. (2020).",
        "CC BY-NC 2.0.",
        hub_options={"name": "ocnli"},
        language="zh",
        hub_config="ocnli",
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
        self.shards: dict[str, list[Path]] = {}
        self.is_repository = False
        card = {}
        if place := self.source.local_source():
            task = TRANSFER_TASKS[config]
            folder = split_files.repository_folder(place, task.hub_config)
            self.shards = split_files.shards_by_split(folder or place)
            if folder:  # a copy gives the rows that a download would
                self.is_repository = True
                self.shards.pop("test", None)
            if folder or place.absolute().name in (task.hub_config, "data"):  # the card lies above these
                path = (folder or place).absolute().parent / CARD_FILE
                card = {"card": path} if path.is_file() else {}
            if not self.shards and not self.source.files:
                raise UserError(
                    f"no files named train, valid or test here, nor in {task.hub_config}/ or data/", file=str(place)
                )
        self.shards |= {split: [Path(path)] for split, path in self.source.files.items()}
        self.shards = {split: self.shards[split] for split in SPLITS if split in self.shards}
        # Roles are part of the cache's key, so they say all that decides how a file is read.
        layout = "repository" if self.is_repository else "folder"
        return card | {
            f"{'flag' if split in self.source.files else layout}/{split}/{number}": path
            for split, shards in self.shards.items()
            for number, path in enumerate(shards)
        }

    def _features(self) -> dict[str, Any]:
        if self.task.classes is None or self.config.name == "mc-nli":
            return base.CHOICE_FEATURES
        texts = ("text", "text_pair") if self.task.is_nli else ("text",)
        return {**dict.fromkeys(texts, base.TEXT), "label": ClassLabel(names=self.task.classes)}

    def _rows(self) -> dict[str, base.RowStream]:
        splits = dict(self._read_files() if self.files else self._read_hub())
        if list(splits) == ["train"] and not self.task.validation and (self.is_repository or not self.files):
            splits = self._holding_out(splits["train"])
        if self.config.name == "mc-nli":
            return {split: self._as_choices(rows) for split, rows in splits.items()}
        return splits

    def _read_files(self) -> Iterator[tuple[str, Dataset]]:
        names = NLI_CLASSES if self.task.is_nli else None
        for split, shards in self.shards.items():
            if (
                split == "test"
                and split not in self.source.files
                and len(self.shards) > 1
                and self._is_blind(shards[0])
            ):
                logger.info("Not reading %s: its labels are withheld", shards[0])
                continue
            name = str(shards[0]) + (f" and {len(shards) - 1} more" if shards[1:] else "")
            has_card = "card" in self.files and split not in self.source.files
            if shards[1:] or (has_card and shards[0].suffix == ".parquet"):
                whole = split_files.read_shards(shards, self.files.get("card"), self.task.hub_config)
                rows = self._read(Table.of(whole, name, self.source), names)
            else:
                rows = self._read(Table.open(shards[0], self.source), names)
            names = getattr(rows.features["label"], "names", None)
            yield split, rows

    def _is_blind(self, path: Path) -> bool:
        if self.task.classes:
            return not split_files.has_classes(path, self.source)
        return "label" not in CHOICE.read(Table.open(path, self.source)).dataset.column_names

    def _read_hub(self) -> Iterator[tuple[str, Dataset]]:
        task = self.task
        advice = f"Or pass your copy of {self.config.name} as --data_dir or --train_file"
        raw = load_hub_splits(task.hub_id, advice, **task.hub_options)
        published = PUBLISHED_ROWS[task.hub_id]
        if missing := published.keys() - raw.keys():
            raise UserError(f"{task.hub_id} has no {' or '.join(sorted(missing))} split. {advice}")
        self.difference = count_difference({split: len(rows) for split, rows in raw.items()}, published)

        def convert(split: str) -> Dataset:
            return self._read(Table.of(raw[split], f"{task.hub_id} ({split})"), NLI_CLASSES if task.is_nli else None)

        yield "train", convert("train")
        if task.validation:
            yield "validation", convert(task.validation)

    def _holding_out(self, train: Dataset) -> dict[str, Dataset]:
        count = max(1, min(_MOST_HELD_OUT, int(len(train) * _HELD_OUT_SHARE)))
        held_out = set(random.Random(self.source.build_seed).sample(range(len(train)), count))
        kept = [index for index in range(len(train)) if index not in held_out]
        return {"train": train.select(kept), "validation": train.select(sorted(held_out))}

    def _read(self, table: Table, classes: list[str] | None) -> Dataset:
        name, rows = table.name, self.task.kind.read(table, Asked(classes=classes)).without_unlabelled()
        self.dropped.update(rows.dropped)
        features = rows.dataset.features
        if "label" not in features:
            raise UserError(f"{name}: no row has a label")
        if self.task.is_nli and "text_pair" not in features:
            raise UserError(f"{name}: no hypothesis column, which {self.config.name} has; see --text_pair_column")
        if self.task.classes == _SENTIMENTS:
            spelling = [label.lower() for label in features["label"].names]
            if spelling not in _SENTIMENT_SPELLINGS or "text_pair" in features:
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
