import json
import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from datasets import load_dataset

from hf_storal.cli import main
from hf_storal.data.builders.building import BUILDERS
from hf_storal.data.builders.folder import read_built
from hf_storal.data.builders.storal import StoralEn
from tests.data.builders.rows import contents, load, pairs, with_candidates, write

SCRIPTS = Path(__file__).parents[3] / "dataset_scripts"
STOCK_LOADING = """
import json, os, sys
from datasets import load_dataset

print(json.dumps({
    "pairs": load_dataset("storal-zh").num_rows,
    "cpt": load_dataset("storal-zh", "cpt")["test"][0],
    "streamed": next(iter(load_dataset("storal-zh", "cpt", streaming=True)["test"])),
    "imported": "hf_storal" in sys.modules,
}), flush=True)
os._exit(0)  # after streaming, a pyarrow thread that outlives the interpreter now and then aborts the process
"""


def test_stock_datasets_loads_a_built_folder_in_a_new_process(capsys, monkeypatch):
    write("mine/fables.jsonl", pairs(0, 50, "zh"))
    assert main(["data", "build", "storal-zh", "--data_dir", "mine"]) == 0
    assert "storal-zh/cpt (rebuilt data, not the official benchmark): train 40," in capsys.readouterr().out
    monkeypatch.setenv("USE_TORCH", "0")  # `datasets` would spend seconds importing it
    result = subprocess.run([sys.executable, "-c", STOCK_LOADING], capture_output=True, text=True, check=True)
    row = load("choice", dataset_name="storal-zh", data_dir="mine", task="cpt").splits["test"][0]
    sizes = {"train": 40, "validation": 5, "test": 5}
    assert json.loads(result.stdout) == {"pairs": sizes, "cpt": row, "streamed": row, "imported": False}
    card = Path("storal-zh/README.md").read_text(encoding="utf-8")
    assert "unknown origin" in card and "rebuilt" in card and "Guan" not in card


def test_rebuilding_after_a_change_never_gives_the_old_rows():
    for word in ("Old", "New"):
        path = write("mine/book.txt", f"{word} words.")
        os.utime(path, (0, 0))  # the same size and time: only the content differs
        assert main(["data", "build", "four-five", "--data_dir", "mine"]) == 0
        assert load_dataset("four-five")["train"]["text"][:] == [f"{word} words."]
        assert load("continual", dataset_name="./four-five").splits["train"]["text"][:] == [f"{word} words."]


def test_rows_are_made_once_however_many_ask(monkeypatch):
    calls, make_rows = [], StoralEn._rows
    monkeypatch.setattr(StoralEn, "_rows", lambda builder: calls.append(1) or make_rows(builder))
    with ThreadPoolExecutor(3) as pool:
        loaded = list(pool.map(lambda _: load("choice", dataset_name="storal-en", sample=True, task="pref"), range(4)))
    assert len(calls) == 1
    assert all((data.provenance, data.dropped) == (loaded[0].provenance, loaded[0].dropped) for data in loaded)


def test_a_rebuild_replaces_only_its_own_files_and_a_failed_one_replaces_nothing():
    assert main(["data", "build", "four-five", "--sample"]) == 0
    notes = write("four-five/notes.txt", "mine")
    before = contents("four-five")
    assert main(["data", "build", "four-five", "--data_dir", str(write("in/a.txt", ""))]) == 1
    assert contents("four-five") == before
    assert main(["data", "build", "four-five", "--data_dir", str(write("in/a.txt", "Words."))]) == 0
    assert notes.read_text() == "mine" and not Path("four-five/en").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["four-five", "--sample", "--output_dir", "mine"], "not a data set that hf-storal built"),
        (["four-five", "--data_dir", "mine", "--output_dir", "."], "the input is in this folder"),
        (["four-five", "--sample", "--public"], "need --push_to_hub"),
        (["four-five", "--sample", "--colour"], "--colour"),
        (["4+5"], "four-five"),
    ],
)
def test_mistakes_end_in_one_line_and_write_nothing(flags, message, capsys):
    write("mine/README.txt", "Mine.")
    before = contents(".")
    assert main(["data", "build", *flags]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and contents(".") == before


@pytest.mark.parametrize("name", [name for name in BUILDERS if name not in ("story-cloze", "epic", "chengyu-zh")])
def test_each_script_builds_the_sample_and_pushes_it_privately(name, hub, monkeypatch):
    flags = ["--dataset_config_name", "pairs"] if name.startswith("storal") else []
    monkeypatch.setattr(sys, "argv", ["script", "--sample", "--push_to_hub", "--hub_dataset_id", "lab/set", *flags])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(SCRIPTS / f"{name.replace('-', '_')}.py"), run_name="__main__")
    built, repo = read_built(name), hub.datasets["lab/set"]
    assert repo.private and set(built.files) <= repo.files.keys()
    assert {config.provenance.origin for config in built.configs.values()} == {"sample"}
    assert "sample data, model-written" in repo.files["README.md"].decode()


def test_check_prints_one_json_object(capsys):
    train, test = write("a.jsonl", with_candidates(pairs(0, 5), 2)), write("b.jsonl", with_candidates(pairs(3, 6), 2))
    assert main(["data", "check", str(train), str(test)]) == 0
    assert json.loads(capsys.readouterr().out)["overlap"] == 2


@pytest.mark.parametrize(
    ("earlier", "flags", "message"),
    [
        (["--sample"], ["four-five", "--sample", "--dataset_config_name", "en"], "would remove default"),
        (["--sample"], ["storal-en", "--sample"], "holds four-five, not storal-en"),
        (["--data_dir", "in"], ["four-five", "--sample"], "holds real data"),
    ],
)
def test_a_build_never_loses_a_different_one(earlier, flags, message, capsys):
    write("in/a.txt", "Words.")
    assert main(["data", "build", "four-five", *earlier, "--output_dir", "out"]) == 0
    before = contents("out")
    assert main(["data", "build", *flags, "--output_dir", "out"]) == 1
    assert message in capsys.readouterr().err and contents("out") == before
