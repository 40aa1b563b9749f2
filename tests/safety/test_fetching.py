"""Models on the Hub: whole or refused, at a known commit, and without the network once they are cached."""

import json
import shutil

import pytest
import transformers as tf
from huggingface_hub import constants
from huggingface_hub.utils import _http

from hf_storal import load_pipeline
from hf_storal.inference import open as loading
from tests.hub.client import use_loopback_hub
from tests.hub.server import Handler, Repo
from tests.rows import choice_rows, write_jsonl
from tests.safety.stages import choice, files_of

NAME = "lab/model"
ROWS = choice_rows(4)
MODULES = [
    {"path": "", "type": "sentence_transformers.models.Transformer"},
    {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
]


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(_http.time, "sleep", lambda seconds: None)  # between the client's tries
    with use_loopback_hub(tmp_path_factory.mktemp("hf_home")) as server:
        yield server


@pytest.fixture
def embedder(tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "embedder")
    (folder / "modules.json").write_text(json.dumps(MODULES))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    return folder


def publish(hub, folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    hub.models[NAME] = Repo(files={path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})
    return hub.models[NAME].sha


def refuse(monkeypatch, name):
    download = Handler.download
    monkeypatch.setattr(
        Handler, "download", lambda self, path: self.fail(503, "Busy") if path == name else download(self, path)
    )


@pytest.mark.parametrize(
    "name", ["modules.json", "1_Pooling/config.json", "tokenizer_config.json", "processor_config.json"]
)
def test_a_file_that_cannot_be_fetched_is_not_taken_for_absent(name, hub, embedder, stage, rows, monkeypatch):
    if name == "processor_config.json":
        embedder = stage("choice", embedder, "tuned", "--test_file", rows, "--scoring", "likelihood", "--prompt", "So")
    publish(hub, embedder)
    with monkeypatch.context() as patch:
        refuse(patch, name)
        with pytest.raises(ValueError, match=f"{NAME}: {name} could not be fetched"):
            load_pipeline(NAME)
    assert load_pipeline(NAME)(ROWS) == load_pipeline(embedder)(ROWS)


def test_offline_a_model_answers_as_online_or_not_at_all(hub, embedder, monkeypatch):
    publish(hub, embedder)
    tf.AutoTokenizer.from_pretrained(NAME), tf.AutoModel.from_pretrained(NAME)  # all but its pooling is now cached
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(ValueError, match="could not be fetched"):
            load_pipeline(NAME)
    online = load_pipeline(NAME)(ROWS)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load_pipeline(NAME)(ROWS) == online


def test_the_bundled_models_are_pinned():
    for name in ("default", "small"):
        members = [member for blend in loading.bundled_blends(name).values() for member in blend.members]
        assert all(len(getattr(member, "commit", "") or "") == 40 for member in members if not member.is_registered)


def test_a_blend_keeps_its_members_commit_and_needs_no_network_once_cached(hub, embedder, rows, cli, tmp_path):
    commit, folder = publish(hub, embedder), tmp_path / "blend"
    cli("blend", "--members", NAME, "overlap", "--validation_file", rows, "--output_dir", folder)
    stored = json.loads((folder / "blend.json").read_text())
    stored["members"][0]["weight"] = 1.0  # a random model may have earned none
    (folder / "blend.json").write_text(json.dumps(stored))
    expected = load_pipeline(folder)(ROWS)
    (embedder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    publish(hub, embedder)
    hub.calls.clear()
    assert load_pipeline(folder)(ROWS) == expected and not hub.calls
    assert json.loads((folder / "stage.json").read_text())["commits"] == {NAME: commit}


def test_a_long_job_asks_nothing_of_the_hub_for_a_member_that_it_does_not_use(hub, cli, tmp_path):
    members = [{"model": "overlap"}, {"model": NAME, "weight": 0, "commit": "a" * 40}]
    (tmp_path / "blend.json").write_text(json.dumps({"format_version": 1, "members": members}))
    cli("predict", tmp_path, write_jsonl(tmp_path / "many.jsonl", choice_rows(70)), "--output", tmp_path / "out.jsonl")
    assert not hub.calls


def test_cached_scores_are_of_one_commit(hub, embedder, rows, cli, tmp_path):
    def scores(name, *flags):
        members = ["--members", NAME, "overlap", "--validation_file", rows]
        return json.loads(cli("blend", *members, "--output_dir", tmp_path / name, *flags))

    cached = ["--scores_dir", tmp_path / "scores"]
    publish(hub, embedder)
    before = scores("blend", *cached)
    (embedder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    publish(hub, embedder)
    assert scores("blend", *cached) == scores("fresh") != before


def test_a_stage_records_its_start_and_is_set_aside_when_that_changes(
    hub, tiny_bert, tiny_roberta, rows, cli, tmp_path
):
    commit, folder = publish(hub, tiny_bert), tmp_path / "stage"
    command = choice(NAME, rows, folder, "--max_steps", 1)
    cli(*command)
    before = files_of(folder)
    assert json.loads(before["stage.json"]).get("commits") == {NAME: commit}
    hub.models[NAME].files["README.md"] = b"A new card."
    cli(*command)
    assert "already finished" in cli.stderr
    publish(hub, tiny_roberta)
    cli(*command, "--model_revision", commit)
    assert "already finished" in cli.stderr
    cli(*command)
    assert "starting model changed" in cli.stderr and files_of(folder / "set-aside/1") == before
