"""Grids, dry runs, and workers that share a run."""

import re

import pytest
import yaml
from transformers import PreTrainedModel

from hf_storal.cli import main
from hf_storal.errors import UserError
from hf_storal.evaluation.summary import summarize
from hf_storal.recipes.recipe import Overrides, load_recipe
from tests.rows import choice_rows, write_jsonl
from tests.stages import processes
from tests.stages.idle_kind import idle_kinds  # noqa: F401


@pytest.fixture
def write(tiny_bert, tmp_path):
    for name, start in (("texts", 30), ("train", 0), ("valid", 10), ("test", 20), ("new", 50)):
        write_jsonl(tmp_path / f"{name}.jsonl", choice_rows(4, start=start))

    def write(top=None, **changes):
        stages = {
            "plain": {"kind": "choice"},
            "t": {"kind": "continual", "train_file": "texts.jsonl"},
            "after": {"kind": "choice", "parent": "t", "baseline": "plain"},
        }
        stages = {name: stages.get(name, {}) | changes.get(name, {}) for name in stages | changes}
        choice = {"train_file": "train.jsonl", "validation_file": "valid.jsonl", "test_file": "test.jsonl"}
        defaults = {"model_name_or_path": str(tiny_bert), "max_steps": 1, "eval_strategy": "no", "choice": choice}
        path = tmp_path / "recipe.yaml"
        path.write_text(yaml.safe_dump({"defaults": defaults, "stages": stages, **(top or {})}, sort_keys=False))
        return path

    return write


def steps_of(path, **overrides):
    return {step.entry.folder: step for step in load_recipe(path, "run", Overrides(**overrides)).steps}


def test_a_parents_grid_multiplies_its_children_and_a_childs_shares_its_parent(write):
    steps = steps_of(write({"seeds": [1, 2]}, t={"grid": {"dropout": [0, 0.5]}}, after={"grid": {"lora_r": [1, 2, 4]}}))
    assert len(steps) == 2 * (1 + 2 + 6)
    step = steps["after@lora_r=4,t.dropout=0.5-seed2"]
    assert (step.stage.model, step.stage.config.lora_r, step.stage.config.dropout) == (
        "run/t@dropout=0.5-seed2",
        4,
        None,
    )
    assert (step.entry.grid_of, step.entry.baseline, step.parent.stage.config.dropout) == ("after", "plain", 0.5)


def test_the_recipes_grid_moves_together_in_the_stages_that_take_it(write):
    steps = steps_of(write({"grid": {"scoring": ["pair", "marker"], "dropout": [0, 0.5]}}))
    assert len(steps) == 4 + 2 + 4
    step = steps["after@dropout=0.5,scoring=pair"]
    assert (step.entry.parent, step.entry.baseline) == ("t@dropout=0.5", "plain@dropout=0.5,scoring=pair")
    steps = steps_of(write({"grid": {"model_name_or_path": ["a/Big", "b/Big", "a/big"]}}))
    assert [step.chain[0].stage.model for name, step in steps.items() if "after" in name] == ["a/Big", "b/Big", "a/big"]
    assert not any("/" in name for name in steps)


def test_a_stages_own_axis_is_crossed_with_the_recipes_of_the_same_key(write):
    steps = steps_of(write({"grid": {"dropout": [0, 0.5]}}, after={"grid": {"dropout": [0, 0.5]}}))
    cells = {name: step for name, step in steps.items() if step.entry.grid_of == "after"}
    found = {name: (step.stage.config.dropout, step.parent.stage.config.dropout) for name, step in cells.items()}
    assert found == {f"after@dropout={a},earlier.dropout={b}": (a, b) for a in (0, 0.5) for b in (0, 0.5)}


def test_cells_that_validate_on_other_rows_have_no_winner(write, cli, tmp_path):
    path = write(plain={"grid": {"validation_file": ["valid.jsonl", "new.jsonl"]}})
    assert "The grid of plain: no winner" in cli("run", path, "--only", "plain", "--output_dir", tmp_path / "run")


