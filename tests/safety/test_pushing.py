"""A push replaces only its own work, keeps edits made on the Hub, and publishes nothing of the user's unasked."""

import json
import re
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest
import sentencepiece
import yaml

from hf_storal import load_pipeline
from hf_storal.cli import main
from hf_storal.data.bundled import sample_pairs
from hf_storal.hub.cards import render_card
from hf_storal.stages.running import StageRecord
from tests import tiny_models
from tests.hub.client import use_loopback_hub
from tests.hub.server import Repo
from tests.rows import choice_rows, write_jsonl

MARK = "Secret"  # in every name and value that is the user's
ROWS = [row | {f"{MARK}Pupil": f"{MARK}{name}"} for row, name in zip(choice_rows(6), ["Ann", "王芳"] * 3, strict=True)]
KEPT_AT_HOME = re.compile(r"\.hf-storal.*|.*predictions\.jsonl|trained_on\.npy|trainer_state\.json")
THANKS = "Thanks to the fables' tellers.\n"


@pytest.fixture(autouse=True)
def hub(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with use_loopback_hub(tmp_path_factory.mktemp("hf_home")) as server:
        yield server


@pytest.fixture(scope="module")
def home(tmp_path_factory, tiny_bert):
    """The user's files, and a base model whose configs hold paths, as those saved by older libraries do."""
    home = tmp_path_factory.mktemp(f"{MARK}Home")
    for name in ("train", "more", "test", "class-7b"):
        write_jsonl(home / f"{MARK}-{name}.jsonl", ROWS)
    base = shutil.copytree(tiny_bert, home / f"{MARK}Base")
    for name, key in [("config.json", "_name_or_path"), ("tokenizer_config.json", "special_tokens_map_file")]:
        (base / name).write_text(json.dumps(json.loads((base / name).read_text()) | {key: str(base)}))
    return home


def command(home, folder, *flags):
    files = [home / f"{MARK}-{name}.jsonl" for name in ("train", "more", "test", "class-7b")]
    data = ["--train_file", *files[:2], "--test_file", *files[2:], "--group_by", f"{MARK}Pupil"]
    return [
        "choice",
        "--model_name_or_path",
        home / f"{MARK}Base",
        *data,
        "--max_steps",
        1,
        "--output_dir",
        folder,
        *flags,
    ]


@pytest.fixture(scope="module")
def trained(home):
    """One stage, and the same with another learning rate."""
    for name, flags in [("first", []), ("second", ["--learning_rate", 0.01])]:
        assert main(list(map(str, command(home, home / name, *flags)))) == 0
    return home / "first", home / "second"


@pytest.fixture
def cpt(trained, capsys):
    capsys.readouterr()
    return shutil.copytree(trained[0], Path("cpt"))


@pytest.fixture
def retrain(trained):
    """Leaves a folder as training it again with the other learning rate would."""
    return lambda folder: shutil.copytree(trained[1], folder, dirs_exist_ok=True)


@pytest.fixture
def stored(cpt):
    """With the card of the last release, which showed the whole record."""
    (cpt / "README.md").write_text(render_card(StageRecord.load(cpt), None), encoding="utf-8")
    return cpt


def pushed_by_last_release(folder, repo_id, private=False):
    files = {path.name: path.read_bytes() for path in folder.iterdir() if not KEPT_AT_HOME.fullmatch(path.name)}
    files["README.md"] = re.sub(rb'checkpoint = ".*', f'checkpoint = "{repo_id}"'.encode(), files["README.md"])
    return Repo(private, files)


def holds(repo, folder):
    return repo.files["model.safetensors"] == (folder / "model.safetensors").read_bytes()


def card(repo):
    return repo.files["README.md"].decode()


def edit_card(repo, old, new):
    assert old in card(repo)
    repo.files["README.md"] = card(repo).replace(old, new, 1).encode()


def leaks(repo):
    return [path for path, content in repo.files.items() if MARK.encode() in path.encode() + content]


def advice(message):
    return ["push", *shlex.split(message.rpartition("hf-storal push ")[2])]


def build(folder, *flags):
    return ["data", "build", "storal-en", "--sample", "--dataset_config_name", "cpt", "--output_dir", folder, *flags]


def test_another_model_of_the_same_name_is_not_overwritten(hub, cli, cli_error, cpt, retrain):
    repo, other = hub.models[cli("push", cpt).strip()], retrain(Path("other/cpt"))
    before = dict(repo.files)
    message = cli_error("push", other)
    assert "choose another name" in message and "--overwrite" in message and repo.files == before

    cli(*advice(message), "--overwrite")
    assert "did not push" in cli_error("push", cpt) and holds(repo, other)


def test_another_models_repository_is_refused_before_training(cli, cli_error, home, cpt):
    cli("push", cpt)
    assert "choose another name" in cli_error(*command(home, "other/cpt", "--push_to_hub"))
    assert not Path("other").exists()


def test_a_folder_pushes_again_after_moving_and_retraining(hub, cli, home, cpt):
    repo = hub.models[cli("push", cpt).strip()]
    Path("elsewhere").mkdir()
    moved, old_weights = cpt.rename("elsewhere/cpt"), repo.files["model.safetensors"]
    cli(*command(home, moved, "--seed", 1))
    cli("push", moved)
    assert holds(repo, moved) and repo.files["model.safetensors"] != old_weights
    assert not [path for path in repo.files if KEPT_AT_HOME.fullmatch(path)]


def test_a_folder_pushes_again_after_its_record_was_deleted_on_the_hub(hub, cli, cpt):
    repo = hub.models[cli("push", cpt).strip()]
    del repo.files["stage.json"]
    cli("push", cpt)
    assert "stage.json" in repo.files


def test_the_last_releases_repository_takes_its_folder_trained_again(hub, cli, home, stored):
    repo = hub.models["user/cpt"] = pushed_by_last_release(stored, "user/cpt", private=True)
    cli(*command(home, stored, "--seed", 1, "--push_to_hub"))
    assert holds(repo, stored) and "seed 1," in card(repo)


def test_another_data_set_of_the_same_name_is_not_overwritten(hub, cli, cli_error):
    cli(*build("mine", "--push_to_hub"))
    repo = hub.datasets["user/storal-en"]
    before = dict(repo.files)
    assert "choose another name" in cli_error(*build("other", "--build_seed", 1, "--push_to_hub"))
    assert repo.files == before and not Path("other").exists()

    for path in Path("mine").glob(".hf-storal-pushes*"):  # as the last release left the folder
        path.unlink()
    edit_card(repo, "# storal-en\n", f"# storal-en\n{THANKS}")
    cli(*build("mine", "--build_seed", 1, "--push_to_hub"))
    assert repo.files["cpt/test.parquet"] == Path("mine/cpt/test.parquet").read_bytes() != before["cpt/test.parquet"]
    assert card(repo).replace(THANKS, "") == Path("mine/README.md").read_text(encoding="utf-8") != card(repo)


def test_a_card_edited_on_the_hub_keeps_the_edit_and_gets_the_new_figures(hub, cli, cpt, retrain):
    repo = hub.models[cli("push", cpt).strip()]
    edit_card(repo, "---\n", "---\nlicense: mit\n")
    edit_card(repo, "## Usage\n", f"{THANKS}## Usage\n")
    cli("push", cpt)
    cli("push", retrain(cpt))
    assert "license: mit\n" in card(repo) and card(repo).count(THANKS) == 1
    fresh = card(hub.models[cli("push", cpt, "--hub_model_id", "fresh").strip()]).replace("user/fresh", "user/cpt")
    assert card(repo).replace("license: mit\n", "").replace(THANKS, "") == fresh


def test_an_edit_to_a_line_that_changed_here_too_stops_the_push(hub, cli, cli_error, cpt, retrain):
    repo = hub.models[cli("push", cpt).strip()]
    edit_card(repo, "learning_rate 3e-05", "learning_rate 3e-05 (too low)")
    before = dict(repo.files)
    message = cli_error("push", retrain(cpt))
    assert "Stage 1: learning_rate" in message and "cpt/README.md" in message and repo.files == before
    cli(*advice(message), "--overwrite")
    assert holds(repo, cpt) and "learning_rate 0.01" in card(repo)


def test_the_card_of_a_repository_made_on_the_website_stays(hub, cli, cpt):
    repo = hub.models["user/cpt"] = Repo(True, {"README.md": f"---\nlicense: mit\n---\n{THANKS}".encode()})
    cli("push", cpt)
    header = yaml.safe_load(card(repo).split("---\n")[1])
    assert header.get("license") == "mit" and "model-index" in header and THANKS in card(repo)


@pytest.mark.parametrize("by_last_release", [False, True])
def test_a_file_edited_on_the_hub_stops_a_push_before_training(hub, cli, cli_error, home, stored, by_last_release):
    if by_last_release:
        hub.models["user/cpt"] = pushed_by_last_release(stored, "user/cpt", private=True)
    else:
        cli("push", stored)
    repo = hub.models["user/cpt"]
    repo.files["config.json"] += b"\n"
    before = dict(repo.files)
    for words in (["push", stored], command(home, stored, "--seed", 1, "--push_to_hub")):
        assert "config.json was changed" in cli_error(*words)
    assert repo.files == before and holds(repo, stored)


def test_an_edit_between_the_check_and_the_commit_is_not_lost(hub, cli, cli_error, cpt, retrain):
    repo = hub.models[cli("push", cpt).strip()]
    hub.before["commit"] = lambda: edit_card(repo, "## Usage\n", f"{THANKS}## Usage\n")
    message = cli_error("push", retrain(cpt))
    assert "changed meanwhile" in message
    cli(*advice(message))
    assert holds(repo, cpt) and THANKS in card(repo)


@pytest.mark.parametrize("is_asked", [False, True])
def test_a_new_repository_is_public_only_if_asked(hub, cli, home, cpt, is_asked):
    cli("push", cpt, *(["--public"] if is_asked else []))
    rows = str(home / f"{MARK}-train.jsonl")
    flags = ["--push_to_hub", *(["--hub_private_repo", "false"] if is_asked else [])]
    cli("blend", "--members", "overlap", "--validation_file", write_easy_rows(), "--output_dir", "blend", *flags)
    stage = {"kind": "continual", "model_name_or_path": str(home / f"{MARK}Base"), "train_file": rows, "max_steps": 1}
    Path("plan.yaml").write_text(yaml.safe_dump({"stages": {"t": stage}}))
    cli("run", "plan.yaml", *flags)
    cli("push", "runs/plan", "--namespace", "lab", *(["--public"] if is_asked else []))
    expected = dict.fromkeys(["user/cpt", "user/blend", "user/plan-t", "lab/plan-t"], not is_asked)
    assert {name: repo.private for name, repo in hub.models.items()} == expected


def write_easy_rows():
    """Shared words get these right."""
    return write_jsonl(Path(f"{MARK}.jsonl"), [row | {"story": row["candidates"][row["label"]]} for row in ROWS])


def test_a_repository_that_was_made_public_on_purpose_takes_later_pushes(hub, cli, cli_error, cpt, retrain):
    cli("push", cpt, "--public", "--hub_model_id", "asked")
    cli("push", cpt, "--hub_private_repo", "--hub_model_id", "opened")
    hub.models["user/opened"].private = False
    retrain(cpt)
    for name in ("user/asked", "user/opened"):
        assert "is public" in cli_error("push", cpt, "--hub_model_id", name, "--hub_private_repo")
        cli("push", cpt, "--hub_model_id", name)
        assert holds(hub.models[name], cpt)


def test_a_repository_that_is_public_by_the_old_default_takes_no_new_model_unasked(
    hub, cli, cli_error, stored, retrain
):
    repo = hub.models["user/cpt"] = pushed_by_last_release(stored, "user/cpt")
    cli("push", stored)
    assert "--public" in cli_error("push", retrain(stored)) and not holds(repo, stored)
    cli("push", stored, "--public")
    assert holds(repo, stored)


def test_the_advice_after_a_failure_asks_for_a_public_repository_again(hub, cli, cli_error, home, cpt):
    hub.faults["create"] = 500
    message = cli_error(*command(home, cpt, "--push_to_hub", "--hub_private_repo", "false"))
    assert "--public" in advice(message)
    hub.faults.clear()
    assert not hub.models[cli(*advice(message)).strip()].private


def test_no_value_or_name_of_the_users_is_in_the_card_or_is_pushed(hub, cli, cpt):
    repo = hub.models[cli("push", cpt).strip()]
    assert leaks(repo) == [] and MARK not in (cpt / "README.md").read_text(encoding="utf-8")
    local, pushed = json.loads((cpt / "all_results.json").read_bytes()), json.loads(repo.files["all_results.json"])
    assert local[f"test_n[{MARK}Pupil={MARK}Ann]"] == 3 and StageRecord.load(cpt).results == local
    assert pushed["test-1_accuracy"] == local[f"test-{MARK}-class-7b_accuracy"]
    assert "6 of 6 test-1 stories occur" in card(repo)


def test_the_pushed_model_picks_alike_starts_a_stage_and_ranks_beside_its_folder(hub, cli, home, cpt):
    cli("push", cpt)
    assert load_pipeline("user/cpt")(ROWS) == load_pipeline(cpt)(ROWS)
    [table] = cli("leaderboard", cpt, "user/cpt").split("## ")[1:]
    assert "| 1 | cpt |" in table and "| 1 | user/cpt |" in table
    cli(*command(home, "next", "--model_name_or_path", "user/cpt", "--push_to_hub"))
    assert "| 2 (this checkpoint) |" in card(hub.models["user/next"])


def test_tasks_named_after_files_are_numbered_also_in_a_later_stage(hub, cli, home):
    Path(f"{MARK}Task").mkdir()
    texts = [{"text": row["story"], "label": ["sad", "glad"][index % 2]} for index, row in enumerate(ROWS)]
    for split in ("train", "valid"):
        write_jsonl(Path(f"{MARK}Task/{split}.jsonl"), texts)
    tasks = ["--transfer_tasks", home / f"{MARK}-train.jsonl", f"{MARK}Task", "--max_steps", 1]
    cli("transfer", "--model_name_or_path", home / f"{MARK}Base", *tasks, "--output_dir", "tasks", "--push_to_hub")
    cli(*command(home, "next", "--model_name_or_path", "tasks", "--push_to_hub"))
    assert {name: leaks(repo) for name, repo in hub.models.items()} == {"user/tasks": [], "user/next": []}
    files = hub.models["user/tasks"].files
    assert list(json.loads(files["config.json"])["id2label"].values()) == [
        "task-1: score",
        "task-2: glad",
        "task-2: sad",
    ]
    assert "eval_accuracy[task=task-2]" in json.loads(files["all_results.json"])


def test_a_writers_local_judge_retriever_and_vocabulary_are_not_named(hub, cli, home):
    base = tiny_models.make_longlm(Path(f"{MARK}LongLM"))
    Path(f"{MARK}.txt").write_text("\n".join(tiny_models.sample_lines()[:60]), encoding="utf-8")
    options = {"vocab_size": 900, "hard_vocab_limit": False, "pad_id": 3, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=f"{MARK}.txt", model_prefix=f"{base}/spiece", **options)
    flags = ["--train_file", write_jsonl(Path(f"{MARK}.jsonl"), sample_pairs("en")[:4]), "--max_steps", 1]
    flags += ["--validation_file", f"{MARK}.jsonl", "--max_target_length", 2, "--decoder_start_token_id", 1]
    flags += ["--judge", f"{home}/{MARK}Base:embedding", "--retrieve", 1, "--retriever", home / f"{MARK}Base"]
    cli("generation", "--model_name_or_path", base, *flags, "--output_dir", "writer", "--push_to_hub")
    repo = hub.models["user/writer"]
    assert leaks(repo) == []
    pushed = sentencepiece.SentencePieceProcessor(model_proto=repo.files["tokenizer.model"])
    local = sentencepiece.SentencePieceProcessor(model_file="writer/tokenizer.model")
    assert pushed.encode(ROWS[4]["story"]) == local.encode(ROWS[4]["story"])


def test_a_blend_and_a_data_set_are_pushed_without_names(hub, cli):
    data = ["--validation_file", write_easy_rows(), "--group_by", f"{MARK}Pupil"]
    cli("blend", "--members", "overlap", *data, "--output_dir", "blend", "--push_to_hub")
    source = ["--data_dir", write_jsonl(Path(f"{MARK}.jsonl"), sample_pairs("en")[:4]).resolve()]
    cli("data", "build", "storal-en", *source, "--dataset_config_name", "pairs", "--push_to_hub")
    assert leaks(hub.models["user/blend"]) == leaks(hub.datasets["user/storal-en"]) == []


def test_a_stored_folder_is_pushed_clean_with_the_edits_to_its_card(hub, cli, stored):
    path = stored / "README.md"
    assert MARK in path.read_text(encoding="utf-8")
    repo = hub.models["user/cpt"] = pushed_by_last_release(stored, "user/cpt")
    edit_card(repo, "---\n", "---\nlicense: mit\n")
    path.write_text(path.read_text(encoding="utf-8") + THANKS, encoding="utf-8", newline="\r\n")
    before = path.read_bytes()
    cli("push", stored)
    assert leaks(repo) == [] and path.read_bytes() == before
    assert "license: mit\n" in card(repo) and card(repo).endswith(THANKS) and "| test-1 |" in card(repo)


def test_a_stored_card_whose_edited_line_holds_a_name_is_refused(hub, cli, cli_error, stored):
    path = stored / "README.md"
    text = path.read_text(encoding="utf-8")
    row = next(line for line in text.splitlines() if f"{MARK}王芳" in line)
    path.write_text(text.replace(row, f"{row} Well done!"), encoding="utf-8")
    assert "Well done!" in cli_error("push", stored) and not hub.models

    path.write_text(text.replace(row, "Well done!"), encoding="utf-8")
    repo = hub.models[cli("push", stored).strip()]
    assert leaks(repo) == [] and "Well done!" in card(repo)


def test_a_name_that_the_user_writes_in_a_card_is_pushed_as_written(hub, cli, cpt):
    with (cpt / "README.md").open("a", encoding="utf-8") as file:
        file.write(f"Trained on {MARK}-train.jsonl.\n")
    assert card(hub.models[cli("push", cpt).strip()]).endswith(f"Trained on {MARK}-train.jsonl.\n")


def test_the_first_releases_folders_are_pushed_clean(hub, cli):
    with tarfile.open(Path(__file__).parents[1] / "released/23e0699.tar.xz") as archive:
        archive.extractall(filter="data")
    cli("push", "run")
    assert len(hub.models) == 5
    for name, repo in hub.models.items():
        assert not [path for path, content in repo.files.items() if re.search(rb"(rows|nli)\.jsonl", content)], name
