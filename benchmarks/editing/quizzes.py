"""`quiz` with the default model, on stories drawn by seed from test sets, with their own morals.

    python -m benchmarks.editing.quizzes OUT_DIR [--data DIR] [--precision int8]

The items go to OUT_DIR, since they hold the data's text, and a second run goes on from there. Their figures go to
results/editing. `quiz_judged.json` there is model-judged: for each language, the items in which a wrong answer is right
too, or the key is not.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

from benchmarks.editing.tagging import RESULTS, read_lines
from hf_storal import Question, load_quizzer
from hf_storal.data.files.table import Table
from hf_storal.inference.teaching.quiz_job import QuizJob

SETS = {"en": "storal-en/pairs/test.jsonl", "zh": "aesop-zh/pairs/test.jsonl"}
LONGEST = {"en": 900, "zh": 250}  # characters, as would suit a quiz
ITEMS, SEED = 20, 0


def measure(quizzer, language, data, folder):
    rows = read_lines(data / SETS[language])
    drawn = random.Random(SEED).sample(
        [at for at, row in enumerate(rows) if len(row["story"]) <= LONGEST[language]], ITEMS
    )
    source, output = folder / f"stories_{language}.jsonl", folder / f"quiz_{language}.jsonl"
    if not output.exists():
        source.write_text("".join(json.dumps({"id": at, **rows[at]}) + "\n" for at in drawn))
        QuizJob(Table.open(source), str(output), SEED, ["id"]).run(quizzer, model_id="benchmark")
    items = read_lines(output)
    blind = quizzer.tagger.picker.score([Question("", item["candidates"]) for item in items])
    figures = [
        {
            "row": item["id"],
            **{key: item[key] for key in ("label", "kinds", "warning")},
            "lengths": list(map(len, item["candidates"])),
            "no_story_prediction": int(scores.logits.argmax()),
        }
        for item, scores in zip(items, blind, strict=True)
    ]
    (RESULTS / f"quiz_{language}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in figures))
    return figures


def describe(language, items):
    ranks = Counter(sum(length < item["lengths"][item["label"]] for length in item["lengths"]) for item in items)
    print(f"{language}: {len(items)} items")
    print("  kinds:", dict(Counter(kind for item in items for kind in item["kinds"])))
    print("  key in place A to D:", [sum(item["label"] == at for item in items) for at in range(4)])
    print("  key shortest to longest:", [ranks[at] for at in range(4)])
    print("  picked with no story:", dict(Counter(item["kinds"][item["no_story_prediction"]] for item in items)))
    print("  warnings:", dict(Counter(item["warning"] for item in items)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--precision", default="int8")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    opened = load_quizzer(precision=args.precision)
    for code in SETS:
        describe(code, measure(opened, code, args.data, args.folder))
