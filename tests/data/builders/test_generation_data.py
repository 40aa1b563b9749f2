from dataclasses import replace

import pytest
from datasets import load_dataset
from huggingface_hub import constants

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.building import build_dataset
from hf_storal.data.builders.folder import BuiltConfig
from hf_storal.data.builders.storal import StoralEn
from hf_storal.errors import UserError
from tests.data.builders.rows import jsonl, load, pairs, parquet, sizes, storal_release, with_candidates, write
from tests.hub.server import Repo
from tests.shared_data import SHARED, needs_shared

STORAL = "/datasets/Jiann/STORAL/resolve/5762e46"
PAIR = {"story": "A fox ran. It hid in a barn with a red hen.", "moral": "Be kind."}
ST2MO = {"source": PAIR["story"], "target": PAIR["moral"], **PAIR}
REST = "It hid in a barn with a red hen."
PARTS = {"moral": "Be kind.", "beginning": "A fox ran.", "outline": ["red hen", "barn"], "story": REST}
MO2ST = {"source": "Be kind. # A fox ran. # red hen # barn", "target": REST, **PARTS}


def writing(task=None, **flags):
    return load("generation", task=task, **flags)


def rows_of(task, path):
    return writing(task, test_file=path).splits["test"].to_list()


def writing_release():
    """Upstream's files for the writing tasks, with beginnings and outlines that hf-storal would not make."""
    files = {}
    for split, rows in {"train": pairs(0, 6), "valid": pairs(6, 8), "test": pairs(8, 10)}.items():
        files[f"st2mo_data_en/{split}.json"] = jsonl(rows)
        files[f"mo2st_data_en/{split}.json"] = jsonl({**row, "beginning": "Hark.", "outline": ["lo"]} for row in rows)
    return files


@pytest.fixture
def small_storal(monkeypatch):
    monkeypatch.setattr(StoralEn, "OFFICIAL_SIZES", {"cpt": [6, 2, 2], "pref": [6, 2, 2]})


@pytest.mark.parametrize("language", ["en", "zh"])
def test_lone_pairs_give_both_tasks_in_the_choice_stages_splits(language):
    path = write("fables.jsonl", pairs(0, 40, language))
    morals, stories = writing(train_file=path), writing("mo2st", train_file=path)
    assert (morals.kind, sizes(stories)) == ("generation", {"train": 30, "validation": 5, "test": 5})
    assert morals.provenance.describe() == "fables.jsonl/st2mo (the user's own data)"
    assert morals.splits["test"]["source"][:] == load("choice", train_file=path, task="cpt").splits["test"]["story"][:]
    assert (
        morals.splits["train"]["story"][:]
        == load("continual", train_file=path, task="mo2st").splits["train"]["text"][:]
    )
    gap, mark = (" ", " # ") if language == "en" else ("", "#")
    for pair, row in zip(morals.splits["test"], stories.splits["test"], strict=True):
        assert pair.keys() == ST2MO.keys() and pair["target"] == row["moral"]
        assert row["beginning"] + gap + row["target"] == pair["story"] and row["story"] == row["target"]
        assert row["source"] == mark.join([row["moral"], row["beginning"], *row["outline"]])


def test_a_one_sentence_story_is_dropped_and_a_hash_stays_text():
    short, hashed = {**PAIR, "story": "A fox ran."}, {"story": "Press # now. Room #4 opens.", "moral": "Be #1."}
    data = writing("mo2st", test_file=write("a.jsonl", [short, hashed]))
    (row,) = data.splits["test"]
    assert data.dropped == {"one_sentence": 1}
    assert (row["moral"], row["beginning"], row["target"]) == ("Be #1.", "Press # now.", "Room #4 opens.")
    assert row["source"].count("#") == 1 + len(row["outline"])
    assert len(rows_of("st2mo", "a.jsonl")) == 2


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": [{**PARTS, "input": MO2ST["source"]}]},
        {"a.jsonl": [{**PARTS, **PAIR}]},
        {"a.jsonl": [{**PAIR, "outline": PARTS["outline"]}]},
        {"a.csv": f"source;target\n{MO2ST['source']};{REST}\n"},
        {"a.source": MO2ST["source"] + "\n", "a.target": f"<extra_id_1>{REST}</s>\n"},
        {"a.target": f"<extra_id_1> {REST} </s>\r\n", "a.source": MO2ST["source"] + "<extra_id_1>\r\n"},
    ],
)
def test_every_mo2st_layout_gives_the_same_rows(files, caplog):
    path, *_ = [write(name, content) for name, content in files.items()]
    assert rows_of("mo2st", path) == [MO2ST] and not caplog.text
    assert rows_of(None, path) == [ST2MO] and "pass --task mo2st" in caplog.text


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": [PAIR]},
        {"a.jsonl": [{**PAIR, "source": "Aesop", "target": "children"}]},
        {"a.jsonl": with_candidates([PAIR], 3)},
        {"a.tsv": f"source\ttarget\n{PAIR['story']}\tBe kind.\n"},
        {"a.source": PAIR["story"], "a.target": "<extra_id_0>Be kind.</s>"},
        {"a.source": PAIR["story"], "a.target": "Be kind."},
        {"a.source": PAIR["story"], "a.target": "Run.<extra_id_1>Be kind.<extra_id_2><mask><extra_id_2>"},
    ],
)
def test_every_layout_of_pairs_gives_the_same_rows(files):
    path, *_ = [write(name, content) for name, content in files.items()]
    assert rows_of("st2mo", path) == [ST2MO]
    (row,) = rows_of("mo2st", path)
    assert (row["moral"], row["target"], sorted(row["outline"])) == ("Be kind.", REST, ["barn", "hid", "red hen"])


