import shlex
import shutil
from dataclasses import replace

import pytest
import yaml
from datasets import Dataset, load_dataset

from hf_storal.cli import main
from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.building import build_dataset
from hf_storal.errors import UserError
from hf_storal.hub.cards import result_entries
from hf_storal.hub.datasets import push_dataset
from tests.hub.server import Repo
from tests.hub.stages import OFFICIAL, contents_of, make_record


def visible(files):
    return {name: content for name, content in files.items() if not name.startswith(".hf-storal")}


@pytest.fixture(scope="module")
def built_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "data"
    build_dataset("storal-en", SourceArguments(sample=True), folder)
    return folder


@pytest.fixture
def folder(built_once, tmp_path):
    return shutil.copytree(built_once, tmp_path / "data")


def test_a_data_set_goes_up_privately_and_loads_by_id(hub, folder):
    built = visible(contents_of(folder))
    (folder / "notes.txt").write_text("private")
    assert push_dataset(folder) == "user/storal-en"
    repo = hub.datasets["user/storal-en"]
    assert (repo.private, repo.commits) == (True, 1)
    assert repo.files == built | {"eval.yaml": repo.files["eval.yaml"]}
    rows = load_dataset("user/storal-en", "cpt")["test"]
    assert rows.to_list() == Dataset.from_parquet(str(folder / "cpt/test.parquet")).to_list()


def test_eval_yaml_lists_the_choice_tasks_under_the_ids_that_results_use(hub, folder):
    benchmark = yaml.safe_load(hub.datasets[push_dataset(folder)].files["eval.yaml"])
    assert benchmark.keys() == {"name", "description", "evaluation_framework", "tasks"}
    assert "sample data" in benchmark["description"]
    ids = {(task["config"], task["split"]): task["id"] for task in benchmark["tasks"]}
    assert ids.keys() == {(config, split) for config in ("cpt", "pref") for split in ("validation", "test")}
    [entry] = result_entries(make_record(data=replace(OFFICIAL, name="storal-en")))
    assert entry.task_id == ids["cpt", "test"]


def test_a_later_push_removes_the_configs_and_tasks_that_are_gone(hub, folder):
    push_dataset(folder)
    shutil.rmtree(folder)
    build_dataset("storal-en", SourceArguments(sample=True, dataset_config_name="unlabeled"), folder)
    built = visible(contents_of(folder))
    assert hub.datasets[push_dataset(folder, overwrite=True)].files == built


def test_a_public_repository_takes_data_only_when_asked(hub, folder, capsys):
    hub.datasets["lab/fables"] = Repo(private=False)
    command = ["push", str(folder), "--hub_dataset_id", "lab/fables"]
    assert main(command) == 1
    assert "is public" in capsys.readouterr().err and not hub.datasets["lab/fables"].files

    hub.faults["commit"] = 500
    assert main([*command, "--public"]) == 1
    hub.faults.clear()
    assert main(["push", *shlex.split(capsys.readouterr().err.partition("hf-storal push ")[2])]) == 0
    assert "cpt/test.parquet" in hub.datasets["lab/fables"].files


def test_rows_changed_after_the_build_are_not_published_under_its_card(hub, folder):
    shutil.copy(folder / "cpt/train.parquet", folder / "cpt/test.parquet")
    with pytest.raises(UserError, match="not those that the card describes"):
        push_dataset(folder)
    assert not hub.datasets


def test_the_build_command_pushes_privately(hub, tmp_path):
    assert main(["data", "build", "four-five", "--sample", "--output_dir", str(tmp_path / "out"), "--push_to_hub"]) == 0
    assert hub.datasets["user/four-five"].private
    assert hub.datasets["user/four-five"].files.keys() == visible(contents_of(tmp_path / "out")).keys()