def test_flags_take_the_place_of_an_axis_and_paths_lie_beside_the_recipe(write, tmp_path):
    path = write(plain={"grid": {"dropout": [0, 0.5], "train_file": ["train.jsonl", ["train.jsonl", "new.jsonl"]]}})
    steps = [step for step in steps_of(path, everywhere={"dropout": 0.1}).values() if step.entry.grid_of]
    assert [step.stage.data.paths["train"][-1] for step in steps] == [
        str(tmp_path / f"{n}.jsonl") for n in ("train", "new")
    ]
    recipe = load_recipe(path)
    assert [len(recipe.select([name])) for name in ("plain", "plain@dropout=0,*")] == [4, 2]


def test_a_blend_has_a_cell_for_each_of_its_members(write):
    blend = {"kind": "blend", "members": ["plain:marker", "overlap"], "validation_file": "valid.jsonl"}
    step = steps_of(write(plain={"grid": {"dropout": [0, 0.5]}}, mix=blend))["mix@plain.dropout=0.5"]
    assert step.stage.config.members == ["run/plain@dropout=0.5:marker", "overlap"]


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"learning_rat": [1]}, "did you mean"),
        ({"learning_rate": 0.1}, "a list of values"),
        ({"learning_rate": []}, "a list of values"),
        ({"learning_rate": [1, 1]}, "a value twice"),
        ({"learning_rate": [1, "fast"]}, "invalid float"),
        ({"seed": [1, 2]}, "give them as `seeds`"),
        ({"parent": ["t"]}, "shapes the tree"),
        (["learning_rate"], "must hold lines"),
        ({key: list(range(1000)) for key in ("lora_r", "lora_alpha", "max_steps")}, "at most 5,000"),
    ],
)
def test_a_bad_grid_is_named(write, grid, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        load_recipe(write(after={"grid": grid}))


@pytest.mark.usefixtures("idle_kinds")
def test_a_grid_grows_and_takes_a_new_test_set_without_redoing_a_stage(write, cli, tmp_path):
    def run(rates, *flags):
        path = write({"seeds": [1, 2]}, after={"grid": {"learning_rate": rates}})
        before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("run/*/model.safetensors")}
        run.output = cli("run", path, "--output_dir", tmp_path / "run", "--only", "after", *flags)
        assert all(path.stat().st_mtime_ns == stamp for path, stamp in before.items())
        return len(list(tmp_path.glob("run/*/model.safetensors"))) - len(before)

    assert (run([0.1]), run([0.001, 0.1])) == (4, 2)
    tests = ["--set", f"after.test_file={tmp_path / 'new.jsonl'}"]
    run([0.001, 0.1], *tests, "--dry_run")
    assert run.output.count("to score") == 4 and "to run" not in run.output
    assert run([0.001, 0.1], *tests) == 0


def test_a_dry_run_draws_the_tree_and_counts_its_steps(write, cli, tmp_path):
    path = write({"seeds": [1, 2]}, after={"grid": {"max_steps": [3, 5]}})
    heading, _, *lines = cli("run", path, "--dry_run", "--output_dir", tmp_path / "run").splitlines()
    assert "8 stages" in heading and "4 settings and 2 seeds" in heading and "20 training steps" in heading
    names = ["plain-seed1", "t-seed1", "  after@max_steps=3-seed1", "  after@max_steps=5-seed1"]
    assert [re.match(r" *\S+", line)[0] for line in lines[:4]] == names
    assert not (tmp_path / "run").exists()


