"""What 23e0699 stored opens, resumes and scores as it did then. That release made the archive itself."""

import json
import tarfile
from pathlib import Path

import datasets
import pytest
import torch
import transformers as tf
from safetensors.torch import load_file

from hf_storal import load_pipeline
from tests.rows import read_jsonl

ARCHIVE = Path(__file__).with_name("23e0699.tar.xz")
with tarfile.open(ARCHIVE) as opened:
    EXPECTED = json.load(opened.extractfile("./expected.json"))


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


def columns():
    rows = read_jsonl(Path("rows.jsonl"))
    return [row["story"] for row in rows], [row["candidates"] for row in rows]


def assert_close(found, expected, tolerance=1e-4):
    for row, wanted in zip(found, expected, strict=True):
        assert row[: len(wanted)] == pytest.approx(wanted, abs=tolerance)


@pytest.mark.parametrize("model", EXPECTED["probabilities"])
def test_a_model_scores_as_it_did(stored, model):
    assert_close(load_pipeline(model).probabilities(*columns()), EXPECTED["probabilities"][model])


@pytest.mark.parametrize("model", [name for name in EXPECTED["probabilities"] if name.startswith("stages")])
def test_a_checkpoint_loads_through_the_auto_classes_and_keeps_its_weight_names(stored, model, tmp_path):
    network, processor = tf.AutoModel.from_pretrained(model), tf.AutoProcessor.from_pretrained(model)
    assert_close(network(**processor(*columns())).logits.softmax(-1).tolist(), EXPECTED["probabilities"][model])
    network.save_pretrained(tmp_path)
    saved, released = (load_file(Path(folder) / "model.safetensors") for folder in (tmp_path, model))
    torch.testing.assert_close(saved, released, rtol=0, atol=0)


@pytest.mark.parametrize("model", ["stages/t5-marker_decoder", "stages/bert-likelihood", "stages/roberta-pair"])
def test_the_code_inside_a_checkpoint_works_beside_the_package(stored, model):
    pipeline = tf.pipeline("moral-choice", model=model, trust_remote_code=True)
    best = [ranking[0]["score"] for ranking in pipeline(read_jsonl(Path("rows.jsonl")))]
    assert_close([best], [list(map(max, EXPECTED["probabilities"][model]))])


@pytest.mark.parametrize("model", EXPECTED["logits"])
def test_a_middle_stage_gives_its_logits(stored, model):
    auto = {"stages/longlm-continual": tf.AutoModelForSeq2SeqLM, "stages/bert-continual": tf.AutoModelForMaskedLM}
    network = auto.get(model, tf.AutoModelForSequenceClassification).from_pretrained(model)
    inputs = tf.AutoTokenizer.from_pretrained(model)("the fox <extra_id_1> ran", return_tensors="pt")
    logits = network(**inputs, **({"labels": inputs.input_ids} if model in auto else {})).logits
    assert_close([logits.flatten().tolist()], [EXPECTED["logits"][model]])


def test_finished_stages_are_still_finished(copied, cli):
    for command in EXPECTED["commands"].values():
        results = json.loads(cli(*command.split()))
        assert "already finished" in cli.stderr, command
        assert results == json.loads(Path(command.split()[-1], "all_results.json").read_text())


@pytest.mark.parametrize("name", ["longlm-marker", "t5-nli", "bert-nli", "t5-lora"])
def test_a_stage_trained_again_from_what_was_stored_gives_the_same_model(copied, cli, name):
    cli(*EXPECTED["commands"][name].split()[:-1], "again")
    assert_close(load_pipeline("again").probabilities(*columns()), EXPECTED["probabilities"][f"stages/{name}"], 2e-3)


@pytest.mark.parametrize("name", EXPECTED["stopped"])
def test_a_stopped_stage_resumes_to_the_model_that_it_would_have_made(copied, cli, name):
    cli(*EXPECTED["stopped"][name]["command"].split())
    assert "resuming from checkpoint-5" in cli.stderr
    found = load_pipeline(f"stopped/{name}").probabilities(*columns())
    assert_close(found, EXPECTED["stopped"][name]["probabilities"], 2e-3)


def test_a_recipes_run_is_still_finished_and_reports_the_same_figures(copied, cli):
    table = cli("run", "recipe.yaml", "--output_dir", "run")
    assert cli.stderr.count("already finished") == 5
    cli("report", "run")
    accuracies = [json.loads(Path(f"run/{name}-seed1/all_results.json").read_text()) for name in ("after", "plain")]
    after, plain = (results["test_accuracy"] for results in accuracies)
    for text in (table, Path("run/report.md").read_text("utf-8")):
        assert f"{100 * after:.1f}" in text and f"{100 * (after - plain):+.1f}" in text
    assert json.loads(cli("compare", "run/after-seed1", "run/plain-seed1"))["difference"] == pytest.approx(
        after - plain
    )


def test_a_built_data_set_opens_whole(copied, cli):
    for name, config in json.loads(Path("built/provenance.json").read_text())["configs"].items():
        assert datasets.load_dataset("built", name).num_rows == config["rows"]
    flags = ["--dataset_name", "./built", "--task", "pref", "--num_train_epochs", 0, "--output_dir", "scored"]
    cli("choice", "--model_name_or_path", "stages/t5-marker", *flags)
    stored_config = json.loads(Path("built/provenance.json").read_text())["configs"]["pref"]
    assert json.loads(Path("scored/stage.json").read_text())["data"].items() >= stored_config["provenance"].items()
