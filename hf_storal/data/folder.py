"""A built data set's folder: Parquet files, a card, and `provenance.json`."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from datasets import Dataset

from hf_storal.data.corpus import Corpus
from hf_storal.data.digests import digest_splits
from hf_storal.data.provenance import ORIGIN_LABELS, Origin, Provenance
from hf_storal.errors import UserError
from hf_storal.records import CARD_FILE, read_record, write_record

logger = logging.getLogger(__name__)

PROVENANCE_FILE = "provenance.json"


def parquet_path(config: str, split: str) -> str:
    return f"{config}/{split}.parquet"


@dataclass(frozen=True)
class BuiltConfig:
    provenance: Provenance
    rows: dict[str, int]  # by split
    dropped: dict[str, int]

    @classmethod
    def of(cls, corpus: Corpus) -> "BuiltConfig":
        return cls(corpus.provenance, {split: len(rows) for split, rows in corpus.splits.items()}, corpus.dropped)

    def vouch_for(self, splits: dict[str, Dataset]) -> Corpus:
        """The rows with this record's provenance, unless they were changed after it was written."""
        digest = digest_splits(splits)
        if digest == self.provenance.digest:
            return Corpus(splits, self.provenance, self.dropped)
        logger.warning("%s was changed after it was built, so it counts as your own data", self.provenance.name)
        origin: Origin = "sample" if self.provenance.origin == "sample" else "user"
        return Corpus(splits, replace(self.provenance, origin=origin, benchmark_id=None, digest=digest))


@dataclass(frozen=True)
class BuiltDataset:
    name: str
    configs: dict[str, BuiltConfig]  # the first is the default

    @property
    def default_config(self) -> str:
        return next(iter(self.configs))

    @property
    def files(self) -> list[str]:
        """Every file of the data set, relative to its folder."""
        tables = [parquet_path(name, split) for name, config in self.configs.items() for split in config.rows]
        return [CARD_FILE, PROVENANCE_FILE, *tables]

    def config(self, name: str) -> BuiltConfig:
        if name not in self.configs:
            raise UserError(f"{self.name} has no config {name!r}; choose from {', '.join(self.configs)}")
        return self.configs[name]

    def save(self, folder: Path) -> None:
        write_record(folder / PROVENANCE_FILE, asdict(self))


def is_built(folder: str | Path) -> bool:
    return (Path(folder) / PROVENANCE_FILE).is_file()


def read_built(folder: str | Path) -> BuiltDataset:
    path = Path(folder) / PROVENANCE_FILE
    try:
        record = read_record(path)
        configs = {
            name: BuiltConfig(Provenance(**config["provenance"]), config["rows"], config["dropped"])
            for name, config in record["configs"].items()
        }
        built = BuiltDataset(record["name"], configs)
        well_formed = bool(configs) and all(config.provenance.origin in ORIGIN_LABELS for config in configs.values())
        # These names become paths that are read, uploaded and replaced.
        well_formed &= not any(Path(file).is_absolute() or ".." in Path(file).parts for file in built.files)
    except (KeyError, TypeError, AttributeError):
        well_formed = False
    if not well_formed:
        raise UserError(f"{path}: not a record written by `hf-storal data build`")
    return built


def load_built(folder: str | Path, config: str) -> Corpus:
    record = read_built(folder).config(config)
    paths = {split: Path(folder) / parquet_path(config, split) for split in record.rows}
    for path in paths.values():
        if not path.is_file():
            raise UserError(f"{path}: missing; build the data set again")
    return record.vouch_for({split: Dataset.from_parquet(str(path)) for split, path in paths.items()})
