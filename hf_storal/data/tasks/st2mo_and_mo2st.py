"""STORAL's two writing tasks, built from pairs: ST2MO (story to moral) and MO2ST (moral and outline to story)."""

import random
import re
from collections.abc import Mapping, Sequence
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_storal.data.tasks.cpt_and_pref import TooFewPairs
from hf_storal.store.digests import own_of
from hf_storal.text.phrases import key_phrases
from hf_storal.text.sentences import first_sentence
from hf_storal.text.words import detect_language, has_chinese

_TEXTS = dict.fromkeys(("source", "target", "story", "moral"), Value("string"))
FEATURES = {"st2mo": _TEXTS, "mo2st": {**_TEXTS, "beginning": Value("string"), "outline": List(Value("string"))}}
MAX_PHRASES = 8

_SMALL_HASH = "\N{SMALL NUMBER SIGN}"
_LONE_HASH = re.compile(r"(?<!\S)#(?!\S)")


def story_source(moral: str, beginning: str = "", outline: Sequence[str] = ()) -> str:
    """MO2ST's input. Chinese has no spaces around the `#`, and one inside a text is written as the small `﹟`."""
    texts = [moral, beginning, *outline] if beginning or outline else [moral]
    parts = [text.strip().replace("#", _SMALL_HASH) for text in texts]
    return "#".join(parts) if detect_language(parts) == "zh" else " # ".join(parts).replace("#  #", "# #")


def split_source(source: str) -> tuple[str, str, list[str]]:
    """The moral, beginning and outline that `story_source` joined. Parts that it lacks come back empty."""
    is_unspaced = has_chinese(source) and not _LONE_HASH.search(source)
    parts = source.split("#") if is_unspaced else _LONE_HASH.split(source)
    moral, beginning, *outline = (part.strip().replace(_SMALL_HASH, "#") for part in [*parts, ""])
    return moral, beginning, [phrase for phrase in outline if phrase]


def outline_of(text: str, seed: int) -> list[str]:
    """Key phrases, never in the text's order. No other row has a say in theirs."""
    phrases = key_phrases(text, MAX_PHRASES)
    outline, rng = list(phrases), random.Random(f"{seed} {text}")
    while len(phrases) > 1 and outline == phrases:
        rng.shuffle(outline)
    return outline


def build_generation(
    pairs: Mapping[str, Dataset], task: str, seed: int, where: str
) -> tuple[dict[str, Dataset], dict[str, int]]:
    """The rows by split, and the count of pairs that gave none.

    A pair's `story` is whole. Its `beginning`, `outline` and MO2ST `source` are kept where it has them.
    """
    splits = {}
    for split, given in pairs.items():
        rows = [(_st2mo(pair) if task == "st2mo" else _mo2st(pair, seed)) | own_of(pair) for pair in given.to_list()]
        if not (kept := [row for row in rows if row["target"]]):
            raise TooFewPairs(f"{where}, {split} split: cannot build MO2ST: no story has more than one sentence")
        splits[split] = Dataset.from_list(kept, Features(FEATURES[task] | own_of(given.features)))
    skipped = sum(map(len, pairs.values())) - sum(map(len, splits.values()))
    return splits, {"one_sentence": skipped} if skipped else {}


def _st2mo(pair: Mapping[str, Any]) -> dict[str, Any]:
    return {"source": pair["story"], "target": pair["moral"], "story": pair["story"], "moral": pair["moral"]}


def _mo2st(pair: Mapping[str, Any], seed: int) -> dict[str, Any]:
    moral, beginning, outline = pair["moral"], pair.get("beginning"), pair.get("outline")
    if beginning is None:
        beginning, rest = first_sentence(pair["story"])
    else:
        rest = pair["story"].removeprefix(beginning).lstrip()
    outline = outline_of(rest, seed) if outline is None else outline
    source = pair.get("source") or story_source(moral, beginning, outline)
    return {"source": source, "target": rest, "story": rest, "moral": moral, "beginning": beginning, "outline": outline}
