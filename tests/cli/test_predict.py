import json

import pytest

from hf_storal import load_pipeline
from hf_storal.data.bundled import bundled_morals
from tests.rows import choice_rows, read_jsonl, write_jsonl

ROWS = choice_rows(7)


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", ROWS)


def test_predictions_keep_the_files_order_and_agree_with_evaluate(tiny_t5, cli, rows, tmp_path):
    printed = [json.loads(line) for line in cli("predict", tiny_t5, rows, "--scoring", "likelihood").splitlines()]
    pipeline = load_pipeline(tiny_t5)
    assert [row["prediction"] for row in printed] == [pipeline(row)[0]["index"] for row in ROWS]
    assert [len(row["probabilities"]) for row in printed] == [len(row["candidates"]) for row in ROWS]
    assert [row["row"] for row in printed] == list(range(1, 8))
    assert all(row["confidence"] == max(row["probabilities"]) and "unsure" not in row for row in printed)
    for _ in range(2):
        cli("predict", tiny_t5, rows, "--output", tmp_path / "out.jsonl")
    assert read_jsonl(tmp_path / "out.jsonl") == printed
    metrics = json.loads(cli("evaluate", tiny_t5, rows))
    assert metrics["accuracy"] == sum(row["prediction"] == row["label"] for row in printed) / 7
    assert metrics["ci_low"] <= metrics["accuracy"] <= metrics["ci_high"] and metrics["n"] == 7


def test_output_replaces_no_input_and_no_other_file(tiny_t5, cli_error, rows, tmp_path):
    (tmp_path / "link.jsonl").symlink_to(rows)
    assert "is an input" in cli_error("predict", tiny_t5, rows, "--output", tmp_path / "link.jsonl")
    assert "not known to be hf-storal's" in cli_error("evaluate", tiny_t5, rows, "--output", tiny_t5 / "config.json")
    assert read_jsonl(rows) == ROWS


def test_stories_without_candidates_get_morals_from_a_bank(tiny_bert, cli, tmp_path):
    stories = write_jsonl(tmp_path / "stories.jsonl", [{"story": "The fox ran."}, {"story": "狐狸跑了。"}])
    english, chinese = map(json.loads, cli("predict", tiny_bert, stories, "--scoring", "embedding").splitlines())
    assert english["candidate"] == bundled_morals("en")[english["prediction"]]
    assert chinese["candidate"] in bundled_morals("zh") and len(chinese["suggestions"]) == 5
    (tmp_path / "bank.txt").write_text("Be kind.\nBe wise.\n")
    first = json.loads(cli("predict", tiny_bert, stories, "--morals", tmp_path / "bank.txt").splitlines()[0])
    assert {choice["candidate"] for choice in first["suggestions"]} == {"Be kind.", "Be wise."}


def test_mistakes_end_in_one_line(tiny_t5, cli_error, rows, tmp_path):
    unlabelled = write_jsonl(tmp_path / "blind.jsonl", [{"story": "a fox", "candidates": ["yes", "no"]}])
    assert "label" in cli_error("evaluate", tiny_t5, unlabelled)
    assert "not a model" in cli_error("predict", tmp_path / "absent", rows)
