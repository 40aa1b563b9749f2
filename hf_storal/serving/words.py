"""The page speaks one language at a time. Each thing that it says is written once, in both."""

from typing import Any, NamedTuple

LANGUAGES = {"en": "English", "zh": "中文"}


class Words(NamedTuple):
    en: str
    zh: str

    def say(self, language: str, *values: Any) -> str:
        return (self.zh if language == "zh" else self.en).format(*values)
