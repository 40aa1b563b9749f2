"""The page's examples: well-known fables, each offered its own moral and those of the others."""

from dataclasses import dataclass
from functools import cache

from hf_storal.data.bundled import sample_pairs

# By their places in the bundled sample: those that children read first in each language, however a model does on them.
FABLES = {"en": (0, 1, 3, 4), "zh": (0, 2, 5, 8)}


@dataclass(frozen=True)
class Example:
    title: str
    story: str
    moral: str
    candidates: list[str]


@cache
def examples_in(language: str) -> list[Example]:
    sample = [sample_pairs(language)[at] for at in FABLES[language]]
    return [Example(**fable, candidates=sorted(each["moral"] for each in sample)) for fable in sample]


def examples() -> list[Example]:
    return [example for language in FABLES for example in examples_in(language)]
