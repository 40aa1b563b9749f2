"""A built data set's folder: Parquet files, a card, and `provenance.json`."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import datasets.config
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset
from datasets.exceptions import DatasetGenerationError

from hf_storal.data.builders.editions import warn_if_older
from hf_storal.data.builders.published import built_difference
from hf_storal.data.corpus import Corpus
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_splits
from hf_storal.store.records import CARD_FILE, ORIGIN_LABELS, Origin, Provenance, read_record, write_record
from hf_storal.store.replacing import naming_failures

logger = logging.getLogger(__name__)

PROVENANCE_FILE = "provenance.json"


def parquet_path(config: str, split: str) -> str:
    return f"{config}/{split}.parquet"


def noting_difference(provenance: Provenance, difference: str) -> Provenance:
    if not difference:
        return provenance
    origin: Origin = "rebuilt" if provenance.origin == "official" else provenance.origin
    credit = f"Differs from the published data: {difference}. {provenance.credit}"
    return replace(provenance, origin=origin, credit=credit, benchmark_id=None)


def warn_of_difference(provenance: Provenance, difference: str, remedy: str = "") -> None:
    name = "/".join(filter(None, [provenance.name, provenance.config]))
    logger.warning("%s", f"This copy of {name} is not the official data: {difference}. {remedy}".strip())


@dataclass(frozen=True)
class BuiltConfig:
    provenance: Provenance
    rows: dict[str, int]  # by split
    dropped: dict[str, int]
    difference: str | None = None  # from the published data. None where the build did not check

    @classmethod
    def of(cls, corpus: Corpus) -> "BuiltConfig":
        rows = {split: len(rows) for split, rows in corpus.splits.items()}
        return cls(corpus.provenance, rows, corpus.dropped, corpus.difference)

    @property
    def is_well_formed(self) -> bool:
        counts = [*self.rows.values(), *self.dropped.values()]
        texts = [self.difference, *asdict(self.provenance).values()]
        return (
            bool(self.rows)
            and self.provenance.origin in ORIGIN_LABELS
            and all(isinstance(count, int) for count in counts)
            and all(isinstance(text, str | None) for text in texts)
        )

    def corpus_of(self, splits: dict[str, Dataset]) -> Corpus:
        """The rows with this record's provenance, unless they were changed after it was written."""
        digest = digest_splits(splits)
        if digest == self.provenance.digest:
            warn_if_older(self.provenance)
            return self._checked(splits)
        logger.warning("%s was changed after it was built, so it counts as your own data", self.provenance.name)
        origin: Origin = "sample" if self.provenance.origin == "sample" else "user"
        return Corpus(splits, replace(self.provenance, origin=origin, benchmark_id=None, digest=digest))

    def _checked(self, splits: dict[str, Dataset]) -> Corpus:
        provenance, difference, remedy = self.provenance, self.difference, ""
        if difference is None and provenance.origin == "official":
            difference = built_difference(provenance.name, provenance.config, splits)
            provenance = noting_difference(provenance, difference)
            remedy = f"An earlier version built it; `hf-storal data build {provenance.name}` builds it again"
        if difference:
            warn_of_difference(provenance, difference, remedy)
        return Corpus(splits, provenance, self.dropped, difference or "")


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
        with naming_failures(folder / PROVENANCE_FILE):
            write_record(folder / PROVENANCE_FILE, asdict(self))


def is_built(folder: str | Path) -> bool:
    return (Path(folder) / PROVENANCE_FILE).is_file()


def read_built(folder: str | Path) -> BuiltDataset:
    path = Path(folder) / PROVENANCE_FILE
    try:
        record = read_record(path)
        configs = {
            name: BuiltConfig(
                Provenance(**config["provenance"]), config["rows"], config["dropped"], config.get("difference")
            )
            for name, config in record["configs"].items()
        }
        built = BuiltDataset(record["name"], configs)
        well_formed = bool(configs) and all(config.is_well_formed for config in configs.values())
        # These names become paths that are read, uploaded and replaced.
        well_formed &= not any(Path(file).is_absolute() or ".." in Path(file).parts for file in built.files)
    except (KeyError, TypeError, AttributeError, UnicodeError, RecursionError):
        well_formed = False
    if not well_formed:
        raise UserError("not a record written by `hf-storal data build`", file=str(path))
    return built


def load_built(folder: str | Path, config: str) -> Corpus:
    record = read_built(folder).config(config)
    return record.corpus_of({split: _read_table(Path(folder) / parquet_path(config, split)) for split in record.rows})


def _read_table(path: Path) -> Dataset:
    if not path.is_file():
        raise UserError("missing; build the data set again", file=str(path))
    damaged = UserError("damaged, or not a table that hf-storal wrote; build the data set again", file=str(path))
    # Reading it first tells damage from a failure to write the cache.
    if not _is_sound(path):
        raise damaged
    with naming_failures(datasets.config.HF_DATASETS_CACHE):
        try:
            return Dataset.from_parquet(str(path))
        except (DatasetGenerationError, ValueError, TypeError, KeyError) as error:
            raise (error.__cause__ if isinstance(error.__cause__, OSError) else damaged) from None


def _is_sound(path: Path) -> bool:
    try:
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches():
                batch.validate(full=True)
            return bool(file.metadata.num_rows and {"story", "text"} & set(file.schema_arrow.names))
    except (pa.ArrowException, OSError, UnicodeError):
        return False
