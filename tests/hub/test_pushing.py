import logging
import random
import shlex
import time

import pytest
from huggingface_hub.utils import validate_repo_id

from hf_storal.cli import main
from hf_storal.errors import UserError
from hf_storal.hub.pushing import check_credentials, check_destination, push_stage, stage_repo_id
from hf_storal.hub.repository import RECEIPTS_FILE, repo_name
from hf_storal.store.records import Provenance
from tests.hub.server import READ_TOKEN, TOKEN, Repo
from tests.hub.stages import accuracy, contents_of, make_run_record, make_stage

pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture
def stage(tmp_path):
    return make_stage(tmp_path / "my stage")


def test_only_the_checkpoint_goes_up_in_one_commit(hub, stage):
    checkpoint = contents_of(stage)
    for name in [
        "test_predictions.jsonl",
        "test_answers.csv",
        "trained_on.npy",
        "trainer_state.json",
        "training_args.bin",
        "optimizer.pt",
        ".hf-storal.json",
        "my_script.py",
        "notes.txt",
        "checkpoint-2/model.safetensors",
    ]:
        (stage / name).parent.mkdir(exist_ok=True)
        (stage / name).write_text("private")
    assert push_stage(stage) == "user/my-stage"
    repo = hub.models["user/my-stage"]
    assert repo.files == checkpoint | {"README.md": repo.files["README.md"]}
    assert (repo.commits, repo.private) == (1, True)


def test_the_pushed_card_names_the_repository_and_keeps_the_users_additions(hub, stage):
    card = (stage / "README.md").read_text(encoding="utf-8") + "\nThanks to 老师.\n"
    (stage / "README.md").write_text(card, encoding="utf-8-sig", newline="\r\n")
    before = contents_of(stage)
    push_stage(stage, "lab/model")
    pushed = hub.models["lab/model"].files["README.md"].decode()
    assert set(pushed.splitlines()) - set(card.splitlines()) == {'checkpoint = "lab/model"'}
    assert pushed.endswith("Thanks to 老师.\n")
    assert contents_of(stage).items() > before.items()


def test_overwriting_removes_stale_files_and_leaves_the_users_own(hub, stage, tmp_path):
    push_stage(stage, "model")
    repo = hub.models["user/model"]
    own = {"LICENSE": b"mine", "heads.py": b"mine", "pytorch_model.bin": b"mine", ".eval_results/another.yaml": b"[]"}
    repo.files |= own | {"model-00001-of-00002.safetensors": b"old", "vocab.txt": b"old"}
    repo.files |= {"network.py": b"from .older import Layer\n", "older.py": b""}
    later = make_stage(tmp_path / "later", results={})
    (later / "model.safetensors").write_text("other weights")
    push_stage(later, "model", overwrite=True)
    assert repo.files.keys() == contents_of(later).keys() - {RECEIPTS_FILE} | own.keys()
    assert repo.commits == 2


def test_a_later_push_removes_only_what_this_folder_pushed(hub, stage):
    repo = hub.models[push_stage(stage)]
    repo.files["chat_template.jinja"] = b"mine"
    (stage / "spiece.model").unlink()
    push_stage(stage)
    assert "spiece.model" not in repo.files and repo.files["chat_template.jinja"] == b"mine"

    (stage / "chat_template.jinja").write_text("another")
    with pytest.raises(UserError, match="chat_template.jinja was changed"):
        push_stage(stage)


def test_a_push_whose_receipt_is_lost_or_damaged_is_known_by_its_content(hub, tmp_path):
    stage = make_stage(tmp_path / "own", data=Provenance("stories.csv"))
    repo = hub.models[push_stage(stage)]
    pushed = dict(repo.files)
    for receipt in ("{", '{"format_version": 1, "repositories": {"user/own": {"files": {}, "card": ""}}}'):
        (stage / RECEIPTS_FILE).write_text(receipt)
        push_stage(stage)
        assert repo.files == pushed


