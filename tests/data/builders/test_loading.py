import json
from pathlib import Path

import pytest

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.building import build_dataset
from hf_storal.data.builders.storal import StoralEn
from hf_storal.errors import UserError
from hf_storal.hub.datasets import push_dataset
from tests.data.builders.rows import load, pairs, parquet, sizes, storal_release, with_candidates, write
from tests.hub.server import Repo

CHOICES = with_candidates(pairs(0, 4), 3)


@pytest.fixture
def official(monkeypatch):
    monkeypatch.setattr(StoralEn, "OFFICIAL_SIZES", {"cpt": [6, 2, 2], "pref": [6, 2, 2]})
    for path, content in storal_release().items():
        write(f"release/{path}", content)
    return {"dataset_name": "storal-en", "data_dir": "release", "task": "cpt"}


def test_one_pairs_file_is_split_and_a_continual_stage_sees_only_its_training_stories():
    flags = {"train_file": write("private/fables.jsonl", pairs(0, 100)), "task": "cpt"}
    choice, text = load("choice", **flags), load("continual", **flags)
    assert sizes(choice) == {"train": 80, "validation": 10, "test": 10}
    assert text.splits["train"]["text"][:] == choice.splits["train"]["story"][:]
    assert choice.provenance.describe() == "fables.jsonl/cpt (the user's own data)"


def test_pairs_files_with_given_splits_are_not_split_again():
    train, test = write("a.jsonl", pairs(0, 20)), write("b.jsonl", pairs(20, 30))
    assert sizes(load("choice", train_file=train, test_file=test, task="cpt")) == {"train": 20, "test": 10}


def test_digest_follows_the_rows_of_every_split_and_not_the_file():
    def digest(name, test):
        return load("choice", train_file=write(name, CHOICES), test_file=write("t.jsonl", test)).provenance.digest

    assert digest("a.jsonl", CHOICES) == digest("b.json", CHOICES)
    assert digest("a.jsonl", CHOICES) != digest("a.jsonl", [*CHOICES[:3], {**CHOICES[3], "label": 1}])


def test_a_test_file_may_be_unlabelled_but_a_gap_in_labels_is_a_mistake():
    blind = [{name: value for name, value in row.items() if name != "label"} for row in CHOICES]
    assert "label" not in load("choice", test_file=write("a.jsonl", blind)).splits["test"].column_names
    for flags in ({"train_file": "a.jsonl"}, {"test_file": write("b.jsonl", [*CHOICES, blind[0]])}):
        with pytest.raises(UserError, match=r"\.jsonl, \w+ \d: no '?label"):
            load("choice", **flags)


def test_a_transfer_stage_takes_any_choice_or_classification_file():
    choices = load("transfer", train_file=write("a.jsonl", [*CHOICES, {**CHOICES[0], "label": -1}]))
    assert (choices.kind, choices.dropped) == ("choice", {"unlabelled": 1})
    train, validation = write("b.csv", "text,label\na,sad\nb,glad\nc,mad\n"), write("c.csv", "text,label\nd,sad\n")
    classes = load("transfer", train_file=train, validation_file=validation)
    assert classes.label_names[classes.splits["validation"][0]["label"]] == "sad"


@pytest.mark.parametrize(
    ("flags", "is_benchmark"),
    [
        ({}, True),
        ({"max_train_samples": 2}, True),
        ({"max_eval_samples": 99}, True),
        ({"max_eval_samples": 1}, False),
        ({"context_sentences": "none"}, False),
    ],
)
def test_only_whole_evaluation_rows_are_the_benchmark(official, flags, is_benchmark):
    whole, data = load("choice", **official), load("choice", **official, **flags, require_official=True)
    assert (data.provenance.benchmark_id is not None) == is_benchmark
    same_rows = all(data.splits[split].to_list() == rows.to_list() for split, rows in whole.splits.items())
    assert (data.provenance.digest == whole.provenance.digest) == same_rows


@pytest.mark.parametrize(
    ("story", "spec", "kept"),
    [
        ('Mr. Fox sat. "Why?" he asked. It cost 3.5 coins! End', "2-3", '"Why?" he asked. It cost 3.5 coins!'),
        ("狼来了。他喊：“救命！”没有人来。", "2,3", "他喊：“救命！”没有人来。"),
        ("One. Two.", 2, "Two."),
        ("One. Two.", "None", ""),
    ],
)
def test_context_sentences(story, spec, kept):
    row = load("choice", test_file=write("a.jsonl", [{**CHOICES[0], "story": story}]), context_sentences=spec)
    assert (row.splits["test"][0]["story"], row.splits["test"][0]["full_story"]) == (kept, story)


def test_a_built_folder_carries_its_provenance_until_its_rows_are_changed(official):
    build_dataset("storal-en", SourceArguments(data_dir="release"), "storal-en")
    direct = load("choice", **official).provenance
    for flags in (
        {"dataset_name": "./storal-en"},
        {"dataset_name": "storal-en"},
        {**official, "data_dir": "storal-en"},
    ):
        assert load("choice", **{"task": "cpt", **flags}).provenance == direct
    write("storal-en/cpt/test.parquet", Path("storal-en/cpt/train.parquet").read_bytes())
    changed = load("choice", dataset_name="storal-en", task="cpt").provenance
    assert (changed.origin, changed.benchmark_id) == ("user", None)


def test_provenance_survives_the_hub(official):
    built = build_dataset("storal-en", SourceArguments(data_dir="release"), "built")
    repo_id = push_dataset("built")
    assert load("choice", dataset_name=repo_id, task="pref").provenance == built.configs["pref"].provenance
    assert load("continual", dataset_name=repo_id).provenance == built.configs["unlabeled"].provenance


