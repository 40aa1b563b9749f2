"""A recipe is trained and pushed, and then used by a process that has neither this package nor a cache."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml
from datasets import Dataset
from huggingface_hub import ModelCard
from transformers import AutoModel

from hf_storal.cli import main
from hf_storal.data.bundled import sample_pairs
from hf_storal.hub.cards import RESULTS_FILE
from tests.hub import without_package
from tests.hub.client import use_loopback_hub
from tests.hub.server import READ_TOKEN, TOKEN, Repo
from tests.hub.stages import contents_of

SAMPLE = {"dataset_name": "storal-zh", "sample": True}
SHORT = {"max_steps": 2, "max_train_samples": 16, "max_eval_samples": 8}
CHOOSER = "user/chain-cpt"
# The stages that are used without the package: each one's folder, and the class that loads it.
MODELS = {
    "user/chain-t": ("run/t", "AutoModelForSeq2SeqLM"),
    "user/chain-match": ("run/match", "AutoModelForSequenceClassification"),
    CHOOSER: ("run/cpt", "AutoModel"),
    "user/again": ("again", "AutoModelForSeq2SeqLM"),
    "user/longlm-t": ("longlm-t", "AutoModelForSeq2SeqLM"),
    "user/longlm-cpt": ("longlm-cpt", "AutoModel"),
    "user/bert-t": ("bert-t", "AutoModelForMaskedLM"),
    "user/bert-match": ("bert-match", "AutoModelForSequenceClassification"),
    "user/bert-cpt": ("bert-cpt", "AutoModelForMultipleChoice"),
    "user/gpt-t": ("gpt-t", "AutoModelForCausalLM"),
    "user/gpt-match": ("gpt-match", "AutoModelForSequenceClassification"),
    "user/gpt-cpt": ("gpt-cpt", "AutoModel"),
}


def write_inputs(folder, base):
    pairs = sample_pairs("zh")[:8]
    rows = [
        {"text": pair["story"], "text_pair": pairs[index - index % 2]["moral"], "label": ["fits", "other"][index % 2]}
        for index, pair in enumerate(pairs)
    ]
    (folder / "match.jsonl").write_text("\n".join(map(json.dumps, rows)))
    stages = {
        "t": {"kind": "continual", **SAMPLE, "dataset_config_name": "unlabeled"},
        "match": {"kind": "transfer", "parent": "t", "train_file": str(folder / "match.jsonl")},
        "cpt": {"kind": "choice", "parent": "match", **SAMPLE, "dataset_config_name": "cpt"},
    }
    recipe = {"description": "Three stages", "defaults": {"model_name_or_path": str(base), **SHORT}, "stages": stages}
    (folder / "chain.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))


def stage_command(kind, model, output_dir, **data):
    settings = {"model_name_or_path": model, "output_dir": output_dir, **SHORT, **data}
    return [kind, *(f"--{name}={value}" for name, value in settings.items()), "--push_to_hub"]


@pytest.fixture(scope="module")
def pushed(tmp_path_factory, tiny_t5, tiny_longlm, tiny_bert, tiny_gpt2):
    folder = tmp_path_factory.mktemp("pushed")
    write_inputs(folder, tiny_t5)
    with use_loopback_hub(folder / "home") as hub:
        hub.models["lab/bert"] = Repo(files=contents_of(tiny_bert))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HF_TOKEN", "")
            flags = ["--push_to_hub", "--hub_private_repo", "--hub_token", TOKEN]
            assert main(["run", str(folder / "chain.yaml"), f"--output_dir={folder / 'run'}", *flags]) == 0
        logins = hub.calls["whoami"]
        text, cpt, pref = ({**SAMPLE, "dataset_config_name": config} for config in ("unlabeled", "cpt", "pref"))
        for kind, model, name, data in [
            ("choice", CHOOSER, "pref", pref),
            ("continual", CHOOSER, "again", text),
            ("continual", tiny_longlm, "longlm-t", text | {"decoder_start_token_id": 1, "first_sentinel": 1}),
            ("choice", "user/longlm-t", "longlm-cpt", cpt),
            ("continual", "lab/bert", "bert-t", text),
            ("transfer", "user/bert-t", "bert-match", {"train_file": folder / "match.jsonl"}),
            ("choice", "user/bert-match", "bert-cpt", cpt),
            ("continual", tiny_gpt2, "gpt-t", text),
            ("transfer", "user/gpt-t", "gpt-match", {"train_file": folder / "match.jsonl"}),
            ("choice", "user/gpt-match", "gpt-cpt", cpt),
        ]:
            assert main(stage_command(kind, model, folder / name, **data)) == 0
        assert main(["data", "build", "storal-zh", "--sample", f"--output_dir={folder / 'data'}", "--push_to_hub"]) == 0
        yield SimpleNamespace(hub=hub, folder=folder, logins=logins)


@pytest.fixture(scope="module")
def seen(pushed, tmp_path_factory):
    home = tmp_path_factory.mktemp("elsewhere")
    manual = Path(__file__).parents[2] / "docs" / "serving.md"
    request = {
        "models": {name: auto_class for name, (_, auto_class) in MODELS.items()},
        "folders": {name: str(pushed.folder / MODELS[name][0]) for name in list(MODELS)[:3]},
        "chooser": CHOOSER,
        "manual": manual.read_text(encoding="utf-8").replace("runs/mine", CHOOSER),
    }
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= pushed.hub.environment(home)
    command = [sys.executable, "-P", without_package.__file__]
    done = subprocess.run(command, cwd=home, env=environment, input=json.dumps(request), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def card_of(pushed, name):
    return ModelCard(pushed.hub.models[name].files["README.md"].decode())


def test_a_recipe_pushes_each_stage_once_and_privately(pushed):
    repos = {name: repo for name, repo in pushed.hub.models.items() if name.startswith("user/chain")}
    assert list(repos) == list(MODELS)[:3]
    assert {(repo.private, repo.commits) for repo in repos.values()} == {(True, 1)}
    assert pushed.logins == 1


def test_no_token_is_written_and_no_story_or_local_path_is_uploaded(pushed):
    assert not any(TOKEN.encode() in content for content in contents_of(pushed.folder).values())
    stories = [pair["story"][:20] for pair in sample_pairs("zh")]
    secrets = [TOKEN, str(pushed.folder.parent), *stories, *(json.dumps(story)[1:-1] for story in stories)]
    for name in [*MODELS, "user/pref"]:
        for path, content in pushed.hub.models[name].files.items():
            assert not [secret for secret in secrets if secret.encode() in content], f"{name}/{path}"


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_gives_the_same_logits_without_the_package(pushed, seen, name):
    folder, auto_class = MODELS[name]
    expected = without_package.logits_of(pushed.folder / folder, auto_class, trust_remote_code=False)
    assert len(set(expected)) > 1
    assert seen["logits"][name] == pytest.approx(expected, abs=1e-5)


def test_the_pipeline_ranks_by_those_logits(seen):
    probabilities = torch.tensor(seen["logits"][CHOOSER]).softmax(-1)
    assert [entry["index"] for entry in seen["ranking"]] == probabilities.argsort(descending=True).tolist()
    assert [entry["score"] for entry in seen["ranking"]] == pytest.approx(
        sorted(probabilities.tolist())[::-1], abs=1e-5
    )


def test_the_usage_examples_run(pushed, seen):
    for name in MODELS:
        assert f'checkpoint = "{name}"' in card_of(pushed, name).text and seen["examples"][name]
    assert "'candidate': '遇到困难要动脑筋。'" in seen["examples"][CHOOSER]
    assert seen["examples"]["user/chain-match"] in ("fits", "other")
    assert "<extra_id_1>" in card_of(pushed, "user/longlm-t").text
    assert seen["local_examples"] == {name: seen["examples"][name] for name in list(MODELS)[:3]}
    assert "'score'" in seen["manual"] and "tensor([[" in seen["manual"]


def test_the_data_set_loads_without_the_package(pushed, seen):
    assert seen["rows"] == Dataset.from_parquet(str(pushed.folder / "data/cpt/test.parquet")).to_list()


def test_with_the_package_a_hub_id_needs_no_remote_code(pushed):
    assert type(AutoModel.from_pretrained(CHOOSER)).__module__.startswith("hf_storal.models.")


def test_a_stage_that_starts_from_a_hub_id_shows_the_whole_chain(pushed):
    card = card_of(pushed, "user/pref")
    table = card.text.partition("## How it was made")[2].partition("## Data")[0]
    rows = [line.split(" | ") for line in table.splitlines() if line[2:3].isdigit()]
    assert [(row[1], row[3].split()[0]) for row in rows] == [
        ("continual", "storal-zh/unlabeled"),
        ("transfer", "unnamed-data"),
        ("choice", "storal-zh/cpt"),
        ("choice", "storal-zh/pref"),
    ]
    assert card.data.base_model is None
    assert card_of(pushed, "user/bert-cpt").data.base_model == "lab/bert"


def test_results_reach_the_card_and_the_leaderboard(pushed, capsys):
    files = pushed.hub.models[CHOOSER].files
    results = json.loads(files["all_results.json"])
    listed = [result.metric_value for result in card_of(pushed, CHOOSER).data.eval_results]
    assert listed == [results["eval_accuracy"], results["test_accuracy"]]
    assert RESULTS_FILE not in files
    assert main(["leaderboard", str(pushed.folder / "run"), "user/bert-cpt"]) == 0
    tables = capsys.readouterr().out.split("## ")[1:]
    assert len(tables) == 2 and all("user/bert-cpt" in table and "run/cpt" in table for table in tables)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--hub_token", "hf_wrong"], "rejected the token"),
        (["--hub_token", READ_TOKEN], "read-only"),
        ([], "is public"),
    ],
)
def test_a_push_that_cannot_work_stops_before_training(pushed, tiny_t5, tmp_path, capsys, monkeypatch, flags, cause):
    monkeypatch.setitem(pushed.hub.models, "lab/chain-cpt", Repo(private=False))  # the recipe's last stage
    out = tmp_path / "out"
    for command in [
        ["run", str(pushed.folder / "chain.yaml"), f"--output_dir={out}", "--namespace=lab", "--push_to_hub"],
        stage_command("choice", tiny_t5, out, **SAMPLE, dataset_config_name="cpt", hub_model_id="lab/chain-cpt"),
    ]:
        assert main([*command, *flags]) == 1
        assert cause in capsys.readouterr().err.splitlines()[-1]
        assert contents_of(out).keys() <= {".hf-storal.lock"}


def test_a_stage_whose_upload_fails_is_kept_for_a_later_push(pushed, tiny_bert, tmp_path, capsys):
    out = tmp_path / "kept"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(pushed.hub.faults, "commit", "drop")
        assert main(stage_command("choice", tiny_bert, out, **SAMPLE, dataset_config_name="cpt")) == 1
    assert capsys.readouterr().err.splitlines()[-1].endswith(f"hf-storal push {out}")
    assert main(["push", str(out)]) == 0
    assert pushed.hub.models["user/kept"].files["model.safetensors"] == (out / "model.safetensors").read_bytes()
