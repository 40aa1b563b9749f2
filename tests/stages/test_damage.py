"""Nothing of the user's is lost, and nothing damaged passes for whole."""

import contextlib
import resource
import shutil
import tarfile
from pathlib import Path

import pytest

from hf_storal import ChoiceTrainer
from hf_storal.cli import main
from hf_storal.store.inventory import INVENTORY_FILE
from tests.hub.stages import contents_of
from tests.rows import assert_same_weights, choice_rows, read_jsonl, write_jsonl
from tests.safety.stages import stopping_at

RELEASED = Path(__file__).parents[1] / "released" / "23e0699.tar.xz"


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@contextlib.contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(scope="module")
def original(tiny_t5, tmp_path_factory):
    """A command without its folder, the stage that it makes, and the same stage stopped after five of six steps."""
    home = tmp_path_factory.mktemp("original")
    rows = write_jsonl(home / "rows.jsonl", choice_rows(8))
    command = f"choice --model_name_or_path {tiny_t5} --train_file {rows} --test_file {rows} --learning_rate 0.01"
    command = f"{command} --per_device_train_batch_size 4 --output_dir".split()
    assert main([*command, str(home / "whole")]) == 0
    with stopping_at(5):
        assert main([*command, str(home / "stopped")]) == 130
    return command, home / "whole", home / "stopped"


@pytest.fixture
def finished(original, tmp_path):
    return shutil.copytree(original[1], tmp_path / "stage")


@pytest.mark.parametrize("has_inventory", [True, False])
def test_redoing_keeps_the_users_files_whatever_their_names(original, finished, cli, has_inventory):
    if not has_inventory:
        (finished / INVENTORY_FILE).unlink()
    own = [
        "backbone.py",
        "loading.py",
        "vocab.txt",
        "pytorch_model.bin",
        "checkpoint-9/x",
        "runs/a/events.out.tfevents.1",
    ]
    for name in [*own, "validation_predictions.jsonl", "README.md"]:
        (finished / name).parent.mkdir(exist_ok=True, parents=True)
        (finished / name).write_text("mine")
    cli(*original[0], finished, "--validation_file", original[0][4])
    kept = {name for name, content in contents_of(finished).items() if content == b"mine"}
    assert kept == {*own, "set-aside/1/README.md", "set-aside/1/validation_predictions.jsonl"}
    cli("continual", *original[0][1:], finished)
    assert {path.name for path in finished.glob("*.py")} == {"backbone.py", "loading.py"}
    assert not list(finished.glob("*_predictions.jsonl"))


@pytest.mark.parametrize(
    "name", ["model.safetensors", "tokenizer.json", "stage.json", "test_predictions.jsonl", "rows"]
)
def test_a_damaged_stage_is_refused_by_its_readers_and_mended_by_a_rerun(original, finished, cli, cli_error, name):
    predictions = finished / "test_predictions.jsonl"
    if name == "rows":
        name = write_jsonl(predictions, read_jsonl(predictions)[1:]).name
    else:
        cut(finished / name)
    for command in ("report", "leaderboard", "push"):
        assert name in cli_error(command, finished)
    assert name in cli_error("compare", finished, original[1])
    weights_written = (finished / "model.safetensors").stat().st_mtime_ns
    cli(*original[0], finished)
    assert "already finished" not in cli.stderr
    assert ((finished / "model.safetensors").stat().st_mtime_ns == weights_written) == (name == predictions.name)
    assert_same_weights(finished, original[1])
    assert predictions.read_text() == (original[1] / predictions.name).read_text()
    cli("report", finished)


def test_an_edited_card_is_no_damage_and_a_report_needs_no_weights(original, finished, cli):
    (finished / "README.md").write_text("mine")
    cli(*original[0], finished)
    assert "already finished" in cli.stderr
    (finished / "model.safetensors").unlink()
    cli("report", finished)


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.pt", "trainer_state.json", INVENTORY_FILE])
def test_a_damaged_point_gives_way_to_the_one_before(original, cli, tmp_path, name):
    folder = shutil.copytree(original[2], tmp_path / "stage")
    cut(folder / "checkpoint-4" / name)
    cli(*original[0], folder)
    assert "resuming from checkpoint-2" in cli.stderr
    assert_same_weights(folder, original[1])
    assert not list(folder.glob("checkpoint-*"))


def test_damage_is_seen_in_what_was_stored_without_an_inventory(cli, tmp_path, monkeypatch):
    with tarfile.open(RELEASED) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    cut(Path("run/plain-seed1/tokenizer.json"))
    cli("run", "recipe.yaml", "--output_dir", "run")
    assert cli.stderr.count("already finished") == 4 and "tokenizer.json damaged" in cli.stderr
    assert not Path("run/report.md").exists()


def test_a_redone_stage_leaves_no_old_report_or_events(original, cli, tmp_path):
    command = [*original[0], tmp_path / "stage", "--report_to", "tensorboard"]
    cli(*command)
    cli("report", tmp_path / "stage")
    old = [path.rename(path.with_name("events.out.tfevents.0")) for path in list(tmp_path.rglob("events.out.*"))]
    cli(*command, "--seed", 1)
    assert len(list(tmp_path.rglob("events.out.*"))) == len(old) == 2 and not any(path.exists() for path in old)
    assert not list(tmp_path.rglob("report.*"))


def test_a_failed_write_names_its_file_and_leaves_the_earlier_one(original, finished, cli, cli_error, tmp_path):
    output = tmp_path / "picks.jsonl"
    commands = {
        output: ["predict", finished, original[0][4], "--output", output],
        finished / "report.html": ["report", finished],
    }
    for path, command in commands.items():
        cli(*command)
        before = contents_of(tmp_path)
        with files_limited_to(path.stat().st_size // 2):
            assert f"{path}: could not be written" in cli_error(*command)
        assert contents_of(tmp_path) == before


@pytest.mark.parametrize(
    ("flags", "room", "name"),
    [(["--save_strategy", "no"], 0.5, "model.safetensors"), ([], 0.5, "checkpoint-2/model"), ([], 1.2, "checkpoint-2")],
)
def test_a_stage_that_runs_out_of_room_says_where_and_can_go_on(original, cli, cli_error, tmp_path, flags, room, name):
    command = [*original[0], tmp_path / "stage", *flags]
    with files_limited_to(int(room * (original[1] / "model.safetensors").stat().st_size)):
        message = cli_error(*command)
    assert str(tmp_path / "stage" / name) in message and "could not be written" in message
    cli(*command)
    assert_same_weights(tmp_path / "stage", original[1])


@pytest.mark.parametrize("text", ["[" * 100_000, '{"id": ' + "9" * 5000 + "}", "[]"], ids=["deep", "long", "list"])
def test_monstrous_json_is_refused(finished, cli_error, tmp_path, text):
    (tmp_path / "a.jsonl").write_text(text)
    assert "a.jsonl, line 1" in cli_error("compare", tmp_path / "a.jsonl", tmp_path / "a.jsonl")
    for name, command in (("stage.json", ["report"]), ("config.json", ["app"])):
        (finished / name).write_text(text)
        assert name in cli_error(*command, finished)


@pytest.mark.parametrize("name", ["all_results.json", "trained_on.npy", "heads.py", "trainer_state.json"])
def test_a_lost_file_that_needs_no_training_costs_none(original, finished, cli, name, monkeypatch):
    (finished / name).unlink()
    monkeypatch.setattr(ChoiceTrainer, "train", None)
    cli(*original[0], finished)
    assert name == "trainer_state.json" or (finished / name).read_bytes() == (original[1] / name).read_bytes()
    assert_same_weights(finished, original[1])
