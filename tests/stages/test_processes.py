"""Runs that are killed, and runs in several processes."""

import json
import signal

import pytest
import yaml

from hf_storal.store.records import StageRecord
from tests.rows import assert_same_weights, choice_rows, read_jsonl, write_jsonl
from tests.stages import processes
from tests.stages.killed_run import run_until_killed


@pytest.mark.parametrize(
    ("kind", "function", "call", "flags"),
    [
        ("continual", "hf_storal.training.stage_trainer:StageTrainer.training_step", 16, []),
        ("choice", "transformers:Trainer._save_rng_state", 4, ["--use_peft"]),  # while saving
        ("generation", "hf_storal.training.stage_trainer:StageTrainer.training_step", 6, ["--max_target_length", 6]),
        ("choice", "hf_storal.stages.training_kind.final_results", 1, []),
    ],
)
def test_a_killed_run_resumes_to_the_same_weights(tiny_t5, cli, tmp_path, kind, function, call, flags):
    rows = write_jsonl(tmp_path / "rows.jsonl", choice_rows(11))
    command = [kind, "--model_name_or_path", tiny_t5, "--train_file", rows, "--validation_file", rows, *flags]
    command += ["--per_device_train_batch_size", 2, "--gradient_accumulation_steps", 2, "--learning_rate", 1e-2]
    command += ["--logging_steps", 1, "--save_steps", 1 if kind == "continual" else 2, "--max_steps", 9]
    command += ["--max_seq_length", 160, "--max_eval_samples", 4, "--output_dir"]
    cli(*command, tmp_path / "whole")
    killed = processes.start(run_until_killed, function, call, *command, tmp_path / "killed")
    assert processes.exit_code(killed) == -signal.SIGKILL
    cli(*command, tmp_path / "killed")
    assert "resuming from checkpoint-" in cli.stderr
    assert_same_weights(tmp_path / "killed", tmp_path / "whole")
    assert not list((tmp_path / "killed").glob("checkpoint-*"))
    losses = [StageRecord.load(tmp_path / name).results["train_loss"] for name in ("killed", "whole")]
    assert losses[0] == pytest.approx(losses[1])


def test_two_processes_run_a_recipe_to_the_same_weights_as_one(tiny_t5, cli, tmp_path):
    # Nine rows leave the second process without one in the last batch, and the budget gives unequal micro-batches.
    write_jsonl(tmp_path / "train.jsonl", choice_rows(9))
    write_jsonl(tmp_path / "test.jsonl", choice_rows(7, start=20))
    defaults = {"train_file": "train.jsonl", "validation_file": "test.jsonl", "dropout": 0, "num_train_epochs": 2}
    defaults |= {"optim": "sgd", "learning_rate": 0.1, "max_batch_tokens": 250}
    stages = {
        "t": {"kind": "continual", "model_name_or_path": str(tiny_t5), "objective": "mix", "max_seq_length": 48},
        "c": {"kind": "choice", "parent": "t", "test_file": "test.jsonl"},
        "r": {"kind": "choice", "parent": "t", "retrieve": 2, "retriever": str(tiny_t5), "fresh_negatives": True},
        "w": {"kind": "generation", "parent": "t", "max_target_length": 6},
    }
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(yaml.safe_dump({"defaults": defaults, "stages": stages}))
    one, two = tmp_path / "one", tmp_path / "two"
    table = cli("run", recipe, "--output_dir", one, "--per_device_train_batch_size", 4)
    printed, _ = processes.run_as_two(tmp_path, "run", recipe, "--output_dir", two, "--per_device_train_batch_size", 2)
    assert printed == table
    for name in stages:
        assert_same_weights(two / name, one / name, tolerance=1e-5)
    assert StageRecord.load(two / "c").settings["processes"] == 2
    assert json.loads((two / "c" / "all_results.json").read_text())["test_n"] == 7
    ids = [[row["id"] for row in read_jsonl(folder / "c" / "test_predictions.jsonl")] for folder in (one, two)]
    assert ids[0] == ids[1]
    written = [read_jsonl(folder / "w" / "validation_predictions.jsonl") for folder in (one, two)]
    assert [row["output"] for row in written[0]] == [row["output"] for row in written[1]]
