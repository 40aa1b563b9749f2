import pytest
import yaml
from filelock import FileLock

from hf_storal.recipes.planning import describe_plan
from hf_storal.recipes.recipe import bundled_names, load_recipe
from hf_storal.recipes.state import Rows
from hf_storal.store.records import RunRecord, StageRecord
from tests.rows import choice_rows, write_jsonl
from tests.stages.idle_kind import idle_kinds  # noqa: F401

BRIEF = ["--max_steps", 1, "--max_eval_samples", 3, "--eval_strategy", "no"]


@pytest.fixture
def write_recipe(tiny_t5, tmp_path):
    write_jsonl(tmp_path / "texts.jsonl", choice_rows(6, start=30))
    write_jsonl(tmp_path / "train.jsonl", choice_rows(6))
    write_jsonl(tmp_path / "test.jsonl", choice_rows(4, start=10))

    def write(top=None, **changes):
        stages = {
            "after": {"kind": "choice", "parent": "t", "baseline": "plain"},
            "t": {"kind": "continual", "train_file": "texts.jsonl"},
            "plain": {"kind": "choice"},
        }
        stages = {name: settings | changes.get(name, {}) for name, settings in stages.items()}
        choice = {"train_file": "train.jsonl", "test_file": "test.jsonl"}
        defaults = {"model_name_or_path": str(tiny_t5), "max_steps": 1, "scoring": "marker", "choice": choice}
        path = tmp_path / "recipe.yaml"
        path.write_text(yaml.safe_dump({"defaults": defaults, "stages": stages, **(top or {})}, sort_keys=False))
        return ["run", path, "--output_dir", tmp_path / "run"]

    return write


@pytest.fixture
def trained(cli, tmp_path):
    """Runs a command, and returns the stages whose weights it wrote."""

    def stamps():
        return {path.parent.name: path.stat().st_mtime_ns for path in tmp_path.glob("run/*/model.safetensors")}

    def run(*command):
        before = stamps()
        cli(*command)
        return {name for name, stamp in stamps().items() if before.get(name) != stamp}

    return run


@pytest.mark.parametrize("name", bundled_names())
def test_every_bundled_recipe_parses_and_plans(name, tmp_path):
    recipe = load_recipe(name, tmp_path / "run")
    assert describe_plan(recipe, recipe.steps, Rows()).count("to run") == len(recipe.steps) > 1
    assert not (tmp_path / "run").exists()


def test_the_papers_recipes_have_every_row_of_their_tables():
    first = [step.entry for step in load_recipe("storal-zh").steps if step.entry.published]
    models = ("BERT", "RoBERTa", "RoBERTa-T", "T5", "T5-T", "T5-TD", "T5-TD+")
    assert sorted((e.model, e.task) for e in first) == sorted((m, task) for m in models for task in ("CPT", "PREF"))
    assert sum(step.entry.published is not None for step in load_recipe("transbert").steps) == 25


def test_the_papers_recipe_runs_on_a_longlm_look_alike_but_only_if_told_to_take_other_data(
    tiny_longlm, cli, cli_error, tmp_path
):
    command = ["run", "storal-zh", "--output_dir", tmp_path, "--only", "t5-td+-*", "--sample", *BRIEF]
    command += ["--set", f"t5-t.model_name_or_path={tiny_longlm}", "--per_device_train_batch_size", 2]
    assert "not the official data" in cli_error(*command)
    table = cli(*command, "--require_official", "false")
    assert "T5-TD+" in table and "sample data" in table and "71.9" not in table


def test_the_demo_runs_and_picks_a_moral(tiny_t5, tiny_bert, cli, tmp_path):
    models = ["--set", f"en-t.model_name_or_path={tiny_t5}", "--set", f"zh-t.model_name_or_path={tiny_bert}"]
    models += ["--set", f"en-likelihood.model_name_or_path={tiny_t5}"]
    output = cli("run", "demo", "--output_dir", tmp_path, *models, "--max_train_samples", 4, *BRIEF)
    assert output.count("A new story") == 2
    cli("report", tmp_path)
    assert "Chinese PREF" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.usefixtures("idle_kinds")
def test_only_what_changed_is_redone(write_recipe, trained, cli, tmp_path):
    assert trained(*write_recipe()) == {"t", "after", "plain"}
    assert trained(*write_recipe(t={"logging_steps": 5, "row": "renamed"})) == set()
    assert trained(*write_recipe(t={"learning_rate": 0.01})) == {"t", "after"}
    assert trained(*write_recipe(t={"learning_rate": 0.01}, after={"seed": 1})) == {"after"}
    write_jsonl(tmp_path / "texts.jsonl", choice_rows(6, start=40))
    command = write_recipe(t={"learning_rate": 0.01}, after={"seed": 1})
    assert [line.endswith("finished") for line in cli(*command, "--dry_run").splitlines()[2:]] == [False, False, True]
    assert trained(*command) == {"t", "after"}


