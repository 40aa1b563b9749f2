"""STORAL: stories with morals, and the four tasks made of them."""

from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from datasets import Dataset

from hf_storal.data.arguments import CHOICE_TASKS, GENERATION_TASKS, TASKS, SourceArguments
from hf_storal.data.builders import base, storal_files
from hf_storal.data.builders.published import STORAL_SIZES, storal_difference
from hf_storal.data.builders.storal_files import Splits
from hf_storal.data.files.kinds import TEXT
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.table import Table
from hf_storal.data.tasks import st2mo_and_mo2st
from hf_storal.data.tasks.cpt_and_pref import build_task, describe_rule, in_splits, right_answers
from hf_storal.data.tasks.lda import SAME_RULE, STORAL_TOPICS
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_wording
from hf_storal.store.records import Origin, Provenance
from hf_storal.text.duplicates import find_near_duplicates
from hf_storal.text.words import detect_language

_CREDIT = "STORAL by Guan, Liu and Huang (NAACL 2022), github.com/thu-coai/MoralStory."
_TERMS = "The authors state no licence; ask them before you redistribute it."
_UNKNOWN_CREDIT = "Local stories and morals of unknown origin, which are not recognised as the STORAL corpus."
# What a task adds to the pairs, in a card's words.
_PARTS = {"cpt": "candidates", "pref": "candidates", "st2mo": "rows", "mo2st": "beginnings and outlines"}


