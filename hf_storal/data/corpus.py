"""Rows together with what is known about them."""

from dataclasses import dataclass, field, replace

from datasets import Dataset

from hf_storal.store.digests import digest_splits
from hf_storal.store.provenance import Provenance

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Corpus:
    splits: dict[str, Dataset]
    provenance: Provenance
    dropped: dict[str, int] = field(default_factory=dict)  # rows left out, by cause
    difference: str = ""  # how a copy of published data differs from it
    files: dict[str, list[str]] = field(default_factory=dict)  # that were read, by split; a builder's are its "source"

    @property
    def columns(self) -> list[str]:
        return next(iter(self.splits.values())).column_names

    @property
    def label_names(self) -> list[str] | None:
        return getattr(next(iter(self.splits.values())).features.get("label"), "names", None)

    def altered(
        self, splits: dict[str, Dataset], dropped: dict[str, int] | None = None, same_benchmark: bool = False
    ) -> "Corpus":
        """Other rows made from these."""
        benchmark_id = self.provenance.benchmark_id if same_benchmark else None
        provenance = replace(self.provenance, benchmark_id=benchmark_id, digest=digest_splits(splits))
        more = {cause: self.dropped.get(cause, 0) + count for cause, count in (dropped or {}).items()}
        return Corpus(splits, provenance, self.dropped | more, files=self.files)
