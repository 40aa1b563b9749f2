"""What c7b0309 stored opens, resumes and scores as it did then. `make_fixtures.py` made it with that release."""

import csv
import json
import tarfile
from pathlib import Path

import datasets
import pytest
import torch
import transformers as tf
from safetensors.torch import load_file

from hf_storal.stages.options import defaults_of
from tests.released.stand_in_hub import files_in, use_stand_in_hub
from tests.rows import read_jsonl

ARCHIVE = Path(__file__).with_name("c7b0309.tar.xz")
with tarfile.open(ARCHIVE) as opened:
    EXPECTED = json.load(opened.extractfile("./expected.json"))


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    models = {f"{path.parent.name}/{path.name}": path for path in folder.glob("hub/*/*")}
    with use_stand_in_hub(tmp_path_factory.mktemp("hf_home"), models):
        yield folder


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def read_table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def rows_in(printed):
    return [json.loads(line) for line in printed.splitlines()]


def columns():
    rows = read_jsonl(Path("test.jsonl"))
    return [row["story"] for row in rows], [row["candidates"] for row in rows]


def assert_holds(rows, expected, tolerance=1e-4):
    """Rows may have gained keys since."""
    for row, wanted in zip(rows, expected, strict=True):
        for key, value in wanted.items():
            assert row[key] == pytest.approx(value, abs=tolerance), key


def assert_probabilities(found, model):
    for row, wanted in zip(found, EXPECTED["predictions"][model], strict=True):
        assert row[: len(wanted["probabilities"])] == pytest.approx(wanted["probabilities"], abs=1e-4)


@pytest.mark.parametrize("model", EXPECTED["predictions"])
def test_a_model_predicts_as_it_did(stored, cli, model):
    if model.startswith("onnx/"):
        pytest.importorskip("onnxruntime")
    assert_holds(rows_in(cli("predict", model, "test.jsonl")), EXPECTED["predictions"][model])


@pytest.mark.parametrize("model", EXPECTED["checkpoints"])
def test_a_checkpoint_loads_through_the_auto_classes_and_keeps_its_weight_names(stored, model, tmp_path):
    network, processor = tf.AutoModel.from_pretrained(model), tf.AutoProcessor.from_pretrained(model)
    assert_probabilities(network(**processor(*columns())).logits.softmax(-1).tolist(), model)
    network.save_pretrained(tmp_path)
    saved, released = (load_file(Path(folder) / "model.safetensors") for folder in (tmp_path, model))
    torch.testing.assert_close(saved, released, rtol=0, atol=0)


@pytest.mark.parametrize("model", ["stages/chat-options", "stages/bert-embedding"])
def test_the_code_inside_a_checkpoint_works_beside_the_package(stored, model):
    rankings = tf.pipeline("moral-choice", model=model, trust_remote_code=True)(read_jsonl(Path("test.jsonl")))
    expected = [{"index": row["prediction"], "score": row["confidence"]} for row in EXPECTED["predictions"][model]]
    assert_holds([ranking[0] for ranking in rankings], expected)


@pytest.mark.parametrize("command", EXPECTED["written"])
def test_a_writer_writes_what_it_did(stored, cli, command):
    assert_holds(rows_in(cli(*command.split())), EXPECTED["written"][command])


def test_finished_stages_are_still_finished_and_keep_their_files(copied, cli):
    for name, command in EXPECTED["commands"].items():
        before = files_in(Path("stages", name))
        assert_holds([json.loads(cli(*command.split()))], [EXPECTED["results"][name]], tolerance=0)
        assert "already finished" in cli.stderr, command
        after = files_in(Path("stages", name))
        assert [file for file in before if not file.startswith(".") and before[file] != after.get(file)] == []


def test_a_blend_fitted_again_reuses_the_stored_scores_and_finds_the_same_weights(copied, cli):
    scores = files_in(Path("scores"))
    cli(*EXPECTED["commands"]["blend"].split()[:-1], "stages/again")
    assert files_in(Path("scores")) == scores
    again, released = (read_json(f"stages/{name}/blend.json") for name in ("again", "blend"))
    assert_holds([*again["members"], again["cascade"]], [*released["members"], released["cascade"]], 2e-3)


def test_a_stage_with_groups_and_a_further_test_file_is_scored_again_without_training(copied, cli):
    weights = Path("stages/grouped/model.safetensors").read_bytes()
    command = EXPECTED["commands"]["grouped"].replace("further.jsonl", "further.jsonl echoes.jsonl")
    results = json.loads(cli(*command.split()))
    assert "only scored again" in cli.stderr and results["test-echoes_n"] == 5
    assert Path("stages/grouped/model.safetensors").read_bytes() == weights
    by_topic = {key: value for key, value in EXPECTED["results"]["grouped"].items() if "_accuracy[topic=" in key}
    assert len(by_topic) == 9
    assert_holds([results], [by_topic])


def test_a_stopped_stage_resumes_to_the_model_that_it_would_have_made(copied, cli):
    cli(*EXPECTED["stopped"]["command"].split())
    assert "resuming from checkpoint-5" in cli.stderr
    expected = [{"probabilities": row["probabilities"]} for row in EXPECTED["stopped"]["predictions"]]
    assert_holds(rows_in(cli("predict", "stopped", "test.jsonl")), expected, 2e-3)


def test_a_half_done_predict_resumes_and_ends_with_the_rows_of_a_whole_run(copied, cli):
    cli(*EXPECTED["half_done"]["command"].split())
    assert "resuming after 64 of 70 rows" in cli.stderr
    assert_holds(read_jsonl(Path("picks.jsonl")), EXPECTED["half_done"]["predictions"])
    assert not Path(".picks.jsonl.resume").exists()


def test_a_grids_run_is_still_finished_and_reports_the_same_figures(copied, cli, unpacked):
    cli("run", "recipe.yaml", "--output_dir", "run")
    assert cli.stderr.count("already finished") == 6
    Path("run/report-results.csv").unlink()
    cli("report", "run")
    assert_holds(read_table("run/report-results.csv"), read_table(unpacked / "run/report-results.csv"))
    # The old tables are known as ours. The two pages have no fingerprint, and so may have been edited.
    assert sorted(path.name for path in Path("run/set-aside").rglob("*.*")) == ["report.html", "report.md"]


def test_a_built_data_set_opens_whole(copied, cli):
    configs = read_json("built/provenance.json")["configs"]
    for name, config in configs.items():
        assert datasets.load_dataset("built", name).num_rows == config["rows"]
    flags = ["--dataset_name", "./built", "--task", "pref", "--num_train_epochs", 0, "--output_dir", "scored"]
    cli("choice", "--model_name_or_path", "stages/gpt2-embedding", *flags)
    assert read_json("scored/stage.json")["data"].items() >= configs["pref"]["provenance"].items()


@pytest.mark.parametrize("kind", EXPECTED["defaults"])
def test_the_defaults_are_those_that_stored_claims_left_out(kind):
    today, released = defaults_of(kind), EXPECTED["defaults"][kind]
    assert {name: today.get(name, "(gone)") for name in released} == released, (
        "A stored claim of format 1 holds only the settings that differed from these defaults, so changing one changes "
        "what the claim means. Read such claims against the old default first."
    )
