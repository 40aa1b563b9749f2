"""What ePiC and the idiom stories share: a local copy, of choice rows or of pairs, becomes five-way choice rows."""

from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from datasets import Dataset

from hf_storal.data.builders import base
from hf_storal.data.builders.split_files import data_files, files_by_split
from hf_storal.data.builders.storal_files import Splits, companions
from hf_storal.data.corpus import SPLITS
from hf_storal.data.files.columns import find_column
from hf_storal.data.files.formats import file_records
from hf_storal.data.files.reading import read_choices, read_pairs, row_kind
from hf_storal.data.tasks.pair_tasks import build_task, in_splits, right_answers
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_values, digest_wording
from hf_storal.store.provenance import Origin, Provenance
from hf_storal.text.words import detect_language


class FiveWayBuilder(base.CorpusBuilder):
    """Its makers published no such rows, or none that could be compared, so it is never official."""

    LANGUAGE: ClassVar[str]
    CREDIT: ClassVar[str]
    TERMS: ClassVar[str]
    FETCH_ADVICE: ClassVar[str]
    PAIRS_DIGEST: ClassVar[str]  # `pairs_digest` of the one copy that is known
    HEADERS: ClassVar[dict[str, tuple[str, ...]]]  # its own names for the story and the moral

    def _find_files(self, config: str) -> dict[str, Path]:
        if not (place := self.source.local_source()):
            lack = "has no sample" if self.source.sample else "cannot be downloaded automatically"
            raise UserError(f"{self.NAME} {lack}. {self.FETCH_ADVICE}")
        if self.source.antonyms:
            raise UserError(f"{self.NAME} has no PREF task, so --antonyms would do nothing")
        files = {split: path for split, path in files_by_split(data_files(place)).items() if split in SPLITS}
        if not files:
            raise UserError(
                "no stories here; expected files named train, valid and test, or one data file", file=str(place)
            )
        return files | companions(files)

    def _features(self) -> dict[str, Any]:
        return base.CHOICE_FEATURES

    @cached_property
    def given(self) -> Splits:
        """Each split's choice rows or pairs."""
        return {split: self._read(path) for split, path in self.files.items() if split in SPLITS}

    def _read(self, path: Path) -> Dataset:
        options = self.source.read_options()
        cells = next(file_records(path, self.source)).cells
        if row_kind(path, **options) == "choice":
            rows = read_choices(path, labelled=True, **options)
        else:
            for role, headers in self.HEADERS.items():
                if not options[f"{role}_column"] and not find_column(role, cells, self.source):
                    options[f"{role}_column"] = next((header for header in headers if header in cells), None)
            rows = self._read_pairs(path, options)
        if (language := detect_language(rows["story"])) != self.LANGUAGE:
            raise UserError(
                f"these stories' language is {language}, and {self.NAME}'s is {self.LANGUAGE}", file=str(path)
            )
        return rows

    def _read_pairs(self, path: Path, options: dict[str, Any]) -> Dataset:
        return read_pairs(path, **options)

    def _pairs_in_splits(self, pairs: Splits, where: str) -> Splits:
        return in_splits(pairs, self.source.build_seed, where) if len(self.given) == 1 else pairs

    def _rows(self) -> Splits:
        where = str(self.source.data_dir)
        pairs = {split: rows for split, rows in self.given.items() if "moral" in rows.column_names}
        built, dropped = build_task(self._pairs_in_splits(pairs, where), "cpt", self.source, where)
        self.dropped.update(dropped)
        splits = self.given | built
        return {split: splits[split] for split in SPLITS if split in splits}

    def _provenance(self) -> Provenance:
        is_known = pairs_digest(self.given) == self.PAIRS_DIGEST
        has_candidates = any("candidates" in rows.column_names for rows in self.given.values())
        origin: Origin = "user" if has_candidates and not is_known else "rebuilt"
        unknown = f"Local stories of unknown origin, which are not recognised as {self.NAME}."
        credit, terms = (self.CREDIT, self.TERMS) if is_known else (unknown, base.OWN_TERMS)
        makers = "come from local files" if has_candidates else "are rebuilt by hf-storal"
        credit += f" The wrong candidates {makers}, so scores cannot be set against published ones."
        return Provenance(self.NAME, origin, credit=credit, terms=terms, language=self.LANGUAGE)


def as_pairs(rows: Dataset) -> Dataset:
    return right_answers(rows) if "candidates" in rows.column_names else rows


def pairs_digest(splits: Splits) -> str:
    """Of the stories and right answers alone: the order, splits and wrong candidates are not the makers' work."""
    pairs = (row for rows in splits.values() for row in as_pairs(rows))
    return digest_values(sorted(digest_wording((row["story"], row["moral"])) for row in pairs))
