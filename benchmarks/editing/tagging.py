"""`tag` with the default model: its calibration, its quality on EduStory, and what twenty tags cost.

    python -m benchmarks.editing.tagging calibrate | edustory | tokens | time [--data DIR] [--precision int8]

The first two add a line for each story to a file in results/editing, and go on from there if they are run again.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from hf_storal.data.bundled import fable_morals, sample_pairs, tempting_rows
from hf_storal.inference.engine.causal_tree import CausalTree
from hf_storal.inference.engine.token_tree import TokenTree
from hf_storal.inference.teaching.tagger import FOR_LESSONS, FOR_THEMES, THRESHOLD, is_theme, load_tagger

RESULTS = Path(__file__).parents[2] / "results/editing"
LABELS = json.loads(Path(__file__).with_name("themes.json").read_text("utf-8"))
THEMES = {"en": list(LABELS["chinese"]), "zh": list(LABELS["chinese"].values())}
LEAST_STORIES, CATCH_ALL = 15, "Perspective"
COSTED_STORIES = 5
SHARE_THAT_APPLY = 0.25  # a story has more themes than its one moral shows, from which the labels come


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line] if path.exists() else []


def resumed(name, items, measure):
    """A line for each item, of which only the missing ones are measured."""
    path = RESULTS / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    for item in items[len(read_lines(path)) :]:
        line = json.dumps(measure(item))
        with path.open("a") as file:
            print(line, file=file)
    return read_lines(path)


def margins_of(tagger, story, tags):
    return [round(each, 3) for each in tagger.margins(story, tags, list(filter(is_theme, tags))).values]


def validation_rows(data):
    """Each has a story, its themes, and sentences by kind. Half of the Chinese stories get the English themes."""
    rows, train = [], read_lines(data / "storal-en/pairs/train.jsonl")
    for language in ("en", "zh"):
        choices, fables = tempting_rows(language), sample_pairs(language)
        for count, (number, themes) in enumerate(LABELS["fables"].items()):
            row, at = choices[int(number)], int(number)
            sentences = dict(zip(row["kinds"], row["candidates"], strict=True))
            del sentences["beginning"]
            sentences["other"] = random.Random(at).choice([*fables[:at], *fables[at + 1 :]])["moral"]
            asked_in = "zh" if language == "zh" and count % 2 else "en"
            rows.append((f"fables-{language}", at, row["story"], asked_in, themes, sentences))
    numbers = list(map(int, LABELS["storal"]))
    for at in numbers:
        other = random.Random(at).choice([number for number in numbers if number != at])
        sentences = {"moral": train[at]["moral"], "other": train[other]["moral"]}
        rows.append(("storal-en", at, train[at]["story"], "en", LABELS["storal"][str(at)], sentences))
    return rows


def weights_of(labels):
    """As if `SHARE_THAT_APPLY` of the pairs were right."""
    return np.where(labels, SHARE_THAT_APPLY / labels.mean(), (1 - SHARE_THAT_APPLY) / (1 - labels.mean()))


def describe_calibration(labels, shares):
    bins, applies = np.minimum(shares * 10, 9).astype(int), shares >= THRESHOLD
    for name, weights in {"as they are": np.ones(len(labels)), "reweighted": weights_of(labels)}.items():
        error = np.abs(np.bincount(bins, weights * (labels - shares))).sum() / weights.sum()
        right, precision = np.average(labels, weights=weights), np.average(labels, weights=weights * applies)
        print(f"  {name}, {right:.0%} right: calibration error {error:.3f}, precision {precision:.2f}")
    print(f"  recall {applies[labels].mean():.2f}")


def describe_fit(name, labels, margins, shipped):
    labels = np.array(labels)
    fitted = LogisticRegression(C=1e3).fit(np.array(margins)[:, None], labels, weights_of(labels))
    slope = fitted.coef_[0, 0]
    print(f"{name}: {len(labels)} pairs, slope {slope:.2f}, midpoint {-fitted.intercept_[0] / slope:.2f}")
    describe_calibration(labels, np.array(list(map(shipped.probability, margins))))


def calibrate(tagger, data):
    def measure(row):
        name, number, story, language, themes, sentences = row
        margins = margins_of(tagger, story, [*THEMES[language], *sentences.values()])
        labels = [theme in themes for theme in THEMES["en"]]
        found = {"themes": margins[: len(labels)], "lessons": dict(zip(sentences, margins[len(labels) :], strict=True))}
        return {"set": name, "row": number, "tags_in": language, "labels": labels, **found}

    rows = resumed("tag_validation", validation_rows(data), measure)
    labels, margins = (np.array([row[key] for row in rows]) for key in ("labels", "themes"))
    describe_fit("themes", labels.ravel(), margins.ravel(), FOR_THEMES)
    groups = [(row["set"], row["tags_in"]) for row in rows]
    for group in dict.fromkeys(groups):
        own = [each == group for each in groups]
        print(f"  {group}: {sum(own)} stories, AUC {roc_auc_score(labels[own].ravel(), margins[own].ravel()):.3f}")
    pairs = [pair for row in rows for pair in row["lessons"].items()]
    describe_fit("lessons", [kind == "moral" for kind, _ in pairs], [margin for _, margin in pairs], FOR_LESSONS)
    for kind, count in Counter(kind for kind, _ in pairs).items():
        applying = sum(FOR_LESSONS.probability(margin) >= THRESHOLD for own, margin in pairs if own == kind)
        print(f"  {kind}: applies to {applying} of {count}")


def edustory(tagger, data):
    stories = read_lines(data / "edustory/themes.jsonl")
    counts = Counter(row["theme"] for row in stories)

    def measure(row):
        return {"theme": row["theme"], "margins": margins_of(tagger, row["story"], list(counts))}

    rows = resumed("tag_edustory", stories, measure)
    themes, margins = np.array([row["theme"] for row in rows]), np.array([row["margins"] for row in rows])
    scored = {name: at for at, name in enumerate(counts) if counts[name] >= LEAST_STORIES and name != CATCH_ALL}

    def areas(kept):
        return [roc_auc_score(themes[kept] == name, margins[kept, at]) for name, at in scored.items()]

    everyone, named = np.arange(len(rows)), np.flatnonzero(themes != CATCH_ALL)
    print(f"theme, stories, AUC on all {len(everyone)}, AUC without {CATCH_ALL}'s stories")
    for name, whole, without in zip(scored, areas(everyone), areas(named), strict=True):
        print(f"{name}, {counts[name]}, {whole:.3f}, {without:.3f}")
    draw = np.random.default_rng(0)
    for kept in (everyone, named):
        low, high = np.nanpercentile([np.mean(areas(draw.choice(kept, len(kept)))) for _ in range(300)], [2.5, 97.5])
        print(f"mean on {len(kept)} stories: {np.mean(areas(kept)):.3f} ({low:.3f} to {high:.3f})")
    shares = np.vectorize(FOR_THEMES.probability)(margins[:, list(scored.values())])
    labels = themes[:, None] == np.array(list(scored))
    describe_calibration(labels.ravel(), shares.ravel())


def costs(tagger, data, clock):
    """By `clock`, for each list: the first story, which also reads the reference stories, and the mean of the next."""
    stories = read_lines(data / "edustory/themes.jsonl")
    lists = {"themes": list(dict.fromkeys(row["theme"] for row in stories)), "sentences": fable_morals("en")[:20]}
    drawn = [row["story"] for row in random.Random(0).sample(stories, 1 + COSTED_STORIES)]
    tagger(drawn[0], "This sentence loads the model.")
    for name, tags in lists.items():
        for count in (1, 20):
            tagger.usual_margins.clear()
            readings = [clock()]
            for story in drawn:
                tagger(story, tags[:count])
                readings.append(clock())
            first, *rest = np.diff(readings)
            print(f"{count} of the {name}: first story {first:.1f}, then {np.mean(rest):.1f} a story")


def tokens(tagger, data):
    """It counts the tokens of each pass, and runs none."""
    read = []

    def count(tree, requests):
        read.append(len(TokenTree((0, each.context + each.candidate) for each in requests).tokens))
        return {each: np.ones((each.last_tokens, tree.network.config.hidden_size)) for each in requests}

    tagger(sample_pairs("en")[0]["story"], "This sentence measures the probe, if that is still to do.")
    with mock.patch.object(CausalTree, "answer", count):
        costs(tagger, data, lambda: sum(read))
    tagger.usual_margins.clear()


MODES = {
    "calibrate": calibrate,
    "edustory": edustory,
    "tokens": tokens,
    "time": lambda tagger, data: costs(tagger, data, time.perf_counter),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("modes", nargs="+", choices=MODES)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--precision", default="int8")
    args = parser.parse_args()
    opened = load_tagger(precision=args.precision)
    for mode in args.modes:
        MODES[mode](opened, args.data)
