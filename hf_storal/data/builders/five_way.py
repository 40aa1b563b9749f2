"""ePiC and the idiom stories: a local copy, of choice rows or of pairs, becomes five-way choice rows."""

import logging
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from datasets import Dataset

from hf_storal.data.builders import base
from hf_storal.data.builders.split_files import data_files, files_by_split
from hf_storal.data.builders.storal_files import Splits, companions
from hf_storal.data.corpus import SPLITS, own_columns
from hf_storal.data.files.columns import column_key, find_column, first_of
from hf_storal.data.files.kinds import CHOICE, PAIR, Asked, kind_of
from hf_storal.data.files.table import Table
from hf_storal.data.tasks.cpt_and_pref import build_task, describe_rule, in_splits, right_answers, split_pairs
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_values, digest_wording
from hf_storal.store.records import Origin, Provenance
from hf_storal.text.words import detect_language, normalize

logger = logging.getLogger(__name__)

IDIOM_MASK = "某成语"  # "a certain idiom": words that every Chinese vocabulary has, and no clue to the idiom's length
_IDIOM_HEADERS = ("idiom", "chengyu", "成语")
_IDIOM_REPOSITORY = "github.com/eventapart/Cambridge-Students-Chinese"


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
        if self.source.antonyms and not self.source.uses_antonyms(config):
            raise UserError(f"{self.NAME} has no PREF task, so --antonyms would do nothing")
        files = {split: path for split, path in files_by_split(data_files(place)).items() if split in SPLITS}
        if not files:
            raise UserError(
                "no stories here; expected files named train, valid and test, or one data file", file=str(place)
            )
        return files | companions(files) | ({"antonyms": Path(self.source.antonyms)} if self.source.antonyms else {})

    def _features(self) -> dict[str, Any]:
        return base.CHOICE_FEATURES

    @cached_property
    def given(self) -> Splits:
        """Each split's choice rows or pairs."""
        return {split: self._read(path) for split, path in self.files.items() if split in SPLITS}

    def _read(self, path: Path) -> Dataset:
        table = Table.open(path, self.source, _IDIOM_HEADERS)
        if kind_of(table) is CHOICE:
            rows = CHOICE.read(table, Asked(labelled=True)).dataset
        else:
            cells = table.first.cells
            for role, headers in self.HEADERS.items():
                if not getattr(self.source, f"{role}_column") and not find_column(role, cells, self.source):
                    named: dict[str, Any] = {f"{role}_column": first_of(headers, cells)}
                    table.options = replace(table.options, **named)
            rows = PAIR.read(table, Asked(own_columns=True)).dataset
        if self.source.cpt_flag:
            rows = as_pairs(rows)
        if (language := detect_language(rows["story"])) != self.LANGUAGE:
            raise UserError(
                f"these stories' language is {language}, and {self.NAME}'s is {self.LANGUAGE}", file=str(path)
            )
        return rows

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
        credit += describe_rule(self.source)
        credit += f" The wrong candidates {makers}, so scores cannot be set against published ones."
        return Provenance(self.NAME, origin, credit=credit, terms=terms, language=self.LANGUAGE)


def as_pairs(rows: Dataset) -> Dataset:
    return right_answers(rows) if "candidates" in rows.column_names else rows


def pairs_digest(splits: Splits) -> str:
    """Of the stories and right answers alone: the order, splits and wrong candidates are not the makers' work."""
    pairs = (row for rows in splits.values() for row in as_pairs(rows))
    return digest_values(sorted(digest_wording((row["story"], row["moral"])) for row in pairs))