@pytest.mark.usefixtures("idle_kinds")
def test_a_moved_run_is_still_finished(write_recipe, cli, tmp_path):
    command = write_recipe()
    cli(*command)
    cli(*command[:-1], (tmp_path / "run").rename(tmp_path / "moved"))
    assert cli.stderr.count("already finished") == 3


@pytest.mark.usefixtures("idle_kinds")
def test_a_result_of_an_older_parent_leaves_the_table(write_recipe, trained, tmp_path):
    assert trained(*write_recipe(), "--only", "after") == {"t", "after"}
    assert trained(*write_recipe(t={"learning_rate": 0.01}), "--only", "t") == {"t"}
    assert [entry.name for entry in RunRecord.load(tmp_path / "run").stages] == ["t", "plain"]


@pytest.mark.usefixtures("idle_kinds")
def test_each_seed_has_a_chain_of_its_own(write_recipe, trained, tmp_path):
    command = write_recipe({"seeds": [1, 2]})
    assert trained(*command) == {f"{name}-seed{seed}" for name in ("t", "after", "plain") for seed in (1, 2)}
    step = next(step for step in load_recipe(command[1], tmp_path).steps if step.entry.folder == "after-seed2")
    assert (step.stage.config.seed, step.stage.model) == (2, str(tmp_path / "t-seed2"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"learning_rat": 1}, "did you mean 'learning_rate'"),
        ({"learning_rate": "fast"}, "invalid float"),
        ({"objective": "mlm"}, "unknown setting 'objective'"),
        ({"parent": "nobody"}, "is not a stage"),
        ({"parent": "after"}, "own ancestors"),
        ({"kind": "chose"}, "kind must be"),
        ({"test_file": "absent.jsonl"}, "absent.jsonl"),
        ({"max_seq_length": 16}, "row 1: the candidates"),
        ({"scoring": "nli"}, "entailment"),
        ({"metric_for_best_model": "f1"}, "accuracy or loss"),
        ({"report_to": "nowhere"}, "report_to"),
        ({"per_device_train_batch_size": 0}, "at least 1"),
    ],
)
def test_a_mistake_in_a_late_stage_stops_the_run_before_any_training(write_recipe, cli_error, tmp_path, change, cause):
    assert cause in cli_error(*write_recipe(after=change))
    assert not list(tmp_path.glob("run/*/"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stages:\n  a: {kind: choice}\n  a: {kind: choice}", "line 3"),
        ("stages: [", "broken YAML"),
        ("", "expected"),
        ("description: 2026-13-45", "month"),
        ("description: &a [*a]", "refers to itself"),
        ("description: " + "[" * 5000 + "]" * 5000, "nested over"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(5000)), "nested over"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "multiply"),
        (
            "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(12)),
            "multiply",
        ),
        (
            "stages:\n"
            + "".join(f" s{n}: {{kind: choice, parent: s{n + 1}}}\n" for n in range(999))
            + " s999: {kind: choice}",
            "at most 100",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_broken_yaml_is_named(cli_error, tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    assert cause in cli_error("run", tmp_path / "recipe.yaml")


def test_a_folder_that_is_foreign_or_in_use_is_refused(write_recipe, cli_error, tmp_path):
    command = write_recipe()
    assert "did not make it" in cli_error(*command[:-1], tmp_path)
    (tmp_path / "run").mkdir()
    with FileLock(tmp_path / "run" / ".hf-storal.lock"):
        assert "another run" in cli_error(*command)


def test_stages_may_differ_in_precision(write_recipe, trained):
    assert trained(*write_recipe(t={"bf16": True}), "--only", "after") == {"t", "after"}


@pytest.mark.usefixtures("idle_kinds")
def test_a_result_on_older_rows_leaves_the_table(write_recipe, trained, tmp_path):
    command = write_recipe()
    trained(*command)
    write_jsonl(tmp_path / "train.jsonl", choice_rows(6, start=60))
    assert trained(*command, "--only", "after") == {"after"}
    assert [entry.name for entry in RunRecord.load(tmp_path / "run").stages] == ["t", "after"]


def test_no_epochs_means_no_training_unless_the_stage_itself_asks_for_steps(write_recipe, cli, tmp_path):
    cli(*write_recipe(plain={"num_train_epochs": 0}), "--only", "plain", "--max_steps", 2)
    assert "train" not in StageRecord.load(tmp_path / "run/plain").rows
    recipe = yaml.safe_load((tmp_path / "recipe.yaml").read_text())
    cli(*write_recipe({"defaults": recipe["defaults"] | {"num_train_epochs": 0}}, t={"max_steps": 1}), "--only", "t")
    assert "train_loss" in StageRecord.load(tmp_path / "run/t").results


@pytest.mark.usefixtures("idle_kinds")
def test_a_report_lasts_only_as_long_as_it_is_current(write_recipe, cli, tmp_path):
    cli(*write_recipe(), "--only", "plain")
    cli("report", tmp_path / "run")
    cli(*write_recipe(), "--only", "plain")
    assert (tmp_path / "run/report.md").exists()
    cli(*write_recipe(plain={"seed": 1}), "--only", "plain")
    assert not list(tmp_path.glob("run/report.*")) and "report was out of date" in cli.stderr
