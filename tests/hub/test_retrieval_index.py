import shutil

import pytest

from hf_storal import load_pipeline
from hf_storal.inference.retrieval import INDEX_FILES
from hf_storal.stages.options import Stage
from tests.hub.server import Repo
from tests.hub.stages import contents_of, make_run_record
from tests.rows import choice_rows

ROW = choice_rows(1, start=20)[0]


@pytest.fixture
def train(hub, stage, rows, tiny_t5, tiny_bert):
    hub.models["lab/retriever"] = Repo(files=contents_of(tiny_bert))

    def run(retriever="lab/retriever", *more):
        flags = ["--train_file", rows, "--max_steps", 1, "--scoring", "likelihood"]
        return stage("choice", tiny_t5, "ra", *flags, "--retrieve", 2, "--retriever", retriever, *more)

    return run


def test_the_index_goes_up_only_when_asked(hub, train, cli, tmp_path):
    def identity():
        settings = {"model_name_or_path": "user/ra", "test_file": "rows.jsonl", "output_dir": str(tmp_path / "next")}
        return Stage.parse("choice", settings).published_identity

    folder = train()
    cli("push", folder, "--push_index")
    files, with_index, expected = hub.models["user/ra"].files, identity(), load_pipeline(folder)(ROW)
    assert set(INDEX_FILES) <= files.keys() and b"load_pipeline(checkpoint)" in files["README.md"]
    assert b"need not be installed" not in files["README.md"]
    assert load_pipeline("user/ra")(ROW) == expected

    cli("push", folder)
    assert "stays here without --push_index" in cli.stderr
    assert hub.models["user/ra"].files.keys().isdisjoint(INDEX_FILES)
    assert identity() != with_index and load_pipeline("user/ra")(ROW) != expected

    run = make_run_record(("ra", 1))
    shutil.copytree(folder, tmp_path / "run" / run.stages[0].folder)
    run.save(tmp_path / "run")
    assert set(INDEX_FILES) <= hub.models[cli("push", tmp_path / "run", "--push_index").strip()].files.keys()


def test_an_index_that_nobody_could_use_is_not_pushed(hub, train, cli_error, tiny_bert):
    folder = train(tiny_bert)
    assert "its retriever is a folder" in cli_error("push", folder, "--push_index")
    (folder / INDEX_FILES[1]).unlink()
    assert "no index to push" in cli_error("push", folder, "--push_index")
    assert "user/ra" not in hub.models


def test_a_stage_pushes_its_index_when_asked(hub, train):
    train("lab/retriever", "--push_to_hub")
    assert hub.models["user/ra"].files.keys().isdisjoint(INDEX_FILES)
    train("lab/retriever", "--push_to_hub", "--push_index")
    assert set(INDEX_FILES) <= hub.models["user/ra"].files.keys()
