"""Several test sets, scoring without training, the user's columns, and TensorBoard."""

import csv
import json
import struct

import pytest
from tensorboardX.proto.event_pb2 import Event

from hf_storal.data.bundled import sample_pairs
from hf_storal.hub.cards import RESULTS_FILE
from hf_storal.stages.outputs import stage_output
from hf_storal.store.records import StageRecord
from tests.rows import choice_rows, read_jsonl, write_jsonl


def annotated(rows):
    return [{"id": f"r{at}", "genre": ["fable", "=寓言", " "][at % 3], **row} for at, row in enumerate(rows)]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "other").mkdir()
    starts = {"train": 0, "valid": 10, "test": 20, "hard": 30, "other/hard": 40}
    return {
        name: write_jsonl(tmp_path / f"{name}.jsonl", annotated(choice_rows(6, start=start)))
        for name, start in starts.items()
    }


def stamp(folder):
    return (folder / "model.safetensors").stat().st_mtime_ns


def test_test_sets_come_and_go_without_training(tiny_bert, stage, files, cli):
    def run(*names, folder="c"):
        tests = ["--test_file", *(files[name] for name in names)] if names else []
        return stage("choice", tiny_bert, folder, "--train_file", files["train"], *tests)

    folder = run()
    trained, loss = stamp(folder), stage.results["train_loss"]
    run("test", "hard", "other/hard")
    assert "only scored again" in cli.stderr and stage.results["train_loss"] == loss
    rescored, record = stage.results, StageRecord.load(folder)
    further = {split: names for split, names in record.files.items() if split.startswith("test-")}
    assert sorted(name.split("/")[-1] for (name,) in further.values()) == ["hard.jsonl"] * 2
    alone = json.loads(cli("evaluate", folder, files["other/hard"]))
    assert (rescored["test-other-hard_accuracy"], rescored["test-other-hard_n"]) == (alone["accuracy"], 6)
    assert "| test-2 |" in (folder / "README.md").read_text()
    run("test", "hard", "other/hard", folder="fresh")
    assert stage.results | {"train_runtime": 0} == pytest.approx(rescored | {"train_runtime": 0})
    run("test", "hard", "other/hard")
    assert "already finished" in cli.stderr
    run("hard")
    assert [path.name for path in folder.glob("test*")] == ["test_predictions.jsonl"]
    assert not [key for key in stage.results if key.startswith("test-")] and stamp(folder) == trained
    stage("choice", tiny_bert, "c", "--train_file", files["train"], "--validation_file", files["valid"])
    assert stamp(folder) != trained


def test_scoring_again_records_todays_data_flags(tiny_bert, stage, files, cli):
    data = ["--train_file", files["train"], "--test_file", files["test"]]
    folder = stage("choice", tiny_bert, "c", *data, "--max_eval_samples", 3)
    stage("choice", tiny_bert, "c", *data)
    assert "only scored again" in cli.stderr and "max_eval_samples" not in StageRecord.load(folder).settings
    stage("transfer", tiny_bert, "t", *data, "--group_by", "genre")
    assert "group_by has no effect in a transfer stage" in cli.stderr


def test_a_claim_from_before_test_sets_still_spares_the_training(tiny_bert, stage, files, cli):
    folder = stage("choice", tiny_bert, "c", "--train_file", files["train"])
    claim = json.loads((folder / ".hf-storal.json").read_text())
    old = {key: value for key, value in claim.items() if key not in ("training", "tests", "columns")}
    for tests in ([], ["--test_file", files["test"]]):
        (folder / ".hf-storal.json").write_text(json.dumps(old))
        stage("choice", tiny_bert, "c", "--train_file", files["train"], *tests)
        assert ("only scored again" if tests else "already finished") in cli.stderr


def test_a_named_data_set_keeps_its_own_test_split_beside_a_file(tiny_bert, stage, files, cli, cli_error, tmp_path):
    data = ["--dataset_name", "storal-en", "--sample", "--task", "cpt", "--max_steps", 1, "--test_file"]
    pairs = write_jsonl(tmp_path / "new.jsonl", sample_pairs("en")[:20])
    folder = stage("choice", tiny_bert, "c", *data, files["hard"], pairs)
    assert [stage.results[f"{prefix}_n"] for prefix in ("test", "test-hard", "test-new")] == [10, 6, 20]
    assert "test-new stories occur in what" in cli.stderr
    cli("report", folder)
    assert "## cpt, on hard" in (folder / "report.md").read_text()
    texts = write_jsonl(tmp_path / "texts.jsonl", [{"text": "A fox.", "label": n} for n in range(2)])
    assert "texts.jsonl" in cli_error("choice", "--model_name_or_path", tiny_bert, "--output_dir", folder, *data, texts)


def test_a_continual_stage_leaves_out_the_stories_of_every_test_set(tiny_bert, stage, files, tmp_path):
    corpus = write_jsonl(tmp_path / "texts.jsonl", [{"text": row["story"]} for row in choice_rows(16, start=20)])
    stage("continual", tiny_bert, "t", "--train_file", corpus, "--test_file", files["test"], files["hard"])
    assert stage.results["dropped_held_out_story"] == 12 and stage.results["test-hard_loss"] > 0


