"""The distill stage, and a server in a recipe."""

import json

import pytest
import yaml
from datasets import Dataset

from hf_storal import load_pipeline
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.picker import Question
from hf_storal.stages.kinds.distill import set_some_aside
from hf_storal.store.records import StageRecord
from tests.chat_server import by_length, completion, failure, message_of
from tests.rows import choice_rows, read_jsonl, write_jsonl

PAIRS = sample_pairs("en")[:20]


def teach(request):
    """It writes each fable's own moral, and picks by length."""
    if "logprobs" in request:
        return by_length(request)
    return completion(next(pair["moral"] for pair in PAIRS if pair["story"][:60] in message_of(request)))


@pytest.mark.parametrize(("student", "scoring"), [("tiny_t5", "marker"), ("tiny_bert", "embedding")])
def test_the_student_learns_the_probabilities_and_not_only_the_picks(
    student, scoring, request, server, stage, tmp_path
):
    rows = [
        {"story": "a fox ran", "candidates": ["be kind", "work hard all day"], "label": 0},  # which is not read
        {"story": "a hen sat", "candidates": ["go", "stay at home", "be wise"]},
    ]
    flags = ["--train_file", write_jsonl(tmp_path / "rows.jsonl", rows), "--teacher", server.address, "--dropout", 0]
    flags += ["--scoring", scoring, "--num_train_epochs", 30, "--learning_rate", 4e-3, "--save_strategy", "no"]
    folder = stage("distill", request.getfixturevalue(student), "student", *flags)
    found = open_picker(folder).score(list(map(Question.of, rows)))
    assert found[0].probabilities == pytest.approx([7 / 24, 17 / 24], abs=0.07)
    assert found[1].probabilities == pytest.approx([2 / 21, 12 / 21, 7 / 21], abs=0.07)
    assert len(server.requests) == 2 and StageRecord.load(folder).architecture.endswith("ForMoralChoice")


