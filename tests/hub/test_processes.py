import os
import subprocess
import sys

import yaml

from hf_storal.store.records import StageRecord
from tests.hub.server import TOKEN
from tests.rows import choice_rows, write_jsonl


def test_two_processes_push_each_stage_in_one_commit_and_print_no_token(hub, tiny_t5, tmp_path):
    write_jsonl(tmp_path / "train.jsonl", choice_rows(4))
    stages = {"t": {"kind": "continual", "model_name_or_path": str(tiny_t5)}, "c": {"kind": "choice", "parent": "t"}}
    recipe = tmp_path / "pair.yaml"
    recipe.write_text(yaml.safe_dump({"defaults": {"train_file": "train.jsonl", "max_steps": 1}, "stages": stages}))
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = ["--nproc_per_node", 2, "-m", "hf_storal", "run", recipe, "--output_dir", tmp_path / "run"]
    run = subprocess.run(
        [*launcher, *map(str, command), "--push_to_hub", "--hub_token", TOKEN],
        env={**os.environ, "OMP_NUM_THREADS": "1", "HF_TOKEN": ""},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stderr
    assert TOKEN not in run.stdout + run.stderr
    assert StageRecord.load(tmp_path / "run" / "c").settings["processes"] == 2
    assert {name: repo.commits for name, repo in hub.models.items()} == {"user/pair-t": 1, "user/pair-c": 1}
    assert hub.calls["commit"] == 2
