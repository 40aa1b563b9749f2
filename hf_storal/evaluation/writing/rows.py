"""A row of either writing task, as the scores see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hf_storal.models.ranking import digest_texts
from hf_storal.models.texts import is_chinese


@dataclass(frozen=True)
class WritingRow:
    id: str
    source: str
    target: str
    story: str
    moral: str
    outline: list[str] | None  # only where the story is to be written
    is_chinese: bool

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "WritingRow":
        story, moral, target = row["story"], row["moral"], row["target"]
        outline = list(row["outline"] or []) if "outline" in row else None
        # Not of the source, so that stages which word it differently still pair.
        name = digest_texts(story, moral, target, *(outline or []))
        return cls(name, row["source"], target, story, moral, outline, is_chinese(story))

    @property
    def writes_story(self) -> bool:
        return self.outline is not None

    @property
    def task(self) -> str:
        return "mo2st" if self.writes_story else "st2mo"

    @property
    def given(self) -> str:
        """The half of the pair that is not written."""
        return self.moral if self.writes_story else self.story