def test_stories_alone_are_taught_once_across_a_failure_and_a_second_student(
    server, stage, cli_error, tiny_bert, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_STORAL_API_KEY", "key-123")
    monkeypatch.setattr("hf_storal.stages.kinds.distill.LEAST_HELD_OUT", 1)
    monkeypatch.setattr("hf_storal.stages.kinds.distill.HELD_OUT_SHARE", 0.2)
    stories, cache, paid = write_jsonl(tmp_path / "s.jsonl", [{"story": p["story"]} for p in PAIRS]), tmp_path / "c", []

    def answer(request):
        if PAIRS[3]["story"][:60] in message_of(request):
            return completion(None, refusal="No.")
        if is_down and len(paid) >= 10:
            return failure(404)
        paid.append(message_of(request))
        return teach(request)

    server.answer, is_down = answer, True
    flags = ["--train_file", stories, "--teacher", server.address, "--teacher_cache", cache, "--scoring", "embedding"]
    assert "404" in cli_error("distill", "--model_name_or_path", tiny_bert, "--output_dir", tmp_path / "one", *flags)
    is_down = False
    folder = stage("distill", tiny_bert, "one", *flags)
    assert len(paid) == len(set(paid)) == 2 * 19  # once each: its moral, and its scores
    assert stage.results["dropped_no_moral_from_teacher"] == 1 and stage.results["teacher_agreement_n"] == 3
    assert StageRecord.load(folder).rows == {"train": 16}
    story, _, options = paid[-1].partition("\n\nWhat is the moral")
    assert sum(line[3:] in story for line in options.splitlines()[1:-1]) == 1 and "\nF. " in options

    card = (folder / "README.md").read_text()
    assert "model-labelled, by big on a server" in card and "model-written, by big on a server" in card
    assert not any(secret in card + (folder / "stage.json").read_text() for secret in ("key-123", "127.0.0.1"))

    (morals,) = cache.glob("morals-*.jsonl")
    morals.write_text(morals.read_text() + '\n{"story": "cut sh')
    tests = write_jsonl(tmp_path / "pairs.jsonl", sample_pairs("en")[50:60])
    stage("distill", tiny_bert, "two", *flags, "--story_sentences", "false", "--test_file", tests)
    assert len(paid) == 2 * 19 and stage.results["test_n"] == 10

    stage("distill", tiny_bert, "one", *flags, "--test_file", tests)  # which only scores it again
    assert StageRecord.load(folder).rows == {"train": 16, "test": 10}
    assert stage.results["dropped_no_moral_from_teacher"] == 1
    stage("distill", tiny_bert, "three", *flags, "--build_seed", 1, "--max_steps", 1)
    assert len(paid) == 3 * 19  # other rows are scored, but no moral is written again


def test_a_passage_is_held_out_with_all_its_questions(monkeypatch):
    monkeypatch.setattr("hf_storal.stages.kinds.distill.LEAST_HELD_OUT", 1)
    monkeypatch.setattr("hf_storal.stages.kinds.distill.HELD_OUT_SHARE", 0.2)
    rows = [{"story": f"{pair['story']} {ask}", "of": pair["moral"]} for pair in PAIRS for ask in ("Who?", "Why?")]
    kept, aside = set_some_aside(Dataset.from_list(rows))
    assert len(aside) == 8 and set(kept["of"]).isdisjoint(aside["of"])


def test_mistakes_are_found_before_the_teacher_is_asked(server, cli_error, tiny_bert, tiny_t5, tmp_path):
    stories = write_jsonl(tmp_path / "s.jsonl", [{"story": pair["story"]} for pair in PAIRS])
    command = ["distill", "--output_dir", tmp_path / "out", "--train_file", stories, "--model_name_or_path"]
    assert "teacher_writer" in cli_error(*command, tiny_bert, "--teacher", "overlap")
    assert "can't be trained" in cli_error(*command, server.address, "--teacher", server.address)
    long = write_jsonl(tmp_path / "t.jsonl", [{"story": "a fox", "candidates": ["be kind " * 900, "go"], "label": 0}])
    assert "t.jsonl, row 1" in cli_error(*command, tiny_t5, "--teacher", server.address, "--test_file", long)
    command += [tiny_bert, "--teacher", server.address]
    assert "typo.tsv" in cli_error(*command, "--task", "pref", "--antonyms", tmp_path / "typo.tsv")
    assert "--negatives would do nothing" in cli_error(*command, "--task", "pref", "--negatives", "lda")
    assert "--misleading plot can't be made" in cli_error(*command, "--misleading", "plot")
    assert not server.requests


def test_a_recipe_scores_a_server_and_its_stage_teaches_a_student(server, cli, tiny_gpt2, tmp_path):
    server.answer = lambda request: by_length(request, with_rivals=False)
    write_jsonl(tmp_path / "train.jsonl", choice_rows(4))
    write_jsonl(tmp_path / "test.jsonl", choice_rows(6, start=10))
    student = {"model_name_or_path": str(tiny_gpt2), "train_file": "train.jsonl", "max_steps": 1}
    stages = {
        "big": {"kind": "choice", "model_name_or_path": f"{server.address}#org/big:70b"},
        "student": {"kind": "distill", "teacher": "big", **student},
    }
    recipe, run = tmp_path / "recipe.yaml", tmp_path / "run"
    recipe.write_text(yaml.safe_dump({"defaults": {"test_file": "test.jsonl"}, "stages": stages}))
    assert "to run" in cli("run", recipe, "--output_dir", run, "--dry_run") and not server.requests
    cli("run", recipe, "--output_dir", run)
    longest = [max(map(len, row["candidates"])) for row in choice_rows(6, start=10)]
    assert [len(row["candidate"]) for row in read_jsonl(run / "big/test_predictions.jsonl")] == longest
    assert json.loads((run / "big/all_results.json").read_text())["test_rows_without_confidence"] == 6
    card = (run / "student/README.md").read_text()
    assert "model-labelled, by org/big:70b on a server" in card and "learnt only its picks" in card
    assert "big" in cli("leaderboard", run) and "0 left" in cli("run", recipe, "--output_dir", run, "--dry_run")
    assert load_pipeline(run / "big")(choice_rows(1)[0])[0]["score"] is None


def test_a_servers_stage_writes_for_a_student_and_joins_a_blend(server, cli, tiny_bert, tmp_path):
    server.answer = teach
    write_jsonl(tmp_path / "stories.jsonl", [{"story": pair["story"]} for pair in PAIRS[:8]])
    rows = [{"story": f"Story {row}.", "candidates": ["Go.", "Be kind."], "label": int(row > 0)} for row in range(8)]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    student = {"model_name_or_path": str(tiny_bert), "train_file": "stories.jsonl", "max_steps": 1}
    stages = {
        "big": {"kind": "choice", "model_name_or_path": f"{server.address}#big", "test_file": "rows.jsonl"},
        "student": {"kind": "distill", "teacher": "big", "teacher_cache": str(tmp_path / "cache"), **student},
        "both": {"kind": "blend", "members": ["big", "overlap"], "validation_file": "rows.jsonl"},
    }
    recipe, run = tmp_path / "recipe.yaml", tmp_path / "run"
    recipe.write_text(yaml.safe_dump({"stages": stages}, sort_keys=False))
    cli("run", recipe, "--output_dir", run)
    assert "model-written, by big on a server" in (run / "student/README.md").read_text()
    assert StageRecord.load(run / "both").settings["member_1"].startswith("big on a server")
    assert "0 left" in cli("run", recipe, "--output_dir", run, "--dry_run")