@pytest.mark.parametrize(("rows", "is_same"), [({"train": 8, "test": 100}, True), ({"test": 100}, False)])
def test_equal_weights_show_the_same_model_only_if_the_stage_trained_them(hub, tmp_path, rows, is_same):
    push_stage(make_stage(tmp_path / "a/cpt", rows=rows))
    scored_again = make_stage(tmp_path / "b/cpt", rows=rows, results=accuracy(0.4))
    assert main(["push", str(scored_again)]) == (0 if is_same else 1)
    assert (b"| 40.0 |" in hub.models["user/cpt"].files["README.md"]) == is_same


def test_a_model_scored_again_on_other_data_leaves_no_stale_benchmark_result(hub, tmp_path):
    repo = hub.models[push_stage(make_stage(tmp_path / "a/cpt"))]
    assert ".eval_results/hf-storal.yaml" in repo.files
    push_stage(make_stage(tmp_path / "b/cpt", data=Provenance("stories.csv")))
    assert ".eval_results/hf-storal.yaml" not in repo.files


def test_a_record_edited_on_the_hub_is_not_replaced(hub, stage):
    repo = hub.models[push_stage(stage)]
    repo.files["stage.json"] = repo.files["stage.json"].replace(b"none stated", b"MIT")
    with pytest.raises(UserError, match="stage.json was changed there"):
        push_stage(stage)


def test_a_key_that_both_sides_add_to_the_cards_header_is_not_pushed_twice(hub, stage):
    hub.models["user/new"] = Repo(True, {"README.md": b"---\nlanguage: fr\n---\n"})
    with pytest.raises(UserError, match="edited on the Hub"):
        push_stage(stage, "new")


def test_a_run_is_checked_whole_before_any_stage_goes_up(hub, tmp_path, cli_error):
    run = make_run_record(("a", 0), ("b", 0))
    run.save(tmp_path)
    for entry in run.stages:
        make_stage(tmp_path / entry.folder)
    hub.models["user/paper-b"] = Repo(True, {"stage.json": b"{}"})
    assert "user/paper-b holds a model" in cli_error("push", tmp_path) and list(hub.models) == ["user/paper-b"]


def test_stored_results_on_data_that_is_no_benchmark_are_not_pushed(hub, tmp_path):
    stage = make_stage(tmp_path / "own", data=Provenance("stories.csv"))
    (stage / ".eval_results").mkdir()
    (stage / ".eval_results/hf-storal.yaml").write_text("- {dataset: {id: unofficial/user-0, task_id: t}, value: 1}")
    assert not any(name.startswith(".eval_results") for name in hub.models[push_stage(stage)].files)


def test_a_private_push_never_lands_in_a_public_repository(hub, stage):
    hub.models["user/open"] = Repo(private=False)
    for step in (check_destination, push_stage):
        with pytest.raises(UserError, match="user/open already exists and is public"):
            step(stage, "open", private=True)
    assert not hub.models["user/open"].files and not hub.large_files

    push_stage(stage, "closed", private=True)
    push_stage(stage, "closed")
    assert hub.models["user/closed"].private


@pytest.mark.parametrize("name", ["model.safetensors", "model.gguf", "train.csv"])
def test_a_repository_that_something_else_filled_is_not_replaced(hub, stage, name):
    files = {"README.md": b"theirs", ".gitattributes": b"", "LICENSE": b"theirs"}
    hub.models["user/theirs"], hub.models["user/new"] = Repo(True, {**files, name: b"theirs"}), Repo(True, dict(files))
    with pytest.raises(UserError, match=rf"hf-storal did not push \({name}\)"):
        push_stage(stage, "theirs", overwrite=True)
    assert hub.models["user/theirs"].files == {**files, name: b"theirs"}
    assert hub.models[push_stage(stage, "new")].files["LICENSE"] == b"theirs"


def test_checking_a_destination_creates_nothing(hub, tmp_path):
    assert check_credentials(f" {TOKEN}\n") == "user"
    assert check_destination(tmp_path / "not yet", private=True) == "user/not-yet"
    assert not hub.models


