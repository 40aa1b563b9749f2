"""`python -m benchmarks.default.fitting` fits `default` and `small` on the stored validation logits, and tests them.

No model runs. It prints the settings for the bundled blends, and the tables of docs/results.md.
"""

from collections import defaultdict

import numpy as np
from scipy.special import softmax

from benchmarks.default.scoring import stored, unrounded
from benchmarks.default.sets import QUOTED
from benchmarks.inference.measuring import heading, line
from hf_storal.evaluation.statistics import wilson_interval
from hf_storal.inference.open import bundled_blends
from hf_storal.inference.pickers.blend_record import sureness
from hf_storal.stages.blend_fitting import fit_threshold, fit_weights, padded

TARGET = 0.9
VALIDATION = {"default": "int8", "small": "float32"}  # the precisions of the stored validation rows
CHINESE = ("idioms", "aesop", "tempting-zh", "exam-zh")
BORROWED_LIMITS = np.arange(1, 11) / 20
TITLES = {
    "storal": "STORAL-EN",
    "epic": "ePiC",
    "idioms": "idiom stories",
    "aesop": "Chinese Aesop",
    "morables": "MORABLES",
    "sentence-en": "a sentence of the story, English",
    "sentence-zh": "a sentence of the story, Chinese",
    "cloze": "Story Cloze v1.0",
    "french": "French fables",
    "tempting": "bundled fables, tempting candidates",
    "exam": "exam questions",
}


def source_of(row):
    return row["set"].removesuffix(QUOTED)


def language_of(row):
    return "zh" if source_of(row) in CHINESE else "en"


def group_of(row):
    return f"sentence-{language_of(row)}" if row["set"].endswith(QUOTED) else row["set"].partition("-")[0]


def validation(model):
    return stored(model, VALIDATION[model], "validation")


def letters_weight(rows):
    rows = [row for row in rows if "options" in row]
    logits, is_real = padded([[row["options"] for row in rows]])
    return round(float(fit_weights(logits, is_real, np.array([row["label"] for row in rows]))[0]), 4)


def judged(rows, weight=1.0, most_borrowed=1.0):
    """Each row's sureness, and whether it is right. `weight` is that of the letters."""
    sure, right = [], []
    for row in rows:
        logits = weight * np.array(row["options"]) if "options" in row else row.get("logits") or row["probe"]
        best = int(np.argmax(logits))
        borrows = "borrowed" in row and row["borrowed"][best] > most_borrowed
        sure.append(0.0 if borrows else sureness(softmax(logits).max(), len(logits)))
        right.append(best == row["label"])
    return np.array(sure), np.array(right)


def fit_default(rows):
    weight = letters_weight(rows)
    return weight, round(fit_threshold(*judged(rows, weight), TARGET), 4)


def fit_small(language):
    """The limit on borrowed words that leaves most rows sure, and its threshold."""
    rows, found = [row for row in validation("small") if language_of(row) == language], []
    for limit in BORROWED_LIMITS.tolist():
        sure, right = judged(rows, most_borrowed=limit)
        threshold = round(fit_threshold(sure, right, TARGET), 4)
        found.append(((sure >= threshold).sum(), -limit, threshold))
    _, limit, threshold = max(found)
    return -limit, threshold


def shown(right):
    if not len(right):
        return ""
    low, high = wilson_interval(np.mean(right), len(right))
    return f"{100 * np.mean(right):.1f} ({100 * low:.1f} to {100 * high:.1f})"


def by_group(rows):
    groups = defaultdict(list)
    for row in rows:
        groups[group_of(row)].append(row)
    return {name: groups[name] for name in TITLES if name in groups}


def left_out(rows):
    """Whether each row is sure and right, by a threshold that was fitted without its data set."""
    fitting, (weight, _) = validation("default"), fit_default(validation("default"))
    thresholds = {
        name: fit_threshold(*judged([row for row in fitting if not row["set"].startswith(name)], weight), TARGET)
        for name in {source_of(row).partition("-")[0] for row in rows}
    }
    sure, right = judged(rows, weight)
    return sure >= [thresholds[source_of(row).partition("-")[0]] for row in rows], right


def small_on(rows):
    """Whether `small` is sure of each of these rows, and right."""
    own, found = {row["id"]: row for row in stored("small", "float32", "test")}, []
    for row in (own[row["id"]] for row in rows if row["id"] in own):
        record = bundled_blends("small")[language_of(row)]
        (sure,), (right,) = judged([row], most_borrowed=record.doubts.most_borrowed)
        found.append((sure >= record.threshold and row["set"] != "french", right))
    return np.array(found, dtype=bool).reshape(-1, 2).T


def table():
    names = (
        "test rows",
        "rows",
        "`default`",
        "sure of (%)",
        "right when sure",
        "`small`",
        "sure of (%)",
        "right when sure",
    )
    rows, lines = unrounded("default", "test"), [heading(*names)]
    for name, own in (by_group(rows) | {"all": rows}).items():
        cells = [
            cell
            for sure, right in (left_out(own), small_on(own))
            for cell in (
                shown(right),
                f"{100 * sure.mean():.0f}" if len(sure) else "",
                f"{right[sure].sum()} of {sure.sum()}" * bool(sure.sum()),
            )
        ]
        lines.append(line(TITLES.get(name, name), len(own), *cells))
    return "\n".join(lines)


def worth():
    """Of the two members, on the validation rows that have a question."""
    lines = [heading("validation rows", "rows", "probe", "letters")]
    for name, own in by_group(row for row in validation("default") if "options" in row).items():
        right = [np.mean([np.argmax(row[member]) == row["label"] for row in own]) for member in ("probe", "options")]
        lines.append(line(TITLES[name], len(own), *(f"{100 * each:.1f}" for each in right)))
    return "\n".join(lines)


if __name__ == "__main__":
    print("default: the letters' weight, and the threshold", fit_default(validation("default")))
    print(*(f"small-{each}: most borrowed and threshold {fit_small(each)}" for each in ("en", "zh")), sep="\n")
    print("", table(), "", worth(), sep="\n")
