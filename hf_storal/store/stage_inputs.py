"""All that a stage's result depends on, as its folder records it."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from hf_storal.store.digests import digest_values
from hf_storal.store.records import reading_record, write_record

INPUTS_FILE = ".hf-storal.json"


def agree(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """On what both know."""
    return all(one[key] == other[key] for key in one.keys() & other.keys())


@dataclass(frozen=True)
class StageInputs:
    """A field with a default may be missing from stored inputs, which then can't tell that it changed."""

    settings: str  # a digest of those that differed from the defaults of the day
    data: str
    model: str
    processes: int
    # Stages begun before sentinels followed the tokenizer's `extra_ids` lack this, and resume with their old order.
    follows_extra_ids: bool = False
    # `data` less its test rows. Inputs that lack it can tell only that test rows were added.
    training: str = ""
    tests: str = ""  # the further test sets, and the columns to group by
    columns: str = ""  # the user's own, which the predictions carry
    values: dict[str, Any] = field(default_factory=dict)  # every setting, given or not
    commits: dict[str, str] = field(default_factory=dict)  # of the Hub models that the weights depend on
    contents: dict[str, str] = field(default_factory=dict)  # of those commits, less cards and the like
    judges: dict[str, str] = field(default_factory=dict)  # the identity of each model that only the scores depend on
    # Digests of what the user supplied, to this stage and those before it: flags and bytes, not our reading of them.
    # All of them are taken to ask for the same model.
    requests: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        if not path.exists():
            return None
        with reading_record(path) as fields:
            return cls(**fields)

    def save(self, path: Path) -> None:
        write_record(path, asdict(self))

    def changes(self, wanted: "StageInputs") -> list[str]:
        """What would make the weights differ."""
        is_comparable = bool(self.values) and self.values.keys() == wanted.values.keys()
        same = {
            "settings": agree(self.values, wanted.values) and (is_comparable or self.settings == wanted.settings),
            "data": self.data == wanted.data or (self.training or self.data) == wanted.training,
            "starting model": self.model == wanted.model and self._has_commits_of(wanted),
        }
        return [name for name, is_same in same.items() if not is_same]

    def _has_commits_of(self, wanted: "StageInputs") -> bool:
        moved = (name for name, commit in self.commits.items() if wanted.commits.get(name, commit) != commit)
        return all(name in self.contents and self.contents[name] == wanted.contents.get(name) for name in moved)

    def user_changed(self, wanted: "StageInputs") -> bool:
        """Whether the user surely asks for another model. If not, a release or the Hub may have made the difference."""
        return bool(self.requests and wanted.requests) and wanted.requests[0] not in self.requests

    @property
    def first_request(self) -> str:
        """What later stages know it by. It lasts until the user asks for another model."""
        return self.requests[0] if self.requests else digest_values([self.settings, self.model])

    def after(self, earlier: "StageInputs") -> "StageInputs":
        """As the inputs of a result that takes an earlier one's place, though the user may have changed nothing."""
        return replace(self, requests=list(dict.fromkeys([earlier.first_request, *earlier.requests, *self.requests])))

    def scores_as(self, wanted: "StageInputs") -> bool:
        has_columns = self.columns == wanted.columns or not self.training
        has_rows = (self.data, self.tests) == (wanted.data, wanted.tests)
        return has_rows and has_columns and agree(self.judges, wanted.judges)

    def scored_as(self, wanted: "StageInputs") -> "StageInputs":
        """With results on the wanted rows. How it was trained stays as it was recorded."""
        names = ("data", "training", "tests", "columns", "judges")
        return replace(self, requests=wanted.after(self).requests, **{name: getattr(wanted, name) for name in names})