@pytest.mark.parametrize(
    ("token", "cause"),
    [(None, "needs a Hub token"), ("hf_wrong", "rejected"), (READ_TOKEN, "read-only"), ("hf_bro\nken", "copy it")],
)
def test_bad_credentials_name_the_cause_and_not_the_token(monkeypatch, token, cause):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(UserError, match=cause) as raised:
        check_credentials(token)
    assert "hf_" not in str(raised.value)


@pytest.mark.parametrize(("repo_id", "cause"), [("other/model", "only under user, lab"), ("user/4+5", "can't name")])
def test_an_impossible_id_is_refused(stage, repo_id, cause):
    with pytest.raises(UserError, match=cause):
        check_destination(stage, repo_id)


@pytest.mark.parametrize(
    ("route", "fault", "cause"),
    [
        ("whoami", 500, "HTTP 500"),
        ("create", 403, "lacks permission"),
        ("preupload", 401, "rejected the token"),
        ("batch", 403, "lacks permission"),
        ("upload", 500, "HTTP 500"),
        ("upload", "drop", "connection failed"),
        ("commit", 500, "HTTP 500"),
        ("commit", "drop", "connection failed"),
    ],
)
def test_a_failed_upload_loses_nothing_and_its_advice_works(
    hub, stage, capsys, caplog, monkeypatch, route, fault, cause
):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # between the client's own retries
    caplog.set_level(logging.INFO)
    before = contents_of(stage)
    hub.faults[route] = fault
    assert main(["push", str(stage), "--hub_model_id", "lab/model", "--hub_private_repo", "--hub_token", TOKEN]) == 1
    out, err = capsys.readouterr()
    last_line = err.splitlines()[-1]
    assert "hf-storal: error:" in last_line and cause in last_line
    assert TOKEN not in out + err + caplog.text and "Traceback" not in err
    assert contents_of(stage) == before
    assert not any(repo.files for repo in hub.models.values())

    hub.faults.clear()
    hub.models.clear()
    assert main(["push", *shlex.split(last_line.partition("hf-storal push ")[2])]) == 0
    assert hub.models["lab/model"].private and hub.models["lab/model"].files.keys() == before.keys()


@pytest.mark.parametrize("name", ["stage.json", "config.json", "model.safetensors", "README.md", "layers.py"])
def test_an_incomplete_stage_is_refused_before_a_repository_is_made(hub, stage, capsys, name):
    (stage / name).unlink()
    assert main(["push", str(stage)]) == 1
    err = capsys.readouterr().err
    assert name in err and "try again" not in err
    assert not hub.models


def test_a_run_goes_to_one_repository_for_each_finished_stage(hub, tmp_path, capsys):
    run = make_run_record(("TD", 0), ("TD+", 0), ("cpt", 1), ("cpt", 2), ("unfinished", 0))
    run.save(tmp_path)
    for entry in run.stages[:-1]:
        make_stage(tmp_path / entry.folder)
    assert main(["push", str(tmp_path), "--namespace", "lab", "--hub_private_repo"]) == 0
    expected = ["lab/paper-TD", "lab/paper-TD-plus", "lab/paper-cpt-seed1", "lab/paper-cpt-seed2"]
    assert capsys.readouterr().out.split() == list(hub.models) == expected
    assert all(repo.private for repo in hub.models.values())


def test_two_stages_never_share_a_repository():
    run = make_run_record(("a b", 0), ("A-b", 0), ("道德", 0), ("寓言", 0))
    with pytest.raises(UserError, match="rename one"):
        stage_repo_id("user", run, run.stages[0])
    assert stage_repo_id("user", run, run.stages[2]) != stage_repo_id("user", run, run.stages[3])


def test_any_name_becomes_one_that_the_hub_accepts():
    generator = random.Random(0)
    for _ in range(2000):
        pieces = generator.choices([*"a1_.-+/ 德é", ".git", "x" * 45], k=generator.randrange(9))
        validate_repo_id(f"user/{repo_name(''.join(pieces))}")
