"""The rows that the default is fitted and tested on. Each list is in a fixed random order, so any start is a sample."""

import json
import random
from pathlib import Path

from hf_storal import read_choices
from hf_storal.data.bundled import tempting_rows
from hf_storal.evaluation.story_sentence import with_story_sentence
from hf_storal.models.rows import with_question

FILES = {
    "storal": ("storal-en/cpt/valid.jsonl", "storal-en/cpt/test.jsonl"),
    "epic": ("epic/train.jsonl", "epic/test.jsonl"),  # its validation rows hold only 30 proverbs
    "idioms": ("chengyu-zh/valid.jsonl", "chengyu-zh/test.jsonl"),
    "aesop": ("aesop-zh/cpt/train.jsonl", "aesop-zh/cpt/test.jsonl"),
    "cloze": ("story-cloze/v1.0_val.csv", "story-cloze/v1.0_test.csv"),
}
SPLITS = ("validation", "test")
MORABLES_FOR_VALIDATION, TEMPTING_FOR_VALIDATION, EXAM_FOR_VALIDATION = 100, 50, 24
QUOTED = "+sentence"
WITH_QUESTIONS = ("cloze", "exam-en", "exam-zh")


def shuffled(rows):
    rows = list(rows)
    random.Random(0).shuffle(rows)
    return rows


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def french(data):
    """Phaedrus's fables, each with three wrong morals from the others."""
    pairs, rng = shuffled(lines_of(data / "phedre-fr/pairs.jsonl")), random.Random(0)
    for pair in pairs:
        candidates = rng.sample([other["moral"] for other in pairs if other["moral"] != pair["moral"]], 3)
        candidates.insert(label := rng.randrange(4), pair["moral"])
        yield {"story": pair["story"], "candidates": candidates, "label": label}


def exam(language):
    """Model-written, with four questions on each passage."""
    rows = lines_of(Path(__file__).with_name(f"exam_{language}.jsonl"))
    return [row | {"story": with_question(row["story"], row["question"])} for row in rows]


def sets(data, split):
    side = SPLITS.index(split)
    found = {name: shuffled(read_choices(data / files[side])) for name, files in FILES.items()}
    whole = {"morables": (shuffled(read_choices(data / "morables/valid.jsonl")), MORABLES_FOR_VALIDATION)}
    for language in ("en", "zh"):
        whole[f"tempting-{language}"] = tempting_rows(language), TEMPTING_FOR_VALIDATION
        whole[f"exam-{language}"] = exam(language), EXAM_FOR_VALIDATION
    found |= {name: (rows[:count], rows[count:])[side] for name, (rows, count) in whole.items()}
    return found | ({"french": list(french(data))} if side else {})


def with_controls(name, rows):
    """Each row, and beside it the same with a sentence of its story, which then costs only that sentence."""
    for row in rows:
        yield name, row
        if name in FILES and (quoted := with_story_sentence(row)):
            yield name + QUOTED, quoted
