import pytest

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.building import build_dataset
from hf_storal.data.builders.storal import StoralEn
from hf_storal.errors import UserError
from tests.data.builders.rows import load, pairs, sizes, storal_release, with_candidates, write
from tests.shared_data import SHARED, needs_shared


def storal(task, data_dir, **flags):
    return load("choice", dataset_name="storal-en", data_dir=data_dir, task=task, **flags)


def test_pairs_of_unknown_origin_are_split_and_never_credited_as_storal():
    data = storal("cpt", write("mine/fables.jsonl", pairs(0, 100)).parent)
    assert sizes(data) == {"train": 80, "validation": 10, "test": 10}
    assert (data.provenance.origin, data.provenance.benchmark_id) == ("rebuilt", None)
    assert "Guan" not in data.provenance.credit
    for rows in data.splits.values():
        own_morals = {row["candidates"][row["label"]] for row in rows}
        assert {moral for row in rows for moral in row["candidates"]} == own_morals


def test_given_splits_stay_and_the_seed_changes_only_the_candidates():
    write("mine/train.jsonl", pairs(0, 20))
    write("mine/Dev.jsonl", pairs(20, 40))
    first, other = storal("cpt", "mine"), storal("cpt", "mine", build_seed=1)
    assert first.splits["validation"]["story"][:] == [row["story"] for row in pairs(20, 40)]
    assert first.splits["validation"]["story"][:] == other.splits["validation"]["story"][:]
    assert first.provenance.digest != other.provenance.digest


def test_unlabeled_text_leaves_out_held_out_stories_and_their_near_duplicates():
    test = pairs(10, 12)
    write("mine/train.jsonl", [*pairs(0, 5), {**test[0], "story": test[0]["story"] + " That was the end of it."}])
    write("mine/test.jsonl", test)
    write("mine/unlabeled.jsonl", [{"story": row["story"]} for row in [*pairs(4, 7), test[1]]])
    data = load("continual", dataset_name="storal-en", data_dir="mine")
    assert list(data.splits) == ["train"]
    assert data.splits["train"]["text"][:] == [row["story"] for row in pairs(0, 7)]
    assert data.dropped == {"duplicate": 1, "held_out_story": 2}


@pytest.mark.parametrize(
    ("folder", "has_official_sizes", "origin"),
    [("mocpt_data_en", True, "official"), ("mocpt_data_en", False, "user"), ("cpt", True, "user")],
)
def test_local_candidates_are_official_only_in_upstreams_layout_and_sizes(
    folder, has_official_sizes, origin, monkeypatch
):
    if has_official_sizes:
        monkeypatch.setattr(StoralEn, "OFFICIAL_SIZES", {"cpt": [6, 2, 2], "pref": [6, 2, 2]})
    for path, content in storal_release().items():
        if path.startswith("mocpt"):
            write(f"copy/{path.replace('mocpt_data_en', folder)}", content)
    data = storal("cpt", "copy")
    assert data.provenance.origin == origin
    assert (data.provenance.benchmark_id == "Jiann/STORAL") == (origin == "official")
    assert data.splits["test"][0]["candidates"] == [
        "Wrong 1.",
        pairs(8, 9)[0]["moral"],
        *(f"Wrong {n}." for n in "345"),
    ]
    assert storal("pref", "copy").provenance.origin == "rebuilt"


def test_the_same_files_under_another_folder_name_do_not_inherit_official_status(monkeypatch, tmp_path):
    monkeypatch.setattr(StoralEn, "OFFICIAL_SIZES", {"cpt": [6, 2, 2], "pref": [6, 2, 2]})
    for path, content in storal_release().items():
        write(f"copy/{path}", content)
    assert storal("cpt", "copy").provenance.origin == "official"
    assert storal("cpt", "copy/mocpt_data_en").provenance.origin == "official"
    assert load("continual", dataset_name="storal-en", data_dir="copy").provenance.origin == "official"
    (tmp_path / "copy/mocpt_data_en").rename(tmp_path / "copy/cpt")
    assert storal("cpt", "copy").provenance.origin == "rebuilt"


def test_antonyms_file_is_used_and_a_change_in_it_is_noticed():
    write("mine/test.jsonl", [{"story": "A hare lost a race.", "moral": "Plodding wins."}])
    for opposite in ("loses", "fails"):
        data = storal("pref", "mine", antonyms=write("words.tsv", f"wins\t{opposite}\n"))
        assert sorted(data.splits["test"][0]["candidates"]) == [f"Plodding {opposite}.", "Plodding wins."]


def test_a_task_that_the_pairs_cannot_give_is_left_out_with_a_warning(caplog):
    write("mine/test.jsonl", [{"story": "A hare lost a race.", "moral": "Plodding pays."}])
    built = build_dataset("storal-en", SourceArguments(data_dir="mine"), "out")
    assert list(built.configs) == ["pairs", "st2mo"]
    assert "Leaving out the config cpt" in caplog.text
    with pytest.raises(UserError, match="mine, test split: cannot build CPT"):
        storal("cpt", "mine")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no such folder"),
        ({"notes.md": "x"}, "no stories here"),
        ({"a.jsonl": pairs(), "b.jsonl": pairs()}, "cannot tell which of a.jsonl, b.jsonl"),
        ({"dev.jsonl": pairs(), "valid.jsonl": pairs()}, "both dev.jsonl and valid.jsonl"),
        ({"train.jsonl": pairs(language="zh")}, "use storal-zh"),
        ({"train.jsonl": [*pairs(0, 2), {"story": "", "moral": "x"}]}, r"train.jsonl, \w+ 3: empty story"),
        ({"train.jsonl": [{**with_candidates(pairs(), 5)[0], "label": 6}]}, "out of range"),
    ],
)
def test_bad_folders_are_explained(files, message):
    for name, content in files.items():
        write(f"mine/{name}", content)
    with pytest.raises(UserError, match=message):
        storal("cpt", "mine")


@needs_shared
def test_real_storal_pairs_are_recognised_but_rebuilt_candidates_of_official_size_are_not():
    assert StoralEn(SourceArguments(data_dir=str(SHARED / "storal-en/pairs"))).build().provenance.origin == "official"
    data = storal("cpt", SHARED / "storal-en")
    assert list(sizes(data).values()) == StoralEn.OFFICIAL_SIZES["cpt"]
    assert (data.provenance.origin, data.provenance.benchmark_id) == ("rebuilt", None)
    assert "Guan" in data.provenance.credit


@needs_shared
@pytest.mark.parametrize("layout", ["bert", "t5"])
def test_layouts_of_storals_training_code(layout):
    data = load("choice", dataset_name="storal-zh", data_dir=SHARED / "storal-samples" / layout, task="cpt")
    assert [len(candidates) for candidates in data.splits["train"]["candidates"]] == [5] * 5
    assert data.provenance.origin != "official"
