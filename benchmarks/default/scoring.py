"""`python -m benchmarks.default.scoring DATA SPLIT` adds rows to results/default, and goes on where it stopped.

It keeps each member's logits and no text, so that trying other weights or thresholds costs nothing.
"""

import argparse
import json
from functools import partial
from pathlib import Path

from benchmarks.default.sets import SPLITS, WITH_QUESTIONS, lines_of, sets, with_controls
from benchmarks.results_chart import ROOT
from hf_storal import Question
from hf_storal.evaluation.predictions import row_id
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.network import score_together
from hf_storal.inference.pickers.picker import Options, checked, raise_first
from hf_storal.inference.pickers.shared_words import borrowed_share

FOLDER = ROOT / "results/default"
ROWS_A_TURN = 4


def path_of(model, precision, split):
    return FOLDER / f"{model}-{precision}-{split}.jsonl"


def stored(model, precision, split):
    path = path_of(model, precision, split)
    return lines_of(path) if path.exists() else []


def unrounded(model, split):
    """In either precision that `auto` stands for. A row that has one is not scored again in the other."""
    return [row for precision in ("float32", "bfloat16") for row in stored(model, precision, split)]


def rounded(values):
    return [round(float(value), 3) for value in values]


def of_default(split, blend, name, questions):
    """By the member that the default asks. A validation row with a question gets both, to compare them."""
    probe, letters, *_ = blend.record.members
    members = [probe] if name not in WITH_QUESTIONS else [letters] if split == "test" else [probe, letters]
    found = score_together(blend.pickers(members), [checked(question) for question in questions])
    for results in found:
        raise_first(results, name)
    return [
        {m.scoring: rounded(s.logits) for m, s in zip(members, own, strict=True)} for own in zip(*found, strict=True)
    ]


def of_other(picker, name, questions):
    raise_first(results := picker.score(questions), name)
    return [
        {
            "logits": rounded(scores.logits),
            "borrowed": rounded(borrowed_share(text, row.story) for text in row.candidates),
        }
        for row, scores in zip(questions, results, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("split", choices=SPLITS)
    parser.add_argument("--model", choices=["default", "small"], default="default")
    parser.add_argument("--precision", choices=["float32", "bfloat16", "int8"], default="float32")
    parser.add_argument("--rows", type=int, help="Of each set. By default all.")
    parser.add_argument("--sets", nargs="+")
    args = parser.parse_args()
    chosen = {
        name: rows[: args.rows] for name, rows in sets(args.data, args.split).items() if name in (args.sets or [name])
    }
    picker, run = (
        open_picker(args.model, options=Options(precision=args.precision)),
        (args.model, args.precision, args.split),
    )
    done, score = (
        {row["id"] for row in (stored(*run) if args.precision == "int8" else unrounded(args.model, args.split))},
        partial(of_default, args.split) if args.model == "default" else of_other,
    )
    FOLDER.mkdir(exist_ok=True)
    for start in range(0, max(map(len, chosen.values())), ROWS_A_TURN):
        for name, rows in chosen.items():
            turn = {
                row_id(row["story"], row["candidates"]): (own, row)
                for own, row in with_controls(name, rows[start : start + ROWS_A_TURN])
            }
            if new := {key: pair for key, pair in turn.items() if key not in done}:
                found = score(picker, name, [Question.of(row) for _, row in new.values()])
                lines = [
                    {"set": own, "id": key, "label": row["label"], **logits}
                    for (key, (own, row)), logits in zip(new.items(), found, strict=True)
                ]
                with path_of(*run).open("a", encoding="utf-8") as file:
                    file.write("".join(json.dumps(line) + "\n" for line in lines))
        print(f"{start + ROWS_A_TURN} rows of each set", flush=True)


if __name__ == "__main__":
    main()