def test_a_dry_run_names_everything_that_is_missing(write, capsys, tmp_path, tiny_bert):
    (tmp_path / "bare").mkdir()
    for path in tiny_bert.glob("*.json"):
        (tmp_path / "bare" / path.name).write_bytes(path.read_bytes())
    recipe = write(
        plain={"model_name_or_path": "./no/such/model", "test_file": ["test.jsonl", "absent.csv", "gone.csv"]},
        t={"model_name_or_path": "bare"},
        after={"optim": "adamw_bnb_8bit"},
        cloze={"kind": "transfer", "dataset_name": "story-cloze"},
        later={"kind": "transfer", "dataset_name": "mnli"},
        dotted={"kind": "transfer", "dataset_name": "./mine"},
        mix={"kind": "blend", "members": ["plain", "./no/member"], "validation_file": "valid.jsonl"},
    )
    assert main(["run", str(recipe), "--dry_run", "--output_dir", str(tmp_path / "run")]) == 1
    plan, error = capsys.readouterr()
    assert plan.count("to run") == 7
    causes = ["no/such/model", "absent.csv: no such file", "no weights", "bitsandbytes", "story-cloze", "no/member"]
    assert [cause for cause in causes if cause not in error.splitlines()[-1]] == [] and "later" not in error
    assert [error.count(name) for name in ("absent.csv", "gone.csv", "'./mine'")] == [1, 1, 1]


def test_a_dry_run_checks_a_childs_rows_with_no_weights_loaded(write, cli, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(PreTrainedModel, "from_pretrained", None)
    flags = ["--dry_run", "--output_dir", str(tmp_path / "run")]
    cli("run", write(), *flags)
    assert main(["run", str(write(after={"max_seq_length": 16})), *flags]) == 1
    assert re.search("stage after: .*train.jsonl, row 1: the candidates", capsys.readouterr().err)


def test_a_dry_run_warns_of_a_missing_folder_that_looks_like_a_hub_id(write, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    stages = {name: {"kind": "transfer", "dataset_name": f"{name}/mine"} for name in ("data", "owner")}
    cli("run", write(**stages), "--dry_run", "--output_dir", tmp_path / "run")
    assert "data/mine: no such folder" in cli.stderr and "owner/mine" not in cli.stderr


@pytest.mark.parametrize("workers", [1, 2, 3, 50])
def test_the_shares_hold_every_stage_and_repeat_only_ancestors(write, workers):
    recipe = load_recipe(write({"seeds": [1, 2]}, after={"grid": {"lora_r": [1, 2, 4]}}))
    shares = [[step.entry.folder for step in recipe.share(recipe.steps, at, workers)] for at in range(workers)]
    every = sum(shares, [])
    assert set(every) == {step.entry.folder for step in recipe.steps}
    assert all(every.count(name) == 1 for name in every if not name.startswith("t-"))


@pytest.mark.parametrize("shard", ["3/2", "1/0", "2", "a/b"])
def test_a_bad_shard_is_refused(write, cli_error, shard):
    assert "--shard is I/N" in cli_error("run", write(), "--shard", shard)


def test_two_workers_at_once_train_a_shared_parent_once_and_the_grid_has_a_winner(write, cli, tmp_path):
    path = write(t={"max_steps": 30}, after={"grid": {"learning_rate": [0.1, 0.001]}})
    command = ["run", str(path), "--output_dir", str(tmp_path / "run"), "--only", "after"]
    files = [tmp_path / f"{n}.log" for n in (1, 2)]
    workers = [processes.start(processes.run_logged, log, *command, "--shard", f"{log.stem}/2") for log in files]
    codes, logs = list(map(processes.exit_code, workers)), [log.read_text("utf-8") for log in files]
    assert codes == [0, 0], logs
    assert "".join(logs).count("continual stage on") == 1 and [log.count("choice stage on") for log in logs] == [1, 1]
    assert len(summarize(tmp_path / "run").stages) == 3
    table = cli(*command)
    assert cli.stderr.count("already finished") == 3
    (winner,) = summarize(tmp_path / "run").winners
    assert f"{winner} wins on the validation rows." in table and f"{winner} (grid winner)" in table