def test_a_given_source_is_kept_as_it_is():
    (row,) = rows_of("mo2st", write("a.jsonl", [{"source": "Be #1.", "target": PAIR["story"]}]))
    assert (row["source"], row["target"], row["beginning"], row["outline"]) == ("Be #1.", PAIR["story"], "", [])
    write("mine/test.jsonl", [{"source": "Be #1.", "target": PAIR["story"]}])
    assert writing("mo2st", dataset_name="storal-en", data_dir="mine").splits["test"].to_list() == [row]
    write("a.target", "<extra_id_1>它躲进了谷仓。</s>")
    (row,) = rows_of("mo2st", write("a.source", "要善良。#狐狸跑了。#谷仓"))
    assert (row["moral"], row["outline"], row["story"]) == ("要善良。", ["谷仓"], "它躲进了谷仓。")


def test_a_mixture_of_layouts_and_a_hub_data_set(hub):
    files = [write("a.jsonl", [PAIR, {**PAIR, "story": "Short."}]), write("b.jsonl", [PARTS])]
    data = writing(
        "mo2st", train_file=files, train_weights=[1, 2], test_file=write("c.jsonl", with_candidates([PAIR], 2))
    )
    assert (sizes(data), data.dropped) == ({"train": 3, "test": 1}, {"one_sentence": 1})
    assert data.splits["train"][2] == MO2ST
    assert data.provenance.describe() == "a.jsonl + b.jsonl ×2/mo2st (the user's own data)"
    hub.datasets["me/tales"] = Repo(files={"test.parquet": parquet([PARTS])})
    assert writing("mo2st", dataset_name="me/tales").splits["test"].to_list() == [MO2ST]


SAMPLE = {"dataset_name": "storal-en", "sample": True}


@pytest.mark.parametrize(
    ("stage", "flags", "message"),
    [
        ("generation", {**SAMPLE, "task": "cpt"}, "cpt is for a choice stage"),
        ("choice", {**SAMPLE, "task": "st2mo"}, "st2mo is for a generation stage"),
        ("transfer", {**SAMPLE, "task": "mo2st"}, "mo2st is for a generation stage"),
        ("choice", {**SAMPLE, "dataset_config_name": "st2mo"}, "suits a generation stage"),
        ("choice", {"test_file": "a.source"}, "a.source, line 1: .*suit a generation stage"),
        ("generation", {**SAMPLE, "task": "st2mo", "dataset_config_name": "mo2st"}, "disagree"),
        ("generation", {**SAMPLE, "dataset_config_name": "unlabeled"}, "suits a continual stage"),
        ("generation", {**SAMPLE, "antonyms": "a.tsv"}, "--antonyms would do nothing"),
        ("generation", {"test_file": "story.jsonl"}, "story.jsonl, line 1: no 'moral' column"),
        ("generation", {"test_file": "blind.jsonl"}, "blind.jsonl, line 1: no 'label' column"),
        ("generation", {"test_file": "a.source"}, "a.source, line 2: empty target"),
        ("generation", {"test_file": "short.jsonl", "task": "mo2st"}, "short.jsonl, test split: .*one sentence"),
    ],
)
def test_mistakes_are_explained(stage, flags, message):
    write("story.jsonl", [{"story": "A fox ran."}])
    write("blind.jsonl", [{"story": "A fox ran.", "candidates": ["a", "b"]}])
    write("short.jsonl", [{"story": "A fox ran.", "moral": "Run."}])
    write("a.source", "A fox ran.\nA hen sat.")
    write("a.target", "<extra_id_0>Run.\n<extra_id_0></s>")
    with pytest.raises(UserError, match=message):
        load(stage, **flags)


