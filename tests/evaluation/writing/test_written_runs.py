"""Stages that write, in `compare`, the table, the report, the card and the leaderboard."""

import json
import re
import shutil
from functools import cache
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from benchmarks.keep_results import keep_stage
from hf_storal import load_pipeline
from hf_storal.evaluation.comparison import compare_files
from hf_storal.evaluation.predictions import read_predictions, write_predictions
from hf_storal.evaluation.report import results_table, write_report
from hf_storal.evaluation.writing.scoring import score_written
from hf_storal.hub.cards import RESULTS_FILE, write_card
from tests.evaluation.runs import entry, save_choice_stage, save_run
from tests.evaluation.test_report import Page
from tests.evaluation.writing.rows import moral_row, numbered, story_row
from tests.hub.stages import make_record

MARKUP = "<script>alert(1)</script> | ![x](y)\n# big"
FILE = "test_predictions.jsonl"


@cache
def scored(right, task, n, controls):
    """The first `right` outputs are the references. The others share no word with any text."""
    rows = numbered(n, moral_row if task == "st2mo" else lambda *pair: story_row(*pair, ["ran", "home"]))
    outputs = [row["target"] if at < right else MARKUP if at % 2 else "" for at, row in enumerate(rows)]
    train = [moral_row("A crow.", "Keep going")] if controls else None
    return score_written(rows, outputs, train, judge=load_pipeline("overlap"))


def save_writer(folder, right, task="st2mo", n=20, judge=None, controls=True):
    metrics, predictions = scored(right, task, n, controls)
    results = {f"test_{key}": value for key, value in metrics.items()} | {"eval_loss_before": 3.0, "test_loss": 2.5}
    record = make_record(kind="generation", method=task, results=results, settings={"judge": judge} if judge else {})
    folder.mkdir(exist_ok=True)
    record.save(folder)
    write_predictions(folder / FILE, predictions)
    return record


@pytest.fixture
def run(tmp_path):
    save_writer(tmp_path / "base-0", 5)
    save_writer(tmp_path / "tuned-0", 15)
    save_writer(tmp_path / "teller-0", 10, "mo2st", controls=False)
    save_choice_stage(tmp_path / "picker-0", 70)
    writers = [("base", "ST2MO", "late"), ("tuned", "ST2MO", "base"), ("teller", "MO2ST", "picker")]
    entries = [entry(name, kind="generation", task=task, baseline=baseline) for name, task, baseline in writers]
    save_run(tmp_path, [*entries, entry("picker", baseline="base"), entry("late")])
    return tmp_path


def lines_of(table):
    return [re.split(" {2,}", line) for line in table.splitlines()]


def test_compare_pairs_each_score(run, cli):
    found = json.loads(cli("compare", run / "tuned-0" / FILE, run / "base-0" / FILE))
    assert (found["n"], found["metric"], found["within_noise"]) == (20, "bleu_2", False)
    assert [found[key] for key in ("a", "b", "difference")] == pytest.approx([0.75, 0.25, 0.5])
    assert 0.2 < found["ci_low"] < 0.5 < found["ci_high"] < 0.8
    assert found["scores"]["matching"]["difference"] == pytest.approx(0.5 * 0.8)
    assert json.loads(cli("compare", run / "tuned-0", run / "base-0")) == found


def test_kept_results_have_no_text_and_give_the_same_figures(run, tmp_path_factory):
    kept = tmp_path_factory.mktemp("kept")
    for folder in run.glob("*-0"):
        keep_stage(folder, kept / folder.name)
    shutil.copy(run / "run.json", kept)
    assert not re.search("beast|Keep|script", (kept / "tuned-0" / FILE).read_text())
    write_predictions(kept / "base-0" / FILE, read_predictions(kept / "base-0" / FILE)[::-1])
    before, after = (compare_files(root / "tuned-0" / FILE, root / "base-0" / FILE) for root in (run, kept))
    assert before == after
    assert results_table(kept) == results_table(run)
    assert "Examples" not in write_report(kept)[0].read_text()


def test_compare_refuses_what_does_not_pair(run, cli_error):
    save_writer(run / "fewer", 5, n=10)
    (run / "broken").mkdir()
    (run / "broken" / FILE).write_text((run / "base-0" / FILE).read_text()[:-40])
    (run / "unscored").mkdir()
    write_predictions(run / "unscored" / FILE, [{"id": "a", "task": "st2mo", "scores": {"bleu_2": "high"}}])
    causes = {
        "picker-0": "holds choices, which can't be paired",
        "teller-0": "different tasks",
        "fewer": "hold different rows",
        "broken": "line 20: not a line of JSON",
        "unscored": "line 1: needs an 'id', a 'task' and 'scores'",
        "absent": "No such file",
    }
    for name, cause in causes.items():
        assert cause in cli_error("compare", run / "base-0" / FILE, run / name / FILE)
        assert cause in cli_error("compare", run / name / FILE, run / "base-0" / FILE)


def test_matching_by_different_judges_is_not_paired(run, cli):
    save_writer(run / "base-0", 5, judge="small")
    found = json.loads(cli("compare", run / "tuned-0" / FILE, run / "base-0" / FILE))
    assert "matching" not in found["scores"] and "bleu_1" in found["scores"]
    assert "different models, overlap and small" in cli.stderr
    table = results_table(run)
    assert "- (another judge)" in table and "  judge  " in table


