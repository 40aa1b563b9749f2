"""`python -m benchmarks.writing.morals DATA` has the default write morals for test stories, and scores them.

It adds to results/default/morals.jsonl, and resumes. `fits` is added to that file afterwards, and is model-judged.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.default.fitting import shown
from benchmarks.default.scoring import FOLDER
from benchmarks.default.sets import lines_of, shuffled
from hf_storal import Question, UserError, load_pipeline, load_writer
from hf_storal.evaluation.writing.scoring import score_written

PATH = FOLDER / "morals.jsonl"
SETS = {
    "storal": ("storal-en/pairs/test.jsonl", 50),
    "aesop": ("aesop-zh/pairs/test.jsonl", 50),
    "people": ("story-morals/people.jsonl", 20),
}
ROWS_A_TURN = 10
JUDGE = "sentence-transformers/all-MiniLM-L6-v2"


def stored(name):
    return [row for row in (lines_of(PATH) if PATH.exists() else []) if row["set"] == name]


def write(data, precision):
    writer = None
    for name, (file, count) in SETS.items():
        stories, done = lines_of(data / file), {row["row"] for row in stored(name)}
        waiting = [row for row in shuffled(range(len(stories)))[:count] if row not in done]
        for start in range(0, len(waiting), ROWS_A_TURN):
            writer, rows = writer or load_writer(precision=precision), waiting[start : start + ROWS_A_TURN]
            with PATH.open("a", encoding="utf-8") as out:
                for row, found in zip(rows, writer.write([stories[row]["story"] for row in rows]), strict=True):
                    own = {"moral": "", "why": found.code} if isinstance(found, UserError) else found[0]
                    line = {"set": name, "row": row} | {key: own[key] for key in ("moral", "why") if key in own}
                    print(json.dumps(line, ensure_ascii=False), file=out)


def fitting_shares():
    return {name: shown([row["fits"] for row in stored(name) if "fits" in row]) for name in ("storal", "aesop")}


def bleu(data):
    pairs, theirs = lines_of(data / SETS["storal"][0]), lines_of(data / "storal-en/ra_t5_test.jsonl")
    rows = [pairs[row["row"]] for row in stored("storal")]
    rows = [pair | {"source": pair["story"], "target": pair["moral"]} for pair in rows]
    ours, ra_t5 = zip(*((row["moral"], theirs[row["row"]]["written"]) for row in stored("storal")), strict=True)
    found = {"default": score_written(rows, ours)[0], "RA-T5": score_written(rows, ra_t5)[0]}
    return {name: {key: value for key, value in own.items() if "bleu" in key} for name, own in found.items()}


def agreement(data):
    """Mean cosines: of ours with a story's people, of those with each other, and of ours with another story's."""
    stories, judge = lines_of(data / SETS["people"][0]), load_pipeline(JUDGE).picker
    rows = [row for row in stored("people") if row["moral"]]
    asked = [Question("", [row["moral"], *stories[row["row"]]["morals"]]) for row in rows]
    vectors = [own for _, own in judge.vectors([judge.lay_out(each, independent=True)[0] for each in asked])]
    vectors = [own / np.linalg.norm(own, axis=1, keepdims=True) for own in vectors]
    found = {
        "ours with people": [(own[1:] @ own[0]).mean() for own in vectors],
        "people with people": [(own[1:] @ own[1:].T)[np.triu_indices(len(own) - 1, 1)].mean() for own in vectors],
        "ours with another story's": [(vectors[at - 1][1:] @ own[0]).mean() for at, own in enumerate(vectors)],
    }
    margins = {name: 1.96 * np.std(own, ddof=1) / len(own) ** 0.5 for name, own in found.items()}
    return {"stories": len(rows)} | {name: f"{np.mean(own):.2f} ± {margins[name]:.2f}" for name, own in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--precision", default="int8")
    args = parser.parse_args()
    write(args.data, args.precision)
    print(fitting_shares(), bleu(args.data), agreement(args.data), sep="\n")
