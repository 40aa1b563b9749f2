"""Running a stage, report, build or export again loses nothing."""

import json
import os
import shutil
from itertools import count
from pathlib import Path

import pytest
import yaml

from hf_storal import ChoiceConfig, ChoiceTrainer, UserError, export_onnx
from hf_storal.cli import main
from hf_storal.data.files import choices
from hf_storal.inference.export import exporting
from hf_storal.recipes import recipe
from hf_storal.stages import options
from tests.rows import assert_same_weights, choice_rows, write_jsonl
from tests.safety.stages import choice, files_of, stopping_at
from tests.stages.idle_kind import idle_kinds  # noqa: F401


@pytest.fixture(scope="module")
def original(tiny_bert, tmp_path_factory):
    home = tmp_path_factory.mktemp("original")
    rows = write_jsonl(home / "rows.jsonl", choice_rows(8))
    assert main(list(map(str, choice(tiny_bert, rows, home / "stage")))) == 0
    return home


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path, dirs_exist_ok=True) / "stage"


@pytest.fixture
def command(tiny_bert, folder):
    return list(map(str, choice(tiny_bert, folder.with_name("rows.jsonl"), folder)))


@pytest.fixture
def other_reading(monkeypatch):
    """A release that reads the same file otherwise."""

    def begin():
        read = choices.read_story
        monkeypatch.setattr(choices, "read_story", lambda *args: read(*args) + " Why?")

    return begin


def test_a_rerun_that_fails_leaves_the_earlier_result_and_its_report(folder, command, cli, cli_error):
    cli("report", folder)
    before = files_of(folder)
    cli_error(*command, "--learning_rate", 1e30)
    assert files_of(folder) == before
    cli(*command)
    assert "already finished" in cli.stderr


def test_a_stopped_rerun_resumes_beside_the_earlier_result_and_then_replaces_it(folder, command, cli, tmp_path):
    before, changed = files_of(folder), [*command, "--learning_rate", "0.02"]
    with stopping_at(3):
        assert main(changed) == 130
    assert files_of(folder) == before
    cli(*command)
    cli(*changed)
    assert "resuming from checkpoint-2" in cli.stderr
    cli(*changed, "--output_dir", tmp_path / "whole")
    assert_same_weights(folder, tmp_path / "whole")
    assert {path.name for path in folder.iterdir()} == {path.name for path in (tmp_path / "whole").iterdir()}


@pytest.mark.parametrize("renames", [0, 1, 2, 20])
def test_a_new_result_that_was_cut_short_as_it_moved_in_is_finished_without_training(
    folder, command, cli, monkeypatch, renames
):
    changed, calls, replace = [*command, "--learning_rate", "0.02"], count(), os.replace
    before = files_of(folder)

    def dying(source, target):
        if Path(target).parent == folder and Path(source).parent != folder and next(calls) >= renames:
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", dying)
        assert main(changed) == 130
    monkeypatch.setattr(ChoiceTrainer, "train", None)
    assert main([*changed, "--num_train_epochs", "0"]) == 1
    cli(*changed)
    assert files_of(folder).keys() == before.keys()
    assert files_of(folder)["model.safetensors"] != before["model.safetensors"]


def test_a_stage_is_set_aside_whole_if_only_our_reading_changed(folder, command, cli, other_reading):
    before = files_of(folder)
    other_reading()
    cli(*command)
    assert files_of(folder / "set-aside/1") == before
    assert files_of(folder)["model.safetensors"] != before["model.safetensors"]
    cli("predict", folder / "set-aside/1", folder.with_name("rows.jsonl"))


@pytest.mark.usefixtures("idle_kinds")
def test_so_are_the_stages_after_it_which_the_users_own_change_replaces(tiny_bert, cli, tmp_path, other_reading):
    rows = write_jsonl(tmp_path / "rows.jsonl", choice_rows(8))
    (tmp_path / "texts.txt").write_text("\n".join(row["story"] for row in choice_rows(8, start=20)))
    first = {"kind": "choice", "model_name_or_path": str(tiny_bert), "train_file": "rows.jsonl"}
    stages = {"a": first, "b": {"kind": "continual", "parent": "a", "train_file": "texts.txt"}}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"defaults": {"max_steps": 1}, "stages": stages}))
    run = ["run", tmp_path / "recipe.yaml", "--output_dir", tmp_path / "run"]
    cli(*run)
    write_jsonl(rows, choice_rows(7))
    cli(*run)
    assert "already finished" not in cli.stderr and not list(tmp_path.glob("run/*/set-aside"))
    rows.write_bytes(rows.read_bytes().replace(b"\n", b"\r\n"))
    cli(*run)
    assert cli.stderr.count("already finished") == 2
    before = {name: files_of(tmp_path / "run" / name) for name in stages}
    other_reading()
    cli(*run)
    assert {name: files_of(tmp_path / "run" / name / "set-aside/1") for name in stages} == before


