"""The model-written fables and morals that ship with the package."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from hf_storal.errors import UserError
from hf_storal.store.digests import digest_values

_FOLDER = Path(__file__).parent
LEXICONS = _FOLDER / "lexicons"


def sample_pairs(language: str) -> list[dict[str, str]]:
    """Rows of title, story and moral. Row i is the same fable in both languages."""
    return _sample("fables", language)


def tempting_rows(language: str) -> list[dict[str, Any]]:
    """Each fable as a choice between its moral and three wrong answers that tempt. `kinds` names each candidate's."""
    rows = []
    for pair, wrong in zip(sample_pairs(language), _sample("tempting", language), strict=True):
        story, texts = pair["story"], pair | wrong
        kinds = sorted(("moral", "plot", "opposite", "beginning"), key=lambda kind: digest_values([story, kind]))
        candidates = [texts[kind] for kind in kinds]
        rows.append({"story": story, "candidates": candidates, "label": kinds.index("moral"), "kinds": kinds})
    return rows


def fable_morals(language: str) -> list[str]:
    return list(dict.fromkeys(pair["moral"] for pair in sample_pairs(language)))


def bundled_morals(language: str) -> list[str]:
    """The bank to suggest from. The fables' morals come first, so a stored prediction's index keeps its meaning."""
    return list(_bank(language))


@cache
def _bank(language: str) -> tuple[str, ...]:
    return (*fable_morals(language), *(_FOLDER / "banks" / f"morals_{language}.txt").read_text("utf-8").splitlines())


def _sample(name: str, language: str) -> list[dict[str, str]]:
    if language not in ("zh", "en"):
        raise UserError(f"no bundled sample in {language!r}; choose zh or en")
    with (_FOLDER / "sample" / f"{name}_{language}.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
