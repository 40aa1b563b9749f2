"""What the builders share: a cache key made of the input's content, and provenance kept beside the cached rows."""

import functools
import itertools
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import datasets
import pyarrow as pa
from datasets.exceptions import DatasetGenerationError

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.downloading import downloads_folder
from hf_storal.data.builders.folder import BuiltConfig, BuiltDataset, noting_difference, read_built, warn_of_difference
from hf_storal.data.corpus import Corpus
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_file, digest_splits, digest_values
from hf_storal.store.records import Provenance
from hf_storal.store.replacing import naming_failures

RowStream = Iterable[Mapping[str, Any]]

DATA_PACKAGE = Path(__file__).parents[1]
SAMPLE_FOLDER = DATA_PACKAGE / "sample"
SAMPLE_CREDIT = "The sample bundled with hf-storal. It is model-written, and none of it comes from the real corpus."
SAMPLE_TERMS = "Apache-2.0."
OWN_TERMS = "Those of the files that it was built from."

TEXT = datasets.Value("string")
CHOICE_FEATURES = {"story": TEXT, "candidates": datasets.List(TEXT), "label": datasets.Value("int64")}
_BATCH_ROWS = 1000


@functools.cache
def _code_digest() -> str:
    """Covers the code and word lists that make rows, so an upgrade never returns the rows of an older version."""
    files = sorted(path for pattern in ("*.py", "*.tsv", "*.txt") for path in DATA_PACKAGE.rglob(pattern))
    return digest_values(map(digest_file, files))


class CorpusBuilder(datasets.ArrowBasedBuilder):
    """A subclass finds its files, makes rows of them, and then says where those came from."""

    NAME: ClassVar[str]
    SUMMARY: ClassVar[str]  # Markdown, for the card
    CONFIGS: ClassVar[dict[str, str]]  # name: what it holds. The first is the default.
    DOWNLOADS: ClassVar[bool] = False  # whether it fetches its files when it is given none
    COPY_ADVICE: ClassVar[str] = ""  # how to get a local copy that is official

    def __init__(self, source: SourceArguments | None = None, **kwargs: Any) -> None:
        self.source = source or SourceArguments()
        config = self.source.dataset_config_name or next(iter(self.CONFIGS))
        if config not in self.CONFIGS:
            raise UserError(f"{self.NAME} has no config {config!r}; choose from {', '.join(self.CONFIGS)}")
        self.dropped: Counter[str] = Counter()
        self.difference = ""  # from the published data, in a copy that should have been that
        self.files = self._find_files(config)
        for path in self.files.values():
            if not path.is_file():
                raise UserError("no such file", file=str(path))
        super().__init__(dataset_name=self.NAME, config_name=config, hash=self._input_digest(), **kwargs)

    @classmethod
    def available_configs(cls, source: SourceArguments) -> list[str]:
        return list(cls.CONFIGS)

    @abstractmethod
    def _find_files(self, config: str) -> dict[str, Path]:
        """Every input file, by its role. This downloads what is missing."""

    @abstractmethod
    def _features(self) -> dict[str, Any]: ...

    @abstractmethod
    def _rows(self) -> Mapping[str, RowStream]:
        """The rows of each split. What is left out is counted in `self.dropped`."""

    @abstractmethod
    def _provenance(self) -> Provenance:
        """Called once every row has been made. It sets `self.difference` where there is one."""

    def build(self) -> Corpus:
        """Make the rows, or find them in the cache."""
        with naming_failures(self.cache_dir):
            try:
                self.download_and_prepare()
            except DatasetGenerationError as error:
                if isinstance(error.__cause__, UserError | OSError):
                    raise error.__cause__ from None
                raise
        try:
            record = read_built(self.cache_dir).config(self.config.name)
            splits = self._prepared_splits()
        except (UserError, pa.ArrowException, OSError):
            raise UserError("these cached rows are damaged; delete this folder", file=self.cache_dir) from None
        if record.difference:
            warn_of_difference(record.provenance, record.difference, self._remedy())
        files = {"source": list(map(str, self.files.values()))} if self.files else {}
        return Corpus(splits, record.provenance, record.dropped, record.difference or "", files)

    def _remedy(self) -> str:
        if any(path.is_relative_to(downloads_folder()) for path in self.files.values()):
            return f"To download it again, delete its files in {downloads_folder()}"
        return self.COPY_ADVICE

    def _prepared_splits(self) -> dict[str, datasets.Dataset]:
        return {str(split): rows for split, rows in self.as_dataset().items()}

    def _input_digest(self) -> str:
        source = self.source
        # Names count as well as content: a suffix picks the format, and upstream's names are evidence of origin.
        files = {role: (path.absolute().parts[-2:], digest_file(path)) for role, path in self.files.items()}
        settings = (source.read_options(), source.build_seed, source.sample, bool(source.data_dir))
        rule = (source.negatives, source.lda_topics, source.misleading)
        return digest_values([_code_digest(), files, settings, rule])

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(description=self.SUMMARY, features=datasets.Features(self._features()))

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        return [
            datasets.SplitGenerator(split, {"split": split, "rows": iter(rows)}) for split, rows in self._rows().items()
        ]

    def _generate_tables(self, split: str, rows: Iterator[Mapping[str, Any]]) -> Iterator[tuple[int, pa.Table]]:
        schema = self.info.features.arrow_schema
        for index in itertools.count():
            batch = list(itertools.islice(rows, _BATCH_ROWS))
            if not batch:
                break
            yield index, pa.Table.from_pylist(batch, schema)
        if index == 0:
            causes = ", ".join(f"{count} {cause}" for cause, count in self.dropped.items())
            where = self.source.data_dir or self.NAME
            raise UserError(f"{where}: no usable {split} rows" + (f" (dropped: {causes})" if causes else ""))

    def _download_and_prepare(self, *args: Any, **kwargs: Any) -> None:
        # This runs under the cache's lock, in a folder that is renamed when whole, so rows and record appear together.
        super()._download_and_prepare(*args, **kwargs)
        splits = self._prepared_splits()
        name = None if self.config.name == "default" else self.config.name
        provenance = replace(self._provenance(), config=name, digest=digest_splits(splits))
        provenance = noting_difference(provenance, self.difference)
        dropped = {cause: count for cause, count in sorted(self.dropped.items()) if count}
        config = BuiltConfig.of(Corpus(splits, provenance, dropped, self.difference))
        BuiltDataset(self.NAME, {self.config.name: config}).save(Path(self._output_dir))
