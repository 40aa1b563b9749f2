"""ATOMIC's if-then triples, each turned into one sentence."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from hf_storal.data.builders import base
from hf_storal.data.builders.atomic.chinese import linearize_chinese
from hf_storal.data.builders.atomic.english import linearize_english
from hf_storal.data.builders.atomic.files import RELATIONS, Unusable, read_triples, triple_files
from hf_storal.data.builders.editions import EDITIONS
from hf_storal.data.builders.split_files import data_files
from hf_storal.errors import UserError
from hf_storal.store.records import Provenance


class _Atomic(base.CorpusBuilder):
    CONFIGS = {"default": "One sentence for each triple (`text`), and the triple's `relation`."}
    LANGUAGE: ClassVar[str]
    CREDIT: ClassVar[str]
    TERMS: ClassVar[str]
    ADVICE: ClassVar[str]
    RELEASES: ClassVar[dict[frozenset[str], int]]  # a release's file names, and the fewest triples that it can hold
    linearize: ClassVar[Callable[[str, str, str], str]]

    def _find_files(self, config: str) -> dict[str, Path]:
        if self.source.sample:
            return {"sample": base.SAMPLE_FOLDER / f"triples_{self.LANGUAGE}.tsv"}
        if not (place := self.source.local_source()):
            raise UserError(f"{self.NAME} cannot be downloaded automatically. {self.ADVICE}")
        paths = [path for path in data_files(place) if path == place or path.suffix.lower() in (".tsv", ".csv")]
        if not paths:
            raise UserError(f"no .tsv or .csv file here. {self.ADVICE}", file=str(place))
        # A release comes with other tables beside it, such as the same triples divided into splits.
        release = next((names for names in self.RELEASES if names <= {path.name for path in paths}), None)
        paths = [path for path in paths if release is None or path.name in release]
        return {path.name: path for path in triple_files(paths, self.LANGUAGE, self.source.encoding)}

    def _features(self) -> dict[str, Any]:
        return {"text": base.TEXT, "relation": base.TEXT}

    def _rows(self) -> dict[str, base.RowStream]:
        return {"train": self._sentences()}

    def _sentences(self) -> Iterator[dict[str, str]]:
        linearize = type(self).linearize
        seen: set[int] = set()
        self.triples_read = 0
        encoding = None if self.source.sample else self.source.encoding
        triples = (triple for path in self.files.values() for triple in read_triples(path, encoding))
        for head, relation, tail in triples:
            self.triples_read += 1
            try:
                if relation not in RELATIONS:
                    raise Unusable("other_relation")
                text = linearize(head, relation, tail)
                if hash(text) in seen:
                    raise Unusable("duplicate")
            except Unusable as cause:
                self.dropped[str(cause)] += 1
                continue
            seen.add(hash(text))
            yield {"text": text, "relation": relation}

    def _provenance(self) -> Provenance:
        known = {"name": self.NAME, "language": self.LANGUAGE}
        if self.source.sample:
            return Provenance(**known, origin="sample", credit=base.SAMPLE_CREDIT, terms=base.SAMPLE_TERMS)
        fewest = self.RELEASES.get(frozenset(self.files))
        if fewest is not None and self.triples_read >= fewest:
            return Provenance(**known, origin="official", credit=self.CREDIT, terms=self.TERMS)
        if fewest is not None:
            self.difference = f"it has {self.triples_read:,} triples, and the release has over {fewest:,}"
        credit = f"Local triples that are not a whole release of ATOMIC. For any taken from one, credit: {self.CREDIT}"
        return Provenance(**known, origin="user", credit=credit, terms=f"{base.OWN_TERMS} ATOMIC's are {self.TERMS}")


class AtomicZh(_Atomic):
    NAME = "atomic-zh-linearized"
    SUMMARY = "Everyday if-then knowledge in ATOMIC's nine relations, as Chinese sentences for continual pre-training."
    LANGUAGE = "zh"
    CREDIT = (
        "ATOMIC-ZH by Li et al. (2022, github.com/XiaoMi/C3KG), translated from ATOMIC (Sap et al. 2019). "
        + EDITIONS[NAME]
    )
    TERMS = "CC BY 4.0."
    ADVICE = (
        "Fetch ATOMIC_Chinese.tsv from https://drive.google.com/drive/folders/1SsQqnUgUktyx_df-dzphXcs72HYI5cje, "
        "put it in a folder and pass that as --data_dir, or try --sample"
    )
    RELEASES = {frozenset({"ATOMIC_Chinese.tsv"}): 1_000_000}
    linearize = linearize_chinese


class AtomicEn(_Atomic):
    NAME = "atomic-en-linearized"
    SUMMARY = "Everyday if-then knowledge in ATOMIC's nine relations, as English sentences for continual pre-training."
    LANGUAGE = "en"
    CREDIT = "ATOMIC by Sap et al. (2019) and ATOMIC-2020 by Hwang et al. (2021)."
    TERMS = "CC BY."
    ADVICE = (
        "Fetch ATOMIC-2020 (train.tsv, dev.tsv and test.tsv; see https://github.com/allenai/comet-atomic-2020) or "
        "v4_atomic_all_agg.csv, put it in a folder and pass that as --data_dir, or try --sample"
    )
    RELEASES = {
        frozenset({"train.tsv", "dev.tsv", "test.tsv"}): 1_300_000,
        frozenset({"v4_atomic_all_agg.csv"}): 800_000,
    }
    linearize = linearize_english