def test_predictions_keep_the_users_columns_and_are_grouped_by_them(tiny_bert, stage, files, cli, cli_error):
    data = ["--train_file", files["train"], "--test_file", files["test"], "--max_eval_samples", 5]
    folder = stage("choice", tiny_bert, "c", *data)
    trained, rows = stamp(folder), read_jsonl(folder / "test_predictions.jsonl")
    given = {row["story"].strip(): row for row in read_jsonl(files["test"])}
    assert [(row["input_id"], row["genre"]) for row in rows] == [
        (given[row["story"]]["id"], given[row["story"]]["genre"]) for row in rows
    ]
    stage("choice", tiny_bert, "c", *data, "--group_by", "Genre")
    for value, shown in (("fable", "fable"), (" ", "(blank)")):
        right = [row["prediction"] == row["label"] for row in rows if row["genre"] == value]
        assert stage.results[f"test_accuracy[Genre={shown}]"] == sum(right) / len(right)
        assert stage.results[f"test_n[Genre={shown}]"] == len(right)
    cli("report", folder, "--group_by", "id")
    with (folder / "report-groups.csv").open(encoding="utf-8-sig") as file:
        assert {"'=寓言", "fable", rows[0]["input_id"]} <= {row["value"] for row in csv.DictReader(file)}
    assert json.loads(cli("evaluate", folder, files["test"], "--group_by", "genre"))["n[genre=fable]"] == 2
    assert "(found: id, genre)" in cli_error("evaluate", folder, files["test"], "--group_by", "gender")
    assert "--group_by gender" in cli_error("report", folder, "--group_by", "gender")
    command = ["choice", "--model_name_or_path", tiny_bert, "--output_dir", folder, *data]
    assert "no such column" in cli_error(*command, "--group_by", "gender")
    assert stamp(folder) == trained


@pytest.mark.parametrize(("kind", "task"), [("choice", "cpt"), ("generation", "st2mo"), ("generation", "mo2st")])
def test_rows_built_from_pairs_keep_their_columns(tiny_t5, stage, tmp_path, kind, task):
    pairs = [{"story": pair["story"], "moral": pair["moral"], "page": at} for at, pair in enumerate(sample_pairs("en"))]
    data = ["--train_file", write_jsonl(tmp_path / "pairs.jsonl", pairs[:24]), "--task", task, "--max_steps", 1]
    folder = stage(kind, tiny_t5, "c", *data, *(["--max_target_length", 4] if kind == "generation" else []))
    for row in read_jsonl(folder / "test_predictions.jsonl"):
        assert pairs[row["page"]]["story"].endswith(row.get("story") or row["source" if task == "st2mo" else "target"])


def test_a_blend_scores_every_test_set(files, cli, tmp_path):
    write_jsonl(files["valid"], [row | {"story": row["candidates"][row["label"]]} for row in choice_rows(6)])
    flags = ["--validation_file", files["valid"], "--test_file", files["test"], files["hard"], "--group_by", "genre"]
    results = json.loads(cli("blend", "--members", "overlap", *flags, "--output_dir", tmp_path / "b"))
    assert results["test-hard_n[genre=fable]"] == 2 and "test-hard_no_story_accuracy" in results


def test_a_blends_test_sets_come_and_go_and_a_lost_file_is_mended(files, cli, tmp_path):
    write_jsonl(files["valid"], [row | {"story": row["candidates"][row["label"]]} for row in choice_rows(6)])
    folder = tmp_path / "b"
    command = ["blend", "--members", "overlap", "--validation_file", files["valid"], "--output_dir", folder]
    alone = cli(*command)
    assert json.loads(cli(*command, "--test_file", files["test"]))["test_n"] == 6
    (folder / "test_predictions.jsonl").unlink()
    cli(*command, "--test_file", files["test"])
    assert len(read_jsonl(folder / "test_predictions.jsonl")) == 6
    cli("report", folder)
    (folder / RESULTS_FILE).parent.mkdir()
    (folder / RESULTS_FILE).write_text("[]")
    stage_output(folder).adopt([RESULTS_FILE])  # as if the test rows were a benchmark's
    assert cli(*command) == alone
    assert not [path for gone in ("test_*", "report.*", "set-aside", RESULTS_FILE) for path in folder.glob(gone)]
    cli(*command)
    assert "already finished" in cli.stderr


def test_a_column_that_groups_the_rows_is_not_called_unread(tiny_bert, stage, files, cli, caplog):
    folder = stage(
        "choice", tiny_bert, "c", "--test_file", files["test"], "--group_by", "Genre", "--scoring", "embedding"
    )
    cli("evaluate", folder, files["hard"], "--group_by", "genre")
    assert "is not read" not in caplog.text
    cli("evaluate", folder, files["hard"])
    assert "'genre' is not read" in caplog.text


def scalars(folder):
    found = {}
    for path in sorted(folder.glob("runs/hf-storal/**/events.*")):
        content = path.read_bytes()
        while content:
            (size,) = struct.unpack("<Q", content[:8])
            event, content = Event.FromString(content[12 : 12 + size]), content[16 + size :]
            found |= {value.tag: (event.step, value.simple_value) for value in event.summary.value}
    return found


def test_tensorboard_gets_the_test_figures(tiny_bert, stage, files):
    data = ["--train_file", files["train"], "--report_to", "tensorboard", "--test_file", files["test"]]
    logged = scalars(stage("choice", tiny_bert, "c", *data))
    assert logged["test/accuracy"] == (2, pytest.approx(stage.results["test_accuracy"])) and "train/loss" in logged
    logged = scalars(stage("choice", tiny_bert, "c", *data, files["hard"]))
    assert logged["test/hard/loss"] == (2, pytest.approx(stage.results["test-hard_loss"])) and "train/loss" in logged
