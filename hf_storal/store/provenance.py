"""Where rows came from. This follows the data into every result, table and card."""

from dataclasses import dataclass
from typing import Literal

Origin = Literal["official", "rebuilt", "user", "sample"]

ORIGIN_LABELS: dict[str, str] = {
    "official": "official data",
    "rebuilt": "rebuilt data, not the official benchmark",
    "user": "the user's own data",
    "sample": "sample data, model-written",
}


@dataclass(frozen=True)
class Provenance:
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
