"""No answer comes from a model that is not the one meant, or hides how it was reached."""

import gc
import json
import ntpath
import random
import shutil
import tracemalloc
from types import SimpleNamespace

import pytest
import transformers as tf

from hf_storal import ChoiceConfig, ChoiceTrainer, UserError, load_pipeline, load_writer, read_choices
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.pickers import blend_record as blend
from tests.rows import choice_rows, read_jsonl, write_jsonl

ROW = {"story": "A fox ran away.", "candidates": ["Be kind.", "Run in time."]}
LONG = ROW | {"story": "A fox ran away. " * 60}


@pytest.fixture
def fitted(tiny_bert, rows, cli, tmp_path):
    """A blend, and its member."""
    member = shutil.copytree(tiny_bert, tmp_path / "models/member")
    members = ["--members", f"{member}:embedding", "overlap"]
    cli("blend", *members, "--validation_file", rows, "--output_dir", tmp_path / "blend")
    return tmp_path / "blend", member


def without_digests(folder):
    stored = json.loads((folder / "blend.json").read_text())
    for member in stored["members"]:
        member.pop("digest", None)
    (folder / "blend.json").write_text(json.dumps(stored))


@pytest.mark.parametrize("has_digests", [True, False])
def test_a_blend_refuses_a_member_that_changed_or_moved(fitted, has_digests, tiny_roberta, tmp_path):
    folder, member = fitted
    if not has_digests:
        without_digests(folder)
    expected = load_pipeline(folder)(ROW)
    member.rename(tmp_path / "moved")
    with pytest.raises(UserError, match="member .*member is gone"):
        load_pipeline(folder)
    shutil.copytree(tiny_roberta, member)
    with pytest.raises(UserError, match="member .*member has changed"):
        load_pipeline(folder)
    shutil.rmtree(member)
    shutil.copytree(tmp_path / "moved", member)
    assert load_pipeline(folder)(ROW) == expected


def test_a_blend_stored_with_backslashes_opens(fitted):
    folder, _ = fitted
    expected, stored = load_pipeline(folder)(ROW), folder / "blend.json"
    stored.write_text(stored.read_text().replace("../models/member", "..\\\\models\\\\member"))
    assert "\\" in stored.read_text() and load_pipeline(folder)(ROW) == expected


@pytest.mark.parametrize(("member", "stored"), [(r"C:\runs\a\b", "../a/b"), (r"D:\models\b", "D:/models/b")])
def test_windows_names_a_member_with_forward_slashes_on_any_drive(member, stored, tmp_path, monkeypatch):
    def windows_path(name):
        return SimpleNamespace(resolve=lambda: name)

    monkeypatch.setattr(blend, "os", SimpleNamespace(path=ntpath))
    monkeypatch.setattr(blend, "Path", windows_path)
    blend.BlendRecord([blend.Member(member, is_local=True)]).save(
        tmp_path / "blend.json", windows_path(r"C:\runs\blend")
    )
    assert json.loads((tmp_path / "blend.json").read_text())["members"][0]["model"] == stored


@pytest.mark.parametrize("scoring", ["marker", "pair"])
def test_a_head_that_was_never_trained_gives_no_answer(scoring, tiny_bert, stage, rows, cli_error, tmp_path):
    pytest.importorskip("onnxruntime")
    data = ["--train_file", rows, "--test_file", rows, "--scoring", scoring]
    first = stage("choice", tiny_bert, "first", *data, "--num_train_epochs", 0)
    second = stage("choice", first, "second", *data, "--num_train_epochs", 0)
    for folder in (first, second):
        assert "not trained with scoring" in cli_error("pick", ROW["story"], *ROW["candidates"], "--model", folder)
    assert "not trained" in cli_error("export", second, "--output_dir", tmp_path / "onnx")
    with pytest.raises(ValueError, match="not trained"):
        tf.pipeline("moral-choice", model=str(second), trust_remote_code=True)
    assert load_pipeline(second, "likelihood")(ROW)
    assert load_pipeline(stage("choice", second, "trained", *data))(ROW)


def test_nor_does_one_that_was_stored_without_a_mark_or_saved_by_a_trainer(tiny_bert, stage, rows, tmp_path):
    folder = stage("choice", tiny_bert, "stage", "--test_file", rows)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({key: config[key] for key in config if "untrained" not in key}))
    ChoiceTrainer(tiny_bert, ChoiceConfig(str(tmp_path / "saved")), read_choices(rows)).save_model()
    for each in (folder, tmp_path / "saved"):
        with pytest.raises(ValueError, match="not trained with scoring 'marker'"):
            load_pipeline(each)


@pytest.mark.parametrize("beside", ["nothing", "validation text", "more text"])
def test_pre_training_on_pairs_leaves_out_what_the_next_stage_is_tested_on(beside, tiny_bert, stage, tmp_path):
    pairs = write_jsonl(
        tmp_path / "pairs.jsonl", [pair | {"story": pair["story"][:90]} for pair in sample_pairs("en")[:30]]
    )
    texts = write_jsonl(tmp_path / "texts.jsonl", [{"text": "The sun rose over the hill."}])
    more = {"nothing": [], "validation text": ["--validation_file", texts], "more text": [texts]}[beside]
    first = stage("continual", tiny_bert, "first", "--train_file", pairs, *more, "--max_steps", 1)
    second = stage("choice", first, "second", "--train_file", pairs, "--task", "cpt", "--max_steps", 1)
    assert json.loads((second / "stage.json").read_text())["warnings"] == []