class Epic(FiveWayBuilder):
    NAME = "epic"
    SUMMARY = "Everyday narratives with their proverbs, in the form of ePiC."
    CONFIGS = {"cpt": "Pick the `story`'s proverb among the `candidates`. `label` counts from 0."}
    LANGUAGE = "en"
    CREDIT = "ePiC by Ghosh and Srivastava (2022), github.com/sgdgp/epic."
    TERMS = "The authors state no licence; ask them before you redistribute it."
    FETCH_ADVICE = (
        "Fetch the narratives and proverbs from https://github.com/sgdgp/epic or https://epic-benchmark.github.io, "
        "save them as a table with the columns narrative and proverb, and pass that as --data_dir"
    )
    PAIRS_DIGEST = "80a6efbf628b3724"
    HEADERS = {"story": ("narrative",), "moral": ("proverb",)}

    def _pairs_in_splits(self, pairs: Splits, where: str) -> Splits:
        """Many narratives share a proverb, so a model could learn a test proverb from its training narratives."""
        if list(pairs) == list(self.given) == ["train"]:
            return _split_by_proverb(pairs["train"], self.source.build_seed, where)
        return {split: self._without_later_proverbs(split, rows) for split, rows in pairs.items()}

    def _without_later_proverbs(self, split: str, pairs: Dataset) -> Dataset:
        later = [self.given[name] for name in SPLITS[SPLITS.index(split) + 1 :] if name in self.given]
        kept = _with_proverbs(pairs, _proverbs(pairs).difference(*(_proverbs(as_pairs(rows)) for rows in later)))
        if not len(kept):
            raise UserError(
                "every proverb is also in a later split; give all the pairs as one file, "
                "which is then split by proverb",
                file=str(self.files[split]),
            )
        if count := len(pairs) - len(kept):
            logger.warning("%s: left out %d rows whose proverb is in a later split", self.files[split], count)
            self.dropped.update(held_out_proverb=count)
        return kept


def _split_by_proverb(pairs: Dataset, seed: int, where: str) -> Splits:
    # Split as stories are, so that two wordings of one proverb stay together.
    proverbs = Dataset.from_dict({"story": sorted(set(pairs["moral"][:]))})
    try:
        splits = split_pairs(proverbs, seed)
    except UserError:
        raise UserError(f"{where}: too few different proverbs to split into train, validation and test") from None
    return {split: _with_proverbs(pairs, set(map(normalize, rows["story"][:]))) for split, rows in splits.items()}


def _proverbs(pairs: Dataset) -> set[str]:
    return set(map(normalize, pairs["moral"][:]))


def _with_proverbs(pairs: Dataset, proverbs: set[str]) -> Dataset:
    return pairs.select([index for index, moral in enumerate(pairs["moral"][:]) if normalize(moral) in proverbs])


class ChengyuZh(FiveWayBuilder):
    NAME = "chengyu-zh"
    SUMMARY = "The stories behind Chinese idioms, with the idioms' meanings."
    CONFIGS = {"cpt": "Pick the meaning of the `story`'s idiom among the `candidates`. `label` counts from 0."}
    LANGUAGE = "zh"
    CREDIT = f"Idiom stories and meanings collected in {_IDIOM_REPOSITORY}."
    TERMS = "The repository is under the MIT licence, but the origin of its texts is unknown."
    FETCH_ADVICE = (
        f"Fetch idioms with their stories and meanings, as from https://{_IDIOM_REPOSITORY}, "
        "save them as a table with the columns idiom, story and meaning, and pass that as --data_dir"
    )
    PAIRS_DIGEST = "2172b1b08aadd991"
    HEADERS = {"moral": ("meaning", "释义", "解释")}

    def _pairs_in_splits(self, pairs: Splits, where: str) -> Splits:
        return super()._pairs_in_splits({split: _masked(rows) for split, rows in pairs.items()}, where)


def _masked(pairs: Dataset) -> Dataset:
    rows = []
    for row, own in zip(pairs, own_columns(pairs), strict=True):
        cells = {column_key(header): str(cell or "") for header, cell in own.items()}
        rows.append(row | {"story": mask_idiom(row["story"], cells.get(first_of(_IDIOM_HEADERS, cells) or "", ""))})
    return Dataset.from_list(rows)


def mask_idiom(story: str, idiom: str) -> str:
    """A story that names its idiom gives the meaning away. Punctuation within the idiom may differ."""
    characters = [re.escape(character) for character in idiom if character.isalnum()]
    return re.sub(r"\W{0,2}".join(characters), IDIOM_MASK, story) if characters else story