class _Storal(base.CorpusBuilder):
    SUMMARY = "Stories with their morals, in the form of the STORAL benchmark."
    CONFIGS = {
        "pairs": "A `story` and its `moral`.",
        "cpt": "Pick the `story`'s moral among `candidates` on unrelated topics. `label` counts from 0.",
        "pref": "Pick the `story`'s moral over the same moral with one word reversed. `label` counts from 0.",
        "st2mo": "Write the `target` from the `source`: the `moral` of a `story`.",
        "mo2st": (
            "Write the `target` from the `source`: the `story` after its first sentence, from its `moral`, that "
            "`beginning` and an `outline` of key phrases, joined by `#`."
        ),
        "unlabeled": "`text` for task-adaptive pre-training: no validation or test story, nor a near-duplicate of one.",
    }
    DOWNLOADS = True
    LANGUAGE: ClassVar[str]
    OFFICIAL_SIZES: ClassVar[dict[str, list[int]]]
    PAIRS_DIGEST: ClassVar[str | None] = None  # of the official pairs' wording, split by split

    @classmethod
    def available_configs(cls, source: SourceArguments) -> list[str]:
        roles = storal_files.find(place, cls.LANGUAGE) if (place := source.local_source()) else ["pairs/train"]
        has_text = any(role.endswith(("/train", "/unlabeled")) for role in roles)
        return [config for config in cls.CONFIGS if has_text or config != "unlabeled"]

    def _find_files(self, config: str) -> dict[str, Path]:
        if self.source.sample:
            files = {"pairs/train": base.SAMPLE_FOLDER / f"fables_{self.LANGUAGE}.jsonl"}
        elif place := self.source.local_source():
            files = storal_files.find(place, self.LANGUAGE, config)
        else:
            files = storal_files.download(self.LANGUAGE, config)
        if self.source.antonyms and self.source.uses_antonyms(config):
            files["antonyms"] = Path(self.source.antonyms)
        return files | storal_files.companions(files)

    def _features(self) -> dict[str, Any]:
        if self.config.name in CHOICE_TASKS:
            return base.CHOICE_FEATURES
        if self.config.name in GENERATION_TASKS:
            return st2mo_and_mo2st.FEATURES[self.config.name]
        return dict.fromkeys(("story", "moral") if self.config.name == "pairs" else ("text",), base.TEXT)

    @cached_property
    def given(self) -> dict[str, Splits]:
        options = self.source.read_options() if self.source.data_dir else {}
        return storal_files.read_given(self.files, options, self.config.name)

    @property
    def _remakes_candidates(self) -> bool:
        """A flag asks for other wrong candidates than any that are given."""
        return self.config.name == "cpt" and self.source.cpt_flag is not None

    @cached_property
    def pairs(self) -> Splits:
        if "pairs" not in self.given:
            task = next(task for task in TASKS if task in self.given)
            return {
                split: right_answers(rows) if task in CHOICE_TASKS else rows for split, rows in self.given[task].items()
            }
        return in_splits(self.given["pairs"], self.source.build_seed, self.source.data_dir or self.NAME)

    def _rows(self) -> Splits:
        language = detect_language([story for rows in self.pairs.values() for story in rows["story"]])
        if language != self.LANGUAGE:
            raise UserError(
                f"these stories' language is {language}; use storal-{language}", file=str(self.source.data_dir)
            )
        config = self.config.name
        if config == "pairs":
            return self.pairs
        if config == "unlabeled":
            return {"train": self._unlabeled()}
        where = self.source.data_dir or self.NAME
        if config in GENERATION_TASKS:
            pairs = self.given.get(config, self.pairs)
            splits, dropped = st2mo_and_mo2st.build_generation(pairs, config, self.source.build_seed, where)
        elif config in self.given and not self._remakes_candidates:
            if "antonyms" in self.files:
                raise UserError(f"{self.NAME}: PREF's candidates are given, so --antonyms would do nothing")
            return self.given[config]
        else:
            splits, dropped = build_task(self.pairs, config, self.source, where)
        self.dropped.update(dropped)
        return splits

    def _unlabeled(self) -> Dataset:
        stories = list(self.pairs["train"]["story"]) if "train" in self.pairs else []
        if path := self.files.get("pairs/unlabeled"):
            table = Table.open(path, ReadOptions(encoding=self.source.encoding).for_corpus(path))
            stories += TEXT.read(table).dataset["text"]
        distinct = list(dict.fromkeys(stories))
        held_out = {
            story
            for splits in (self.pairs, *self.given.values())
            for split, rows in splits.items()
            if split != "train"
            for story in rows["story"]
        }
        leaks = set(find_near_duplicates(distinct, sorted(held_out))) if held_out and distinct else set()
        self.dropped.update(duplicate=len(stories) - len(distinct), held_out_story=len(leaks))
        return Dataset.from_dict({"text": [story for index, story in enumerate(distinct) if index not in leaks]})

    def _provenance(self) -> Provenance:
        config = self.config.name
        known = {"name": self.NAME, "language": self.LANGUAGE}
        made = f"{'wrong ' if config in CHOICE_TASKS else ''}{_PARTS.get(config)}"
        rule = describe_rule(self.source) if self._remakes_candidates else ""
        if self.source.sample:
            credit = base.SAMPLE_CREDIT + (f" Its {made} are made by hf-storal." if config in TASKS else "") + rule
            return Provenance(**known, origin="sample", credit=credit, terms=base.SAMPLE_TERMS)
        if self._is_official(config) and not self._remakes_candidates:
            note = f" The {_PARTS[config]} are the official ones." if config in TASKS else ""
            return Provenance(
                **known, origin="official", credit=_CREDIT + note, terms=_TERMS, benchmark_id=storal_files.HUB_ID
            )
        self.difference = self._difference(config)
        has_outlines = config == "mo2st" and all("outline" in rows.column_names for rows in self.pairs.values())
        is_rebuilt = self._remakes_candidates or (config in TASKS and config not in self.given and not has_outlines)
        if not (self.source.data_dir or is_rebuilt):
            return Provenance(**known, origin="rebuilt", credit=_CREDIT, terms=_TERMS)
        is_storal = not self.source.data_dir or (self._is_official("pairs") and self._uses_only_the_pairs(config))
        origin: Origin = "rebuilt" if is_storal or is_rebuilt else "user"
        if self._follows_storals_rule():
            note = f"{rule} {SAME_RULE}"
        elif is_rebuilt:
            note = f"{rule} The {made} are rebuilt by hf-storal, so scores cannot be set against published ones."
        elif config in TASKS:
            note = f" The {_PARTS[config]} come from local files that are not recognised as the official ones."
        else:
            note = " The official unlabelled stories were not found." if is_storal else ""
        credit, terms = (_CREDIT, _TERMS) if is_storal else (_UNKNOWN_CREDIT, base.OWN_TERMS)
        return Provenance(**known, origin=origin, credit=credit + note, terms=terms)

    def _follows_storals_rule(self) -> bool:
        source = self.source
        is_same = source.negatives == "lda" and source.lda_topics in (None, STORAL_TOPICS[self.LANGUAGE])
        return self._remakes_candidates and is_same and not source.misleading and self._is_official("pairs")

    def _is_official(self, config: str) -> bool:
        """At upstream's paths, as a download is, with the official sizes; or, for pairs, known by their wording."""
        if config == "unlabeled":
            return self._is_official("pairs") and self._is_at_upstream_path("pairs/unlabeled")
        if config == "pairs":
            texts = (text for rows in self.pairs.values() for row in rows for text in (row["story"], row["moral"]))
            if _sizes(self.pairs) == self.OFFICIAL_SIZES["cpt"] and digest_wording(texts) == self.PAIRS_DIGEST:
                return True
            if "pairs" not in self.given:
                return self._is_official("cpt")
        splits = self.given.get(config, {})
        has_sizes = _sizes(splits) == self.OFFICIAL_SIZES["pref" if config == "pref" else "cpt"]
        if config == "mo2st" and not all({"beginning", "outline"} <= {*rows.column_names} for rows in splits.values()):
            return False  # hf-storal made what the files lack
        return has_sizes and all(self._is_at_upstream_path(f"{config}/{split}") for split in splits)

    def _difference(self, config: str) -> str:
        """Only files at upstream's paths claim to be STORAL."""
        if (
            config not in self.given or self._remakes_candidates
        ):  # then it is made from the pairs, or from CPT's right answers
            config = "pairs" if "pairs" in self.given else next(iter(self.given))
        splits = self.given[config]
        if not any(self._is_at_upstream_path(f"{config}/{split}") for split in splits):
            return ""
        return storal_difference(splits, self.OFFICIAL_SIZES, config)

    def _is_at_upstream_path(self, role: str) -> bool:
        return role in self.files and self.files[role].absolute().match(
            storal_files.upstream_paths(self.LANGUAGE)[role]
        )

    def _uses_only_the_pairs(self, config: str) -> bool:
        known = {story for rows in self.pairs.values() for story in rows["story"]}
        return all(story in known for rows in self.given.get(config, {}).values() for story in rows["story"])


def _sizes(splits: Splits) -> list[int]:
    return [len(rows) for rows in splits.values()]


class StoralZh(_Storal):
    NAME = "storal-zh"
    LANGUAGE = "zh"
    OFFICIAL_SIZES = STORAL_SIZES[NAME]


class StoralEn(_Storal):
    NAME = "storal-en"
    LANGUAGE = "en"
    OFFICIAL_SIZES = STORAL_SIZES[NAME]
    PAIRS_DIGEST = "5d6b8412a343d6fe"