def test_any_other_hub_data_set(hub):
    hub.datasets["someone/text"] = Repo(files={"train.parquet": parquet([{"text": "A line."}, {"text": " "}])})
    hub.datasets["someone/quiz"] = Repo(files={"train.parquet": parquet(CHOICES), "dev.parquet": parquet(CHOICES)})
    text, quiz = load("continual", dataset_name="someone/text"), load("choice", dataset_name="someone/quiz")
    assert (text.splits["train"]["text"][:], text.dropped) == (["A line."], {"empty": 1})
    assert (sizes(quiz), quiz.splits["train"][0]["label"]) == ({"train": 4, "validation": 4}, 1)
    assert (quiz.provenance.name, quiz.provenance.origin) == ("someone/quiz", "user")


@pytest.mark.parametrize("record", ["[]", "{", '{"format_version": 1}', '{"format_version": 9}'])
def test_a_broken_record_is_explained(record):
    write("built/provenance.json", record)
    with pytest.raises(UserError, match="provenance.json"):
        load("choice", dataset_name="built")


def test_a_record_cannot_point_outside_its_folder():
    build_dataset("four-five", SourceArguments(sample=True), "built")
    record = json.loads(Path("built/provenance.json").read_text())
    write("built/provenance.json", json.dumps({**record, "configs": {"..": record["configs"]["en"]}}))
    with pytest.raises(UserError, match="not a record written by"):
        load("continual", dataset_name="built")


SAMPLE = {"dataset_name": "storal-en", "sample": True}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "no data"),
        ({"dataset_name": "storal_en"}, "unknown data set 'storal_en'.*storal-en"),
        ({"dataset_name": "nobody/nothing"}, "nobody/nothing"),
        ({"dataset_name": "pairs.jsonl"}, "--train_file"),
        ({"train_file": "pairs.jsonl"}, "add --task"),
        ({"train_file": "absent.csv"}, "absent.csv: no such file"),
        ({"train_file": "pairs.jsonl", "task": "cpt", "require_official": True}, "--require_official false"),
        ({"train_file": "pairs.jsonl", "sample": True}, "--sample needs a --dataset_name"),
        ({**SAMPLE, "task": "cpt", "require_official": True}, "sample data.*--require_official false"),
        ({**SAMPLE, "train_file": "pairs.jsonl"}, "two sources"),
        ({**SAMPLE, "data_dir": "."}, "two different sources"),
        ({**SAMPLE, "task": "mocpt"}, "cpt or pref"),
        ({**SAMPLE, "task": "cpt", "dataset_config_name": "pref"}, "disagree"),
        ({**SAMPLE, "dataset_config_name": "nope"}, "choose from pairs, cpt"),
        ({**SAMPLE, "dataset_config_name": "unlabeled"}, "suits a continual stage"),
        ({**SAMPLE, "task": "pref", "antonyms": "absent.tsv"}, "absent.tsv: no such file"),
        ({**SAMPLE, "task": "cpt", "max_train_samples": 0}, "at least 1"),
        ({**SAMPLE, "task": "cpt", "context_sentences": "4-2"}, "counts from 1"),
        ({**SAMPLE, "task": "cpt", "context_sentences": "99"}, "row 1: .* sentence 99"),
    ],
)
def test_mistakes_are_explained(flags, message):
    write("pairs.jsonl", pairs())
    with pytest.raises(UserError, match=message):
        load("choice", **flags)


def test_a_sample_folder_is_never_taken_for_the_real_data_and_keeps_its_seed():
    build_dataset("storal-en", SourceArguments(sample=True, dataset_config_name="cpt"), "storal-en")
    with pytest.raises(UserError, match="model-written sample.*--dataset_name ./storal-en"):
        load("choice", dataset_name="storal-en")
    assert load("choice", dataset_name="./storal-en").provenance.origin == "sample"
    with pytest.raises(UserError, match="--build_seed would do nothing"):
        load("choice", dataset_name="./storal-en", build_seed=1)
    one, two = (load("choice", dataset_name="./storal-en", build_seed=seed, max_train_samples=5) for seed in (1, 2))
    assert one.provenance.digest != two.provenance.digest


def test_a_folder_of_plain_files_is_read_like_the_files_themselves():
    table = "故事,moral1,moral2,label\n狐狸摘不到葡萄，就说葡萄是酸的。,None,007,2\n".encode("gbk")
    for name in ("train", "test"):
        write(f"mine/{name}.csv", table)
    data = load("choice", dataset_name="./mine")
    assert (sizes(data), data.provenance.name) == ({"train": 1, "test": 1}, "mine")
    assert data.splits["test"][0] == {
        "story": "狐狸摘不到葡萄，就说葡萄是酸的。",
        "candidates": ["None", "007"],
        "label": 1,
    }
    write("tables/data/train-00000-of-00001.parquet", parquet(CHOICES))
    assert sizes(load("choice", dataset_name="./tables")) == {"train": 4}


def test_flags_that_would_do_nothing_are_refused(official):
    words = write("words.tsv", "wins\tloses\n")
    with pytest.raises(UserError, match="a.jsonl: rows have up to 3 candidates"):
        load("choice", train_file=write("a.jsonl", CHOICES), task="pref")
    given = {"train_file": write("b.jsonl", with_candidates(pairs(0, 4), 2))}
    for flags in (given, official):
        assert len(load("choice", **{**flags, "task": "pref"}).splits["train"][0]["candidates"]) == 2
        with pytest.raises(UserError, match="--antonyms would do nothing"):
            load("choice", **{**flags, "task": "pref"}, antonyms=words)