def test_the_table_has_writers_beside_choices(run):
    lines = lines_of(results_table(run))
    headings = next(line for line in lines if "BLEU-2" in line)
    by_model = {
        line[0]: dict(zip(headings, line, strict=True)) for line in lines if line[1:2] == ["ST2MO"] and len(line) > 5
    }
    assert list(by_model) == ["base", "tuned (best)", "nearest (control)", "fixed (control)"]
    assert re.fullmatch(r"75.0 \(5\d.0-9\d.0\)", by_model["tuned (best)"]["BLEU-2"])
    assert by_model["tuned (best)"]["matching"].startswith("80.0 (")
    assert by_model["fixed (control)"]["matching"] == "20.0 (20.0-20.0)"
    gains = {(line[0], line[2]): line[3] for line in lines if len(line) > 3}
    assert re.fullmatch(r"\+50.0 \(.*\), p .* \(better\)", gains["tuned", "base (baseline)"])
    assert re.fullmatch(r"\+25.0 \(.*\), p .* \(within noise\)", gains["base", "fixed (control)"])
    assert gains["base", "late (baseline)"] == "- (not finished)"
    assert gains["teller", "picker (baseline)"] == gains["picker", "70.0 (60.4-78.1)"].replace(" with base", "")
    assert not any("continual stage" in line for line in lines)


def test_seeds_of_a_run_that_only_writes(tmp_path):
    for seed, right in enumerate([14, 15, 16]):
        save_writer(tmp_path / f"tuned-{seed}", right)
    save_run(tmp_path, [entry("tuned", seed, "generation", "ST2MO") for seed in range(3)])
    for text in (results_table(tmp_path), write_report(tmp_path)[0].read_text()):
        assert "3 (sd 5.0)" in text and re.search(r"\+75.0 \(.{14}\), p .{6,9} \(better\)", text)


def test_the_report_shows_examples_side_by_side_as_text(run):
    markdown, html = write_report(run)
    page, text = Page(html), markdown.read_text()
    assert not {"script", "img"} & set(page.tags)
    assert page.texts["dt"][10:15] == ["reference", "base", "tuned", "nearest (control)", "fixed (control)"]
    assert {MARKUP, "(empty)", "Keep going"} <= set(page.texts["dd"])
    assert {"coverage", "order", "BLEU-2 gain", "accuracy"} <= set(page.texts["th"])
    assert not re.search(r"(?<!\\)(<script|\[x|# big)", text)
    examples = re.findall(r"Source: The (beast\d+).*\n +- reference: Trust no (beast\d+)", text)
    assert len(set(examples)) == 10 and all(story == moral for story, moral in examples)
    assert re.search(r"\| tuned \| base \(baseline\) \| \+50.0 .* \(better\) \| \+40.0 ", text)
    assert write_report(run)[0].read_text() == text


@pytest.mark.parametrize(("task", "controls"), [("st2mo", True), ("mo2st", False)])
def test_the_card_has_the_scores_and_claims_no_accuracy(tmp_path, task, controls):
    write_card(tmp_path, save_writer(tmp_path, 15, task, controls=controls))
    card = ModelCard.load(tmp_path / "README.md")
    indexed = {result.metric_type: result.metric_value for result in card.data.eval_results}
    assert indexed["bleu_2"] == 0.75 and ("coverage" in indexed) == (task == "mo2st")
    assert "| BLEU-2 | 75.0 (" in card.text and "| test_loss | 2.5 |" in card.text
    assert ("| this model's gain in matching | | +60.0 (" in card.text) == controls
    assert not re.search("accuracy|ci_low|test_bleu", card.text)
    assert not (tmp_path / RESULTS_FILE).exists()


def test_the_leaderboard_says_that_it_leaves_writers_out(run, cli, cli_error):
    board = cli("leaderboard", run)
    assert "picker-0" in board and "tuned-0" not in board
    assert "tuned-0 writes text, and only accuracy is ranked" in cli.stderr
    assert "a stage that picks gets one" in cli_error("leaderboard", run / "tuned-0")


def test_a_comparison_has_one_p_value_in_the_first_lines_and_in_the_table(tmp_path):
    save_writer(tmp_path / "base-0", 5)
    save_writer(tmp_path / "tuned-0", 11)
    save_run(tmp_path, [entry("base", kind="generation"), entry("tuned", kind="generation", baseline="base")])
    text = results_table(tmp_path)
    first = re.search(r"runner-up, base: .*?, (p = [\d.]+) after correcting for 5 comparisons", text)
    assert re.search(rf"tuned +CPT +base \(baseline\) +\+30.0 \(.*?\), {first[1]} \(within noise\)", text)
    assert "its lead over base is within noise" in text


def test_a_writer_that_copying_beats_is_not_crowned():
    first = results_table(Path(__file__).parents[3] / "results/writing").split("\n\n")[0]
    assert 'ST2MO, 100 rows: No stage beats the control "nearest", which gets BLEU-2 7.3.' in first
    assert "is best" not in first
