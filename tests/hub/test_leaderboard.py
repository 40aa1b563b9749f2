import json
from dataclasses import replace

import pytest
from datasets import Dataset

from hf_storal.cli import main
from hf_storal.data.loading import StageData
from hf_storal.evaluation.predictions import write_predictions
from hf_storal.hub.pushing import push_stage
from hf_storal.stages.scored_rows import with_scored_digests
from hf_storal.store.records import Provenance, StageRecord
from tests.evaluation.runs import prediction_rows
from tests.hub.server import Repo
from tests.hub.stages import OFFICIAL, accuracy, make_run_record, make_stage


@pytest.fixture(autouse=True)
def in_scratch_folder(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tables(capsys, *sources):
    """Each table's rows, as [rank, model, value]."""
    assert main(["leaderboard", *map(str, sources)]) == 0
    sections = capsys.readouterr().out.split("## ")[1:]
    return [[row[2:].split(" | ")[:3] for row in section.strip().splitlines()[4:]] for section in sections]


def test_runs_stages_and_hub_models_are_ranked_together(tmp_path, capsys):
    (tmp_path / "run").mkdir()
    make_run_record(("t", 0), ("a", 0), ("b", 0), ("unfinished", 0)).save(tmp_path / "run")
    make_stage(tmp_path / "run/t/0", results={"eval_loss": 3.0})
    make_stage(tmp_path / "run/a/0", results=accuracy(0.09))
    make_stage(tmp_path / "run/b/0", results=accuracy(0.6))
    make_stage(tmp_path / "alone", results=accuracy(0.6))
    repo_id = push_stage(make_stage(tmp_path / "best", results=accuracy(0.8)), private=True)
    assert tables(capsys, "run", "alone", repo_id, tmp_path / "run/a/0") == [
        [["1", "user/best", "80.0"], ["2", "run/b/0", "60.0"], ["2", "alone", "60.0"], ["4", "run/a/0", "9.0"]]
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"data": replace(OFFICIAL, name="storal-en")},
        {"data": replace(OFFICIAL, config="pref")},
        {"data": replace(OFFICIAL, origin="rebuilt")},
        {"data": replace(OFFICIAL, digest="other rows")},
        {"results": accuracy(0.7, prefix="eval")},
        {"results": accuracy(0.7, n=50)},
    ],
)
def test_unlike_results_are_never_ranked_against_each_other(tmp_path, capsys, changes):
    make_stage(tmp_path / "a")
    make_stage(tmp_path / "b", **changes)
    assert sorted(tables(capsys, "a", "b")) == [[["1", "a", "70.0"]], [["1", "b", "70.0"]]]


def test_results_that_other_tools_reported_get_a_table_of_their_own(hub, tmp_path, capsys):
    for name, value in [("other/low", 61.5), ("other/high", 72)]:
        entries = [{"dataset": {"id": "Jiann/STORAL", "task_id": "storal_zh_cpt_test"}, "value": value}]
        hub.models[name] = Repo(files={".eval_results/storal.yaml": json.dumps(entries).encode()})
    make_stage(tmp_path / "mine")
    assert tables(capsys, "other/low", "mine", "other/high") == [
        [["1", "mine", "70.0"]],
        [["1", "other/high", "72"], ["2", "other/low", "61.5"]],
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("runs/typo", "neither a folder here nor a model"),
        ("runs/deep/typo", "neither a folder here nor a model"),
        (".", "no stage.json here"),
        ("other/plain", "none of these has an accuracy"),
        ("other/record", "stage.json is not as hf-storal wrote it"),
        ("other/results", "x.yaml is not a list of results"),
    ],
)
def test_a_source_that_cannot_be_ranked_is_named(hub, capsys, source, cause):
    hub.models["other/plain"] = Repo(files={"config.json": b"{}"})
    hub.models["other/record"] = Repo(files={"stage.json": b'{"format_version": 1}'})
    hub.models["other/results"] = Repo(files={".eval_results/x.yaml": b"[{dataset: {id: a, task_id: b}, value: .nan}]"})
    assert main(["leaderboard", source]) == 1
    out, err = capsys.readouterr()
    assert not out and cause in err.splitlines()[-1]


def test_models_tested_on_the_same_rows_share_a_table_whatever_they_trained_on(tmp_path, capsys):
    test = [{"story": f"Story {n}", "candidates": ["Share.", "Hoard."], "label": 0} for n in range(3)]

    def stage(name, value, rows, is_older=False, **changes):
        data = Provenance(f"{name}.csv", digest=name)
        folder = make_stage(tmp_path / name, results=accuracy(value), **{"data": data} | changes)
        write_predictions(folder / "test_predictions.jsonl", prediction_rows(rows, [[0.6, 0.4]] * 3))
        if not is_older:
            scored = StageData("choice", {"test": Dataset.from_list(rows)}, data, None, {})
            with_scored_digests(StageRecord.load(folder), scored).save(folder)
        return folder

    stage("older", 0.5, test, is_older=True)
    pushed = push_stage(stage("new", 0.7, test[::-1]), private=True)
    older_push = push_stage(stage("twin", 0.6, test, is_older=True, data=Provenance("a", digest="older")), private=True)
    stage("relabelled", 0.9, [row | {"label": 1} for row in test])
    stage("ablated", 0.9, test, settings={"context_sentences": "4"})
    assert sorted(tables(capsys, "older", pushed, older_push, "relabelled", "ablated")) == [
        [["1", "ablated", "90.0"]],
        [["1", "relabelled", "90.0"]],
        [["1", "user/new", "70.0"], ["2", "user/twin", "60.0"], ["3", "older", "50.0"]],
    ]
