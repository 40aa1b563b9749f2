"""The tables of docs/results.md, from the stored rows. The teacher's are those of benchmarks.default.scoring."""

import json

from benchmarks.default.fitting import judged, shown
from benchmarks.default.scoring import unrounded
from benchmarks.default.sets import QUOTED, lines_of
from benchmarks.inference.measuring import heading, line
from benchmarks.results_chart import ROOT
from hf_storal.evaluation.report.cells import interval_text
from hf_storal.evaluation.statistics import paired_difference

FOLDER = ROOT / "results/distillation"
SPEEDS = FOLDER / "speed.json"
PRECISIONS = ("bfloat16", "int8")  # that the teacher is timed in
MODELS = {
    "untrained": "untrained",
    "student": "student",
    "student-without-sentences": "student, with no story sentences",
    "true-morals": "trained on the true morals",
}
SETS = {
    "storal": "STORAL-EN",
    "storal" + QUOTED: "with a sentence of the story",
    "morables": "MORABLES",
    "tempting-en": "tempting candidates, English",
    "idioms": "idiom stories",
    "idioms" + QUOTED: "with a sentence of the story",
    "tempting-zh": "tempting candidates, Chinese",
}


def path_of(split):
    return FOLDER / f"{split}.jsonl"


def stored(split):
    """For each set and model, whether each row was right, by the row's id."""
    rows = lines_of(path_of(split)) if path_of(split).exists() else []
    return {(row["set"], row["model"]): row["right"] for row in rows}


def stored_speeds():
    return json.loads(SPEEDS.read_text()) if SPEEDS.exists() else {}


def accuracies(split="test"):
    found, lines = stored(split), [heading(f"{split} rows", "rows", *MODELS.values(), "student against untrained")]
    for name, title in SETS.items():
        if student := found.get((name, "student")):
            right = {model: [own[row] for row in student] for model in MODELS if (own := found.get((name, model)))}
            gain = paired_difference([right["student"]], [right["untrained"]])
            cells = (shown(right.get(model, [])) for model in MODELS)
            lines.append(line(title, len(student), *cells, f"{100 * gain.value:+z.1f} {interval_text(gain)}"))
    return "\n".join(lines)


def beside_teacher():
    found, taught = stored("test"), unrounded("default", "test")
    lines = [heading("test rows", "rows", "untrained", "student", "trained on the true morals", "teacher")]
    for name, title in SETS.items():
        if rows := [row for row in taught if row["set"] == name and row["id"] in found.get((name, "student"), ())]:
            others = (found.get((name, model)) for model in ("untrained", "student", "true-morals"))
            cells = (shown([own[row["id"]] for row in rows] if own else []) for own in others)
            lines.append(line(title, len(rows), *cells, shown(judged(rows)[1])))
    return "\n".join(lines)


def speeds():
    lines = [
        heading("rows a second", "student", *(cell for own in PRECISIONS for cell in (f"teacher in {own}", "times")))
    ]
    for name, row in sorted(stored_speeds().items(), reverse=True):
        cells = (cell for own in PRECISIONS for cell in (f"{row[own]:.2f}", round(row["student"] / row[own])))
        lines.append(line(SETS[name], f"{row['student']:.1f}", *cells))
    return "\n".join(lines)