def test_the_sample_is_built_with_both_configs():
    build_dataset("storal-zh", SourceArguments(sample=True), "out")
    data = writing(dataset_name="./out", dataset_config_name="mo2st")
    assert data.provenance.describe() == "storal-zh/mo2st (sample data, model-written)"
    assert load_dataset("out", "mo2st")["test"].to_list() == data.splits["test"].to_list()
    assert data.provenance == writing("mo2st", dataset_name="storal-zh", sample=True).provenance
    with pytest.raises(UserError, match="--build_seed would do nothing"):
        writing("mo2st", dataset_name="./out", build_seed=1)


def test_a_folder_without_the_config_rebuilds_it_from_what_it_has(small_storal):
    for path, content in storal_release().items():
        write(f"release/{path}", content)
    others = {"st2mo": ("pairs", "cpt", "mo2st"), "mo2st": ("pairs", "cpt", "st2mo")}
    for config in ("pairs", "cpt", "st2mo", "mo2st"):
        build_dataset("storal-en", SourceArguments(data_dir="release", dataset_config_name=config), config)
    for task, configs in others.items():
        direct = writing(task, dataset_name="storal-en", data_dir="release").provenance
        assert (direct.origin, direct.benchmark_id) == ("rebuilt", None) and "Guan" in direct.credit
        for config in configs:
            found = writing(dataset_name=f"./{config}", dataset_config_name=task).provenance
            assert replace(found, credit=direct.credit) == direct, config


def test_official_files_are_used_as_they_are_and_change_no_other_config(small_storal):
    def others(configs=("pairs", "cpt", "pref", "unlabeled")):
        sources = (SourceArguments(data_dir="release", dataset_config_name=name) for name in configs)
        return [BuiltConfig.of(StoralEn(source).build()) for source in sources]

    for path, content in storal_release().items():
        write(f"release/{path}", content)
    before = others()
    for path, content in writing_release().items():
        write(f"release/{path}", content)
    assert others() == before
    build_dataset("storal-en", SourceArguments(data_dir="release"), "out")
    for task in ("st2mo", "mo2st"):
        for source in ({"dataset_name": "./out"}, {"dataset_name": "storal-en", "data_dir": f"release/{task}_data_en"}):
            data = writing(task, **source, require_official=True)
            assert data.provenance.benchmark_id == "Jiann/STORAL"
    assert data.splits["test"][0]["source"] == f"{pairs(8, 9)[0]['moral']} # Hark. # lo"
    write("release/mo2st_data_en/test.json", pairs(8, 10))
    assert writing("mo2st", dataset_name="storal-en", data_dir="release").provenance.origin != "official"


@pytest.mark.parametrize("folder", ["data_en", "mo2st_data_en", "mo2st"])
def test_line_pairs_alone_build_the_data_set(folder):
    for split in ("train", "val", "test"):
        write(f"copy/{folder}/{split}.source", MO2ST["source"])
        write(f"copy/{folder}/{split}.target", f"<extra_id_1>{REST}</s>")
    built = build_dataset("storal-en", SourceArguments(data_dir="copy", dataset_config_name="pairs"), "out")
    assert load_dataset("out")["test"].to_list() == [PAIR] and built.configs["pairs"].provenance.origin == "user"
    data = writing("mo2st", dataset_name="storal-en", data_dir="copy")
    assert (data.splits["validation"].to_list(), data.provenance.origin) == ([MO2ST], "user")


def test_a_download_is_rebuilt_only_if_the_files_are_not_to_be_had(upstream, small_storal, monkeypatch, caplog):
    def origin(task):
        return writing(task, dataset_name="storal-en").provenance.origin

    upstream.files = {f"{STORAL}/{path}": content for path, content in storal_release().items()}
    assert origin("st2mo") == "rebuilt" and "Rebuilding st2mo from the pairs" in caplog.text
    upstream.files |= {f"{STORAL}/{path}": content for path, content in writing_release().items()}
    assert origin("st2mo") == "official"
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert (origin("st2mo"), origin("mo2st")) == ("official", "rebuilt")
    upstream.faults[f"{STORAL}/mo2st_data_en/train.json"] = [503] * 99
    with pytest.raises(UserError, match="HTTP Error 503"):
        origin("mo2st")
    upstream.faults.clear()
    assert origin("mo2st") == "official"


@needs_shared
def test_real_storal_pairs_give_rebuilt_tasks():
    data = writing("mo2st", dataset_name="storal-en", data_dir=SHARED / "storal-en/pairs")
    assert sum(sizes(data).values()) + data.dropped["one_sentence"] == 1779
    assert data.provenance.origin == "rebuilt" and "Guan" in data.provenance.credit
