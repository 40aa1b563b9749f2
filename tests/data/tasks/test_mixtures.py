from collections import Counter
from pathlib import Path

import chardet
import pytest

from hf_storal.errors import UserError
from hf_storal.recipes.recipe import load_recipe
from hf_storal.stages.options import Stage
from hf_storal.text.words import detect_language
from tests.data.builders.rows import load, pairs, sizes, with_candidates, write
from tests.data.invented_pairs import invented_pairs
from tests.data.table_files import HEADER, TABLE, csv_text

BOTH = ["a.jsonl", "b.csv"]
SETTINGS = {"model_name_or_path": "model", "output_dir": "out"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("a.jsonl", with_candidates(pairs(0, 10), 5))
    write("b.csv", csv_text([HEADER, *TABLE]))


def uses(data):
    return sorted(Counter(data.splits["train"]["story"][:]).values())


def test_files_of_any_format_and_width_are_joined_and_named():
    data = load("choice", train_file=BOTH, validation_file=BOTH[::-1], test_file="b.csv", train_weights=[1, 2])
    assert sizes(data) == {"train": 16, "validation": 13, "test": 3}
    assert set(map(len, data.splits["train"]["candidates"][:])) == {2, 3, 5}
    assert data.provenance.name == "a.jsonl + b.csv ×2"
    assert "validation: b.csv + a.jsonl; test: b.csv" in data.provenance.credit


@pytest.mark.parametrize(("weight", "counts"), [(2, [2] * 10), (0.5, [1] * 5), (1.2, [1] * 8 + [2] * 2), (1e-9, [1])])
def test_a_weight_is_how_often_an_epoch_reads_the_file(weight, counts):
    assert uses(load("choice", train_file="a.jsonl", train_weights=[weight])) == counts


def test_a_fraction_follows_the_seed():
    half = {"train_file": "a.jsonl", "train_weights": [0.5]}
    first, again, other = (load("choice", **half, build_seed=seed).provenance.digest for seed in (0, 0, 1))
    assert first == again != other


def test_one_file_is_the_same_however_it_is_given():
    listed = load("choice", train_file=["a.jsonl"], train_weights=[1])
    assert listed.provenance == load("choice", train_file="a.jsonl").provenance
    assert Stage.parse("choice", SETTINGS, ["--train_file", "a.jsonl"]).options["train_file"] == "a.jsonl"


def test_pairs_get_wrong_candidates_from_their_own_file():
    names = [str(write(f"{language}/pairs.jsonl", pairs(0, 30, language))) for language in ("en", "zh")]
    data = load("choice", train_file=[*names, "b.csv"], validation_file="a.jsonl", task="cpt")
    assert sizes(data) == {"train": 63, "validation": 10}
    chinese = {row["moral"] for row in pairs(0, 30, "zh")}
    assert all(set(texts) <= chinese for texts in data.splits["train"]["candidates"][30:60])
    assert (data.provenance.name, data.provenance.language) == ("en/pairs.jsonl + zh/pairs.jsonl + b.csv", None)


def test_pairs_in_two_languages_get_wrong_candidates_in_their_own():
    write("both.jsonl", [row for both in zip(pairs(0, 20), pairs(20, 40, "zh"), strict=True) for row in both])
    rows = load("choice", train_file="both.jsonl", validation_file="both.jsonl", task="cpt").splits["train"]
    assert [[detect_language([text]) for text in texts] for texts in rows["candidates"]] == [
        ["en"] * 5,
        ["zh"] * 5,
    ] * 20


@pytest.mark.parametrize(("stage", "task"), [("choice", "cpt"), ("generation", None), ("continual", None)])
def test_a_file_is_opened_and_decoded_once(monkeypatch, stage, task):
    write("p.csv", csv_text([["story", "moral", "n"], *([*row.values(), at] for at, row in enumerate(pairs()))]))
    calls, open_file, detect = [], Path.open, chardet.detect
    monkeypatch.setattr(
        Path, "open", lambda path, *args, **more: calls.append(path.name) or open_file(path, *args, **more)
    )
    monkeypatch.setattr(chardet, "detect", lambda *args, **more: calls.append("detect") or detect(*args, **more))
    data = load(stage, train_file="p.csv", task=task)
    assert (calls.count("p.csv"), calls.count("detect")) == (1, 1)
    for split, cells in data.own_columns.items():
        assert [pairs()[int(own["n"])]["story"] for own in cells] == data.splits[split]["story"][:]


def test_pairs_alone_are_split_before_they_are_repeated():
    write("p.jsonl", invented_pairs(50))
    mixture = {"train_file": ["p.jsonl", "b.csv"], "train_weights": [2, 1], "task": "cpt"}
    data = load("choice", **mixture)
    assert sizes(data) == {"train": 83, "validation": 5, "test": 5}
    write("copy.txt", "\n".join(row["story"] for row in invented_pairs(50)))
    texts = load("continual", train_file=["p.jsonl", "copy.txt"], task="cpt").splits["train"]["text"][:]
    assert len(texts) == 80 and not set(texts) & set(data.splits["test"]["story"][:])


def test_a_continual_stage_leaves_out_every_validation_files_stories():
    write("v.jsonl", pairs(0, 2))
    write("w.jsonl", pairs(2, 3))
    data = load("continual", train_file=["a.jsonl"], validation_file=["v.jsonl", "w.jsonl"])
    assert sizes(data) == {"train": 7, "validation": 3} and data.dropped == {"held_out_story": 3}


def test_classes_are_numbered_as_in_the_first_file():
    write("c.csv", "text,label\nfine,good\nawful,bad\n")
    write("d.jsonl", [{"text": "great", "label": "good"}])
    data = load("transfer", train_file=["c.csv", "d.jsonl"])
    assert [data.label_names[label] for label in data.splits["train"]["label"][:]] == ["good", "bad", "good"]
    with pytest.raises(UserError, match=r"c\.csv holds labelled texts, but a\.jsonl holds stories"):
        load("transfer", train_file=["a.jsonl", "c.csv"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"train_weights": [1]}, "one number for each --train_file: 2, not 1"),
        ({"train_weights": [1, 0]}, "above 0"),
        ({"train_weights": [1, float("nan")]}, "above 0"),
        ({"train_file": ["a.jsonl", "./a.jsonl"]}, "given twice"),
        ({"train_file": ["a.jsonl", "gone.csv"]}, "gone.csv"),
        ({"train_file": ["a.jsonl", "bad.jsonl"]}, r"bad.jsonl, \w+ 2"),
        ({"train_file": ["a.jsonl", "p.jsonl"]}, "p.jsonl holds stories with morals"),
        ({"train_file": BOTH[::-1], "task": "pref"}, "b.csv: rows have up to 3"),
        ({"context_sentences": "2"}, r"b.csv \(train\), row 2"),
        ({"dataset_name": "mnli"}, "no mixture"),
        ({"sample": True}, "needs a --dataset_name"),
    ],
)
def test_a_mistake_names_its_file_or_flag(flags, message):
    good, other = with_candidates(pairs(0, 2), 2)
    write("bad.jsonl", [good, other | {"label": 9}])
    write("p.jsonl", pairs())
    write("b.csv", csv_text([HEADER, TABLE[2], TABLE[1]]))
    with pytest.raises(UserError, match=message):
        load("choice", **{"train_file": BOTH} | flags)


def test_flags_settings_and_recipes_take_lists():
    stage = Stage.parse("choice", SETTINGS | {"train_file": ["~/a", "b"]}, ["--train_weights", "2", "0.5"])
    assert stage.data.paths == {"train": [str(Path.home() / "a"), "b"]} and stage.data.train_weights == [2, 0.5]
    assert Stage.parse("choice", SETTINGS | {"train_file": "c"}, ["--train_file", *BOTH]).data.train_file == BOTH
    write("home/near.csv", "")
    write("home/r.yaml", "stages: {one: {kind: choice, model_name_or_path: m, train_file: [near.csv, b.csv]}}")
    assert load_recipe("home/r.yaml").steps[0].stage.data.train_file == ["home/near.csv", "b.csv"]
