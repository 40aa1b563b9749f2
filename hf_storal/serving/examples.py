"""The page's examples: well-known fables, each offered its own moral and those of the others."""

from dataclasses import dataclass
from functools import cache

from hf_storal.data.bundled import sample_pairs

FABLES = 4  # the first of the bundled sample, in each language


@dataclass(frozen=True)
class Example:
    title: str
    story: str
    moral: str
    candidates: list[str]


@cache
def examples() -> list[Example]:
    found = []
    for language in ("en", "zh"):
        sample = sample_pairs(language)[:FABLES]
        found += [Example(**fable, candidates=sorted(each["moral"] for each in sample)) for fable in sample]
    return found
