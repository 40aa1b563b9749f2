"""What a stage folder and a run folder say about themselves and their data: `stage.json` and `run.json`."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from hf_storal.errors import UserError
from hf_storal.store.replacing import write_text

Origin = Literal["official", "rebuilt", "user", "sample"]

ORIGIN_LABELS: dict[str, str] = {
    "official": "official data",
    "rebuilt": "rebuilt data, not the official benchmark",
    "user": "the user's own data",
    "sample": "sample data, model-written",
}

FORMAT_VERSION = 1
STAGE_FILE = "stage.json"
RUN_FILE = "run.json"
ALL_RESULTS_FILE = "all_results.json"
CARD_FILE = "README.md"
# How a stage's results are keyed: a split's prefix, an underscore, and a metric or control.
SPLIT_PREFIXES = {"validation": "eval", "test": "test"}
FURTHER_TEST = "test-"  # begins the name of each further test set, which is its own prefix
CONTROL_LABELS = {"chance": "chance", "tfidf_accuracy": "TF-IDF", "no_story_accuracy": "no story"}


@dataclass(frozen=True)
class Provenance:
    """Where rows came from. This follows the data into every result, table and card."""

    name: str  # a data set's name or Hub id, or a file's name without its folder
    origin: Origin = "user"
    config: str | None = None
    credit: str = ""
    terms: str = ""
    language: str | None = None
    benchmark_id: str | None = None  # the benchmark's Hub id, set only for the whole, unaltered official data
    digest: str = ""  # of the rows, so it changes whenever they do
    partial_split: str | None = None  # a split that is only a slice of the benchmark's split of that name

    def describe(self) -> str:
        name = f"{self.name}/{self.config}" if self.config else self.name
        return f"{name} ({ORIGIN_LABELS[self.origin]})"


def prefix_of(split: str) -> str:
    return SPLIT_PREFIXES.get(split, split)


def is_test(split: str) -> bool:
    return split.startswith("test")


def group_key(metric: str, column: str, value: str) -> str:
    """A metric on the rows that have one value in a column."""
    return f"{metric}[{column}={value}]"


@dataclass
class StageRecord:
    """How one checkpoint was made. It holds no token, path or row; `public_record` gives what is pushed."""

    kind: str  # continual, transfer or choice
    method: str  # the objective, the scoring, or "classification"
    base_model: str  # the start of the chain: a Hub id, or a local folder's name
    base_model_is_local: bool
    architecture: str  # the saved model's class
    data: Provenance
    rows: dict[str, int]  # by split: train, validation, test, and each further test set
    settings: dict[str, Any]
    versions: dict[str, str]
    results: dict[str, float]  # the same as all_results.json
    warnings: list[str] = field(default_factory=list)
    ancestors: list["StageRecord"] = field(default_factory=list)  # oldest first; their own lists are empty
    description: str = ""  # of the stage's kind, for the card
    files: dict[str, list[str]] = field(default_factory=dict)  # their names, by split; a builder's are its "source"
    commits: dict[str, str] = field(default_factory=dict)  # of the Hub models that it depends on, by their ids
    # Of the validation rows and of the test rows alone, by which a leaderboard knows the results that compare.
    scored_digests: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def further_tests(self) -> list[str]:
        return [split for split in self.rows if split.startswith(FURTHER_TEST)]

    @property
    def prefixes(self) -> dict[str, str]:
        """Of the results, by split."""
        return {split: prefix_of(split) for split in (*SPLIT_PREFIXES, *self.further_tests)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "StageRecord":
        ancestors = [cls.from_dict(ancestor) for ancestor in fields["ancestors"]]
        return cls(**{**fields, "data": Provenance(**fields["data"]), "ancestors": ancestors})

    @classmethod
    def load(cls, folder: str | Path) -> "StageRecord":
        with reading_record(Path(folder) / STAGE_FILE) as fields:
            return cls.from_dict(fields)

    def save(self, folder: str | Path) -> None:
        write_record(Path(folder) / STAGE_FILE, asdict(self))

    def results_text(self) -> str:
        return json.dumps(self.results, indent=2, sort_keys=True) + "\n"


@dataclass
class RunEntry:
    """One stage of a recipe at one seed. It is finished when its folder holds a `stage.json`."""

    name: str  # the stage's name in the recipe, shared by all its seeds
    seed: int
    folder: str  # relative to the run folder
    kind: str
    model: str  # its row in the results table, such as "T5-TD"
    task: str  # its column, such as "CPT"
    parent: str | None = None  # a stage's name
    baseline: str | None = None  # the stage that it is compared with
    published: float | None = None  # the paper's accuracy, in percent
    grid_of: str | None = None  # of a grid's cell: the stage in the recipe that it is one form of
    grid: dict[str, str] = field(default_factory=dict)  # that cell's values, by setting


@dataclass
class RunRecord:
    recipe: str
    description: str
    citation: str  # the source of the `published` figures
    stages: list[RunEntry]

    @classmethod
    def load(cls, folder: str | Path) -> "RunRecord":
        with reading_record(Path(folder) / RUN_FILE) as fields:
            return cls(**{**fields, "stages": [RunEntry(**entry) for entry in fields["stages"]]})

    def save(self, folder: str | Path) -> None:
        write_record(Path(folder) / RUN_FILE, asdict(self))


def read_record(path: Path) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        raise UserError(
            f"no {path.name} here, so hf-storal has not finished this folder", file=str(path.parent)
        ) from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"broken JSON ({error})", file=str(path)) from None
    version = fields.pop("format_version", None) if isinstance(fields, dict) else None
    if version != FORMAT_VERSION:
        raise UserError(f"format version {version}, but this hf-storal reads version {FORMAT_VERSION}", file=str(path))
    return fields


@contextlib.contextmanager
def reading_record(path: Path) -> Iterator[dict[str, Any]]:
    try:
        yield read_record(path)
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path.name} is not as hf-storal wrote it ({error!r})", file=str(path.parent)) from None


def record_text(fields: dict[str, Any]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **fields}, ensure_ascii=False, indent=2) + "\n"


def write_record(path: Path, fields: dict[str, Any]) -> None:
    """Write whole or not at all, because a record's presence marks work as done."""
    write_text(path, record_text(fields))