def test_so_is_one_whose_retriever_was(folder, command, tiny_gpt2, cli, tmp_path, other_reading):
    pairs = [{"source": row["story"], "target": "Be kind."} for row in choice_rows(4)]
    later = ["generation", "--model_name_or_path", tiny_gpt2, "--output_dir", tmp_path / "later", "--max_steps", 1]
    data = write_jsonl(tmp_path / "pairs.jsonl", pairs)
    later += ["--train_file", data, "--validation_file", data, "--max_target_length", 4]
    later += ["--retrieve", 1, "--retriever", folder]
    cli(*later)
    before = files_of(tmp_path / "later")
    other_reading()
    cli(*command)
    cli(*later)
    assert files_of(tmp_path / "later/set-aside/1") == before


@pytest.mark.usefixtures("idle_kinds")
def test_a_change_to_a_bundled_recipe_is_not_the_users(tiny_bert, rows, cli, tmp_path, monkeypatch):
    def run(weight_decay, *flags):
        stage = {"kind": "choice", "model_name_or_path": str(tiny_bert), "train_file": str(rows), "max_steps": 1}
        (tmp_path / "ours.yaml").write_text(yaml.safe_dump({"stages": {"a": stage | {"weight_decay": weight_decay}}}))
        cli("run", "ours", "--output_dir", tmp_path / "run", *flags)
        return files_of(tmp_path / "run/a")

    monkeypatch.setattr(recipe, "BUNDLED", tmp_path)
    before = run(0.1)
    run(0.2)
    run(0.2, "--learning_rate", 0.1)
    assert list(map(files_of, tmp_path.glob("run/a/set-aside/*"))) == [before]


@pytest.mark.usefixtures("idle_kinds")
def test_a_claim_that_does_not_say_what_was_asked_costs_no_weights(folder, command, cli):
    claim = json.loads((folder / ".hf-storal.json").read_text())
    new_keys = ("values", "commits", "contents", "judges", "requests")
    (folder / ".hf-storal.json").write_text(json.dumps({key: claim[key] for key in claim if key not in new_keys}))
    before = files_of(folder)
    for seed in (1, 2):
        cli(*command, "--seed", seed)
    assert list(map(files_of, folder.glob("set-aside/*"))) == [before]


@pytest.mark.usefixtures("idle_kinds")
def test_a_changed_default_is_noticed_and_giving_the_old_one_keeps_the_stage(folder, command, cli, monkeypatch):
    before, parser = files_of(folder), options.parser_for("choice")
    monkeypatch.setattr(next(action for action in parser._actions if action.dest == "adam_beta1"), "default", 0.5)
    monkeypatch.setitem(options.defaults_of("choice"), "adam_beta1", 0.5)
    cli(*command, "--adam_beta1", 0.9)
    assert "already finished" in cli.stderr
    cli(*command)
    assert "settings changed" in cli.stderr and files_of(folder / "set-aside/1") == before


@pytest.mark.usefixtures("idle_kinds")
def test_an_edited_report_is_set_aside(folder, command, cli):
    for number, again in enumerate((["report", folder], [*command, "--seed", 1]), 1):
        cli("report", folder)
        edited = (folder / "report.md").read_text("utf-8") + "My notes."
        (folder / "report.md").write_text(edited, "utf-8")
        cli(*again)
        assert (folder / f"set-aside/{number}/report.md").read_text("utf-8") == edited


def test_a_data_sets_edited_card_is_set_aside(cli, tmp_path):
    build = ["data", "build", "storal-en", "--sample", "--dataset_config_name", "unlabeled", "--output_dir", tmp_path]
    cli(*build)
    (tmp_path / "README.md").write_text("My licence.")
    cli(*build)
    assert [path.read_text() for path in tmp_path.glob("set-aside/1/*")] == ["My licence."]


def test_a_trainer_saves_over_its_own_files_and_no_others(folder, tiny_bert, tmp_path):
    before = files_of(folder)["model.safetensors"]
    for _ in range(2):
        ChoiceTrainer(tiny_bert, ChoiceConfig(str(tmp_path))).save_model(folder)
    assert [path.read_bytes() for path in folder.glob("set-aside/*/model.safetensors")] == [before]


def test_two_exports_never_share_a_folder(tiny_bert, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    write = exporting.write_readme

    def beside_a_second(*args):
        monkeypatch.setattr(exporting, "write_readme", write)
        with pytest.raises(UserError, match="another run is writing"):
            export_onnx(tiny_bert, tmp_path / "onnx", "likelihood")
        write(*args)

    monkeypatch.setattr(exporting, "write_readme", beside_a_second)
    export_onnx(tiny_bert, tmp_path / "onnx", "embedding")
    assert json.loads((tmp_path / "onnx/onnx_export.json").read_text())["processor"]["scoring"] == "embedding"
