"""`python -m benchmarks.writing.banks` finds each bundled fable's own moral in the bundled bank, with the default.

It adds the ranks to results/default/banks.jsonl, and resumes.
"""

import argparse
import json

from benchmarks.default.fitting import shown
from benchmarks.default.scoring import FOLDER
from benchmarks.default.sets import lines_of, shuffled
from benchmarks.inference.measuring import heading, line
from hf_storal import load_pipeline
from hf_storal.data.bundled import bundled_morals, sample_pairs

PATH = FOLDER / "banks.jsonl"
LANGUAGES = {"en": "English", "zh": "Chinese"}
ROWS_A_TURN = 16
SHORTLIST = 48


def ranks(language):
    return {row["row"]: row["rank"] for row in (lines_of(PATH) if PATH.exists() else []) if row["language"] == language}


def rank(precision):
    choose, order = None, shuffled(range(len(sample_pairs("en"))))
    for start in range(0, len(order), ROWS_A_TURN):
        for language in LANGUAGES:
            if rows := [row for row in order[start : start + ROWS_A_TURN] if row not in ranks(language)]:
                choose, pairs = choose or load_pipeline(precision=precision), sample_pairs(language)
                found = choose.suggest([pairs[row]["story"] for row in rows], bundled_morals(language), None)
                with PATH.open("a", encoding="utf-8") as out:
                    for row, ranking in zip(rows, found, strict=True):
                        place = 1 + [item["candidate"] for item in ranking].index(pairs[row]["moral"])
                        best = round(ranking[0]["score"], 3)
                        print(json.dumps({"language": language, "row": row, "rank": place, "best": best}), file=out)


def table():
    lines = [heading("fables", "rows", "own moral first", "in the top five", f"in the shortlist of {SHORTLIST}")]
    for language, name in LANGUAGES.items():
        own = ranks(language).values()
        lines.append(line(name, len(own), *(shown([each <= top for each in own]) for top in (1, 5, SHORTLIST))))
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", default="int8")
    rank(parser.parse_args().precision)
    print(table())
