"""A bank in two languages, in which each story is set against the morals in its own."""

from collections.abc import Sequence
from typing import Any

from hf_storal.models.texts import language_of


def places_in(language: str, bank: Sequence[str]) -> list[int]:
    """Of the morals in this language; or of all, if none is."""
    return [place for place, moral in enumerate(bank) if language_of(str(moral)) == language] or list(range(len(bank)))


def suggest_among(
    pipeline: Any, story: str, bank: Sequence[str], places: list[int], top_k: int
) -> list[dict[str, Any]]:
    """Each `index` is a place in the whole bank."""
    best = pipeline.suggest(story, [bank[place] for place in places], top_k)
    return [item | {"index": places[item["index"]]} for item in best]
