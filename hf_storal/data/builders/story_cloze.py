"""The Story Cloze Test, from the user's copy of its CSV files, in the splits of Li et al. (2019)."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import datasets

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders import base
from hf_storal.data.builders.split_files import data_files
from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_wording
from hf_storal.store.records import Provenance

_ADVICE = (
    "Request the files at https://cs.rochester.edu/nlp/rocstories/, put them in a folder under their own names "
    "(or as v1.0_val.csv, v1.0_test.csv, v1.5_val.csv and v1.5_test.csv) and pass that as --data_dir"
)
_CREDIT = "The Story Cloze Test by Mostafazadeh et al. (2016) and Sharma et al. (2018)."
_TERMS = "Free after a form at cs.rochester.edu/nlp/rocstories; do not redistribute it."
_VERSIONS = {"v1.0": r"v1\.0|2016", "v1.5": r"v1\.5|2018"}
_NEEDED = {"v1.0": ("v1.0 val", "v1.0 test"), "v1.5": ("v1.0 test", "v1.5 val", "v1.5 test")}
_OFFICIAL_DIGESTS = {
    "v1.0 val": "30829a12050536c5",
    "v1.0 test": "5f6af5557be2422a",
    "v1.5 val": "a7971b8e3dca4434",
    "v1.5 test": "51f9f5b79888a382",
}
_DEV_ROWS = 100
BLIND_LABEL = -1  # a config's splits share their columns, so the blind test cannot go without `label`


class StoryCloze(base.CorpusBuilder):
    NAME = "story-cloze"
    SUMMARY = "Pick the right ending of a four-sentence story. `label` counts from 0."
    CONFIGS = {
        "v1.0": "The validation file's first 100 rows are `validation` and the rest `train`; the test file is `test`.",
        "v1.5": "`train` is the v1.0 test file. `test` is blind: its labels are -1.",
    }

    @classmethod
    def available_configs(cls, source: SourceArguments) -> list[str]:
        found = _find(source)
        return [config for config, roles in _NEEDED.items() if set(roles) <= found.keys()] or ["v1.0"]

    def _find_files(self, config: str) -> dict[str, Path]:
        found = _find(self.source)
        if missing := [role for role in _NEEDED[config] if role not in found]:
            raise UserError(f"no {' or '.join(missing)} file here. {_ADVICE}", file=str(self.source.data_dir))
        return {role: found[role] for role in _NEEDED[config]}

    def _features(self) -> dict[str, Any]:
        return {"story_id": base.TEXT, **base.CHOICE_FEATURES, "sentences": datasets.List(base.TEXT)}

    @cached_property
    def tables(self) -> dict[str, list[dict[str, Any]]]:
        tables = {}
        for role, path in self.files.items():
            rows = read_choices(path, labelled=role != "v1.5 test", **self.source.read_options())
            if "story_id" not in rows.column_names:
                raise UserError("not a Story Cloze file; it has no InputStoryid column", file=str(path))
            tables[role] = [{"label": BLIND_LABEL, **row} for row in rows]
        return tables

    def _rows(self) -> dict[str, base.RowStream]:
        tables = self.tables
        if self.config.name == "v1.5":
            return {"train": tables["v1.0 test"], "validation": tables["v1.5 val"], "test": tables["v1.5 test"]}
        labelled = tables["v1.0 val"]
        if len(labelled) <= _DEV_ROWS:
            raise UserError(
                f"{self.files['v1.0 val']}: the first {_DEV_ROWS} rows validate, so none is left to train on"
            )
        return {"train": labelled[_DEV_ROWS:], "validation": labelled[:_DEV_ROWS], "test": tables["v1.0 test"]}

    def _provenance(self) -> Provenance:
        known = {"name": self.NAME, "language": "en"}
        changed = [role for role, rows in self.tables.items() if _digest(rows) != _OFFICIAL_DIGESTS[role]]
        if not changed:
            return Provenance(
                **known,
                origin="official",
                credit=_CREDIT,
                terms=_TERMS,
                benchmark_id="LSDSem/story_cloze",
                partial_split="validation" if self.config.name == "v1.0" else None,
            )
        self.difference = f"the rows of {' and '.join(changed)} are not the published ones"
        credit = f"Local files. For any rows taken from those, credit: {_CREDIT}"
        return Provenance(**known, origin="user", credit=credit, terms=base.OWN_TERMS)


def _digest(rows: list[dict[str, Any]]) -> str:
    return digest_wording(text for row in rows for text in (row["story"], *row["candidates"], str(row["label"])))


def _find(source: SourceArguments) -> dict[str, Path]:
    if source.sample:
        raise UserError(f"story-cloze has no sample. {_ADVICE}")
    if not (place := source.local_source()):
        raise UserError(f"story-cloze cannot be downloaded automatically. {_ADVICE}")
    found: dict[str, Path] = {}
    for path in data_files(place):
        name = path.stem.lower()
        version = next((version for version, marks in _VERSIONS.items() if re.search(marks, name)), None)
        # Every official name starts with "cloze_test", the validation files' too.
        part = "val" if "val" in name else "test" if "test" in name else None
        if version and part:
            role = f"{version} {part}"
            if role in found:
                raise UserError(
                    f"both {found[role].name} and {path.name} look like the {role} file", file=str(path.parent)
                )
            found[role] = path
    return found