@pytest.mark.parametrize(
    ("count", "moral", "flags"), [(30, "So.", ["--text_column", "story"]), (2, "So.", []), (30, "", [])]
)
def test_pairs_that_no_later_stage_will_split_are_all_read(count, moral, flags, tiny_bert, stage, tmp_path):
    pairs = [{"story": pair["story"][:90], "moral": moral} for pair in sample_pairs("en")[:count]]
    folder = stage("continual", tiny_bert, "c", "--train_file", write_jsonl(tmp_path / "pairs.jsonl", pairs), *flags)
    assert json.loads((folder / "stage.json").read_text())["rows"]["train"] == count


def test_evaluating_on_training_rows_says_so(tiny_bert, stage, rows, cli, tmp_path):
    folder = stage("choice", tiny_bert, "c", "--train_file", rows, "--scoring", "embedding")
    partly = write_jsonl(tmp_path / "partly.jsonl", choice_rows(8, start=9))
    (tmp_path / "blend.json").write_text(
        json.dumps({"format_version": 1, "members": [{"model": "c", "is_local": True}]})
    )
    for model, flags in ((folder, []), (folder, ["--morals"]), (tmp_path, [])):
        assert json.loads(cli("evaluate", model, partly, *flags)).get("seen_in_training") == 3
        assert "3 of 8 stories" in cli.stderr
    unseen = write_jsonl(tmp_path / "unseen.jsonl", choice_rows(5, start=30))
    assert "seen_in_training" not in cli("evaluate", folder, unseen)


def test_every_answer_says_whether_its_story_was_cut(tiny_gpt2, cli, tmp_path):
    short, wanted = ["--max_seq_length", 128], [False, True]
    rows = write_jsonl(tmp_path / "rows.jsonl", [row | {"label": 0} for row in (ROW, LONG)])
    stories = write_jsonl(tmp_path / "stories.jsonl", [{"story": row["story"], "moral": "Run."} for row in (ROW, LONG)])
    bank, output = tmp_path / "bank.txt", tmp_path / "out.jsonl"
    bank.write_text("Run.\nBe kind.\n")
    for name, *flags in (
        ["predict", rows],
        ["predict", stories, "--morals", bank],
        ["evaluate", rows],
        ["evaluate", stories, "--morals", bank],
        ["write", stories, "--ranker", "overlap", "--num_samples", 2],
    ):
        output.unlink(missing_ok=True)
        cli(name, tiny_gpt2, *flags, *short, "--output", output)
        assert [row.get("cut") for row in read_jsonl(output)] == wanted, flags
        if name != "evaluate":
            cli(name, tiny_gpt2, *flags, *short, "--output", tmp_path / "out.csv")
            assert "cut" in (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()[0].split(",")
    for kind, data in (("choice", rows), ("generation", stories)):
        cli(kind, "--model_name_or_path", tiny_gpt2, "--test_file", data, *short, "--output_dir", tmp_path / kind)
        assert [row["cut"] for row in read_jsonl(tmp_path / kind / "test_predictions.jsonl")] == wanted
    for choose in (
        load_pipeline(tmp_path / "choice"),
        tf.pipeline("moral-choice", str(tmp_path / "choice"), trust_remote_code=True),
    ):
        assert [ranking[0]["cut"] for ranking in choose([ROW, LONG])] == wanted
    write = load_writer(tmp_path / "generation", ranker="overlap")
    assert [written[0]["cut"] for written in write([ROW["story"], LONG["story"]])] == wanted
    assert "read only part" in cli("pick", LONG["story"], *LONG["candidates"], "--model", tiny_gpt2, *short)


def test_a_blends_answer_is_cut_only_if_a_member_that_was_asked_cut_it(tiny_gpt2, tmp_path):
    members = [{"model": "overlap"}, {"model": str(tiny_gpt2), "is_local": True}]
    stored = {"format_version": 1, "members": members, "cascade": {"weights": [1, 0], "gate": 0.9}}
    (tmp_path / "blend.json").write_text(json.dumps(stored))
    choose, settled = load_pipeline(tmp_path, max_seq_length=128), LONG | {"candidates": ["A fox ran away.", "Wait."]}
    in_doubt = LONG | {"candidates": ["Be kind.", "Wait."]}
    assert [ranking[0].get("cut") for ranking in choose([settled, in_doubt, ROW])] == [False, True, False]
    assert [choose.suggest(row["story"], ROW["candidates"])[0]["cut"] for row in (ROW, LONG)] == [False, True]


def test_shared_words_keep_no_stories(tmp_path):
    (tmp_path / "blend.json").write_text(json.dumps({"format_version": 1, "members": [{"model": "overlap"}]}))
    choose, draw = load_pipeline(tmp_path), random.Random(0)
    words = " ".join(pair["story"] for pair in sample_pairs("en")).split()
    choose(ROW)
    tracemalloc.start()
    try:
        for _ in range(50):
            choose(ROW | {"story": " ".join(draw.choices(words, k=600))})
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 200_000
