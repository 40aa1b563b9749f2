"""Jobs that are killed, and jobs in several processes."""

import json
import shutil
import signal

import pytest
import torch
from safetensors.torch import load_file, save_file

from hf_storal import load_pipeline, load_writer
from hf_storal.inference.open import pipeline_identity
from hf_storal.inference.pickers.blend_record import BLEND_FILE, BlendRecord, Member
from tests.rows import choice_rows, read_jsonl, write_jsonl
from tests.stages import processes
from tests.stages.killed_run import run_until_killed

IDS = [f"{number:03}" for number in range(140)]  # two whole batches and a part


@pytest.fixture(scope="module")
def command(tiny_t5, tmp_path_factory):
    rows = [row | {"id": own} for own, row in zip(IDS, choice_rows(70) * 2, strict=True)]
    rows[70]["candidates"] = ["be kind " * 600, "be wise"]  # which only the model refuses
    rows[3]["story"] = ""
    path = write_jsonl(tmp_path_factory.mktemp("jobs") / "rows.jsonl", rows)
    return ["predict", tiny_t5, path, "--on_error", "skip", "--keep", "id", "--output"]


def test_a_killed_job_resumes_in_two_processes_to_the_output_of_one(command, cli, tmp_path):
    whole, output = tmp_path / "whole.jsonl", tmp_path / "out.jsonl"
    cli(*command, whole)
    assert [row["id"] for row in read_jsonl(whole)] == [own for own in IDS if own not in ("003", "070")]
    assert "0/139 [00:00<?" in cli.stderr and "skipped 2 of 140 rows" in cli.stderr

    killed = processes.start(run_until_killed, "hf_storal.store.journal:Journal.add", 2, *command, output)
    assert processes.exit_code(killed) == -signal.SIGKILL and not output.exists()

    _, said = processes.run_as_two(tmp_path, *command, output)
    assert said.count("resuming after 64 of 139 rows") == said.count("line 71: ") == 1
    assert output.read_bytes() == whole.read_bytes() and not list(tmp_path.glob("*.resume"))


def test_a_models_identity_follows_its_weights_members_and_settings(tiny_bert, tmp_path):
    model = shutil.copytree(tiny_bert, tmp_path / "model")

    def identities(weight=1.0, **settings):
        BlendRecord([Member(str(model), None, weight, True)]).save(tmp_path / BLEND_FILE, tmp_path)
        return {pipeline_identity(str(folder), **settings) for folder in (model, tmp_path)}

    before = identities()
    (model / "notes.txt").write_text("mine")
    assert identities() == before and len(identities(2.0) & before) == 1 and not identities(prompt="So") & before
    weights = load_file(model / "model.safetensors")
    save_file({name: weight + 1 for name, weight in weights.items()}, model / "model.safetensors")
    assert not identities() & before


def test_a_process_gets_the_device_that_it_asks_for(tiny_gpt2, monkeypatch):
    monkeypatch.setattr("transformers.pipelines.base._is_torch_distributed_initialized", lambda: True)
    writer = load_writer(tiny_gpt2, device="meta")
    assert load_pipeline(tiny_gpt2, device="meta").picker.engine.network.device == torch.device("meta")
    monkeypatch.setattr("hf_storal.inference.writer.pipeline.open_picker", lambda name, options: options)
    assert writer.model.device == writer.ranker().device == torch.device("meta")


def test_top_k_lists_a_rows_own_candidates_only_on_request(tiny_bert, cli, rows, tmp_path):
    assert "suggestions" not in cli("predict", tiny_bert, rows)
    assert {
        len(json.loads(line)["suggestions"]) for line in cli("predict", tiny_bert, rows, "--top_k", 2).splitlines()
    } == {2}
    for name in ("evaluate", "evaluate", "predict"):
        cli(name, tiny_bert, rows, "--output", tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_text("utf-8-sig").startswith("id,row,")
