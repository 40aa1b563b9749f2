"""Which stage a report calls best, when it calls a lead real, and its tables' files."""

import csv
import re
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pytest

from hf_storal.errors import UserError
from hf_storal.evaluation.report import delete_report, results_table, write_report
from hf_storal.evaluation.report.cells import difference_cell
from hf_storal.evaluation.report.formats import as_csv
from hf_storal.evaluation.report.latex import escape_latex
from hf_storal.evaluation.statistics import Difference, corrected
from hf_storal.store.records import StageRecord
from tests.evaluation.runs import choice_rows, entry, save_choice_stage, save_run, save_stage


def first_lines(folder, rights, **fields):
    """`rights` has each stage's count of right rows, by seed."""
    for name, seeds in rights.items():
        for seed, right in enumerate(seeds):
            save_choice_stage(folder / f"{name}-{seed}", right)
    save_run(folder, [entry(name, seed, **fields) for name, seeds in rights.items() for seed in range(len(seeds))])
    return results_table(folder).split("\n\n")[0]


def test_holms_correction():
    given = {at: Difference(0, 0, 0, p) for at, p in enumerate([0.04, 0.01, 0.03, 0.6])}
    assert [corrected(given)[at].p_value for at in given] == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_lead_that_is_real_alone_is_noise_among_many(tmp_path):
    answer = first_lines(tmp_path, {"b": [70], "a": [76]})
    assert "a is best, and its lead holds" in answer and "p = 0.031" in answer and "luck of training" in answer
    answer = first_lines(tmp_path, {"b": [70], "a": [76], "c": [70], "d": [10]})
    assert "lead over b and c is within noise" in answer and "p = 0.06 after correcting for 3 comparisons" in answer


@pytest.mark.parametrize(("a", "b"), [([80], [60]), ([79, 80, 81], [60]), ([80], [59, 60, 61])])
def test_a_lead_is_not_called_real_without_seeds_on_both_sides(tmp_path, a, b):
    answer = first_lines(tmp_path, {"a": a, "b": b})
    assert "untested over seeds" in answer and "is real" not in answer


@pytest.mark.parametrize(
    ("a", "b", "is_noted"),
    [([80], [60], True), ([40], [59, 60, 61], True), ([79, 80, 81], [59, 60, 61], False), ([61], [60], False)],
)
def test_a_tables_verdict_from_one_seed_is_noted(tmp_path, a, b, is_noted):
    first_lines(tmp_path, {"a": a, "b": b}, baseline="b")
    assert ("Another seed may differ" in results_table(tmp_path)) == is_noted


def test_a_lead_is_noise_if_the_seeds_disagree(tmp_path):
    assert "its lead is real" in first_lines(tmp_path, {"a": [79, 80, 81], "b": [59, 60, 61]})
    answer = first_lines(tmp_path, {"a": [62, 80, 98], "b": [59, 60, 61]})
    assert "within noise" in answer and "mean of 3 seeds (sd 18.0)" in answer and "luck" not in answer


def test_a_lead_is_not_called_real_over_a_third_stage_with_one_seed(tmp_path):
    assert "untested over seeds" in first_lines(tmp_path, {"a": [79, 80, 81], "b": [59, 60, 61], "c": [20]})


@pytest.mark.parametrize(("seeds", "is_flagged"), [([40, 95], False), ([2, 3], True), ([40], False), ([3], True)])
def test_seeds_that_disagree_do_not_hide_that_the_story_helps(tmp_path, seeds, is_flagged):
    assert ("story adds nothing" in first_lines(tmp_path, {"a": seeds})) == is_flagged


@pytest.mark.parametrize("digests", [("aaaa", "bbbb"), ("aaaa", "aaaa")])
def test_other_rows_under_one_file_name_are_a_difference_in_settings(tmp_path, digests):
    first_lines(tmp_path, {"a": [80], "b": [60]})
    for name, digest in zip("ab", digests, strict=True):
        record = StageRecord.load(tmp_path / f"{name}-0")
        data = replace(record.data, digest=digest)
        replace(record, data=data, files={"train": ["train.csv"]}).save(tmp_path / f"{name}-0")
    text = write_report(tmp_path)[0].read_text()
    assert ("| a | aaaa |" in text and "| b | bbbb |" in text) if "bbbb" in digests else "digest" not in text


def test_ties_and_other_rows_are_not_called_leads(tmp_path):
    assert "a and b tie for best" in first_lines(tmp_path, {"a": [70], "b": [70]})
    save_choice_stage(tmp_path / "b-0", 99, choice_rows(story="A dog drops a bone"))
    assert results_table(tmp_path).count("has no rival on these rows") == 2


def test_a_grids_winner_is_chosen_on_validation_and_alone_meets_the_others(tmp_path):
    for name, (validation, right) in {"g@1": (0.9, 60), "g@2": (0.8, 95), "plain": (0.5, 80)}.items():
        save_choice_stage(tmp_path / f"{name}-0", right)
        record = StageRecord.load(tmp_path / f"{name}-0")
        replace(record, results=record.results | {"eval_accuracy": validation}).save(tmp_path / f"{name}-0")
    save_run(tmp_path, [entry("g@1", grid_of="g"), entry("g@2", grid_of="g"), entry("plain", baseline="g")])
    table = results_table(tmp_path)
    assert "plain is best" in table and "g@1 wins on the validation rows" in table and " vs g@1," in table
    save_choice_stage(tmp_path / "g@2-0", 95)
    table = results_table(tmp_path)
    assert "The grid of g: no winner" in table and "That leaves out the grid of g" in table


@pytest.mark.parametrize(
    ("second", "winner", "tie"),
    [
        ((0.7, 0.5), "g@1", None),
        ((0.8, 0.5), "g@2", "It ties with g@1, and wins by its lower loss."),
        ((0.8, 1.0), "g@1", "It ties with g@2, and wins only by coming first."),
    ],
)
def test_a_grid_says_how_a_tie_was_broken(second, winner, tie, tmp_path):
    for name, (accuracy, loss) in {"g@1": (0.8, 1.0), "g@2": second}.items():
        save_choice_stage(folder := tmp_path / f"{name}-0", 60)
        record = StageRecord.load(folder)
        replace(record, results=record.results | {"eval_accuracy": accuracy, "eval_loss": loss}).save(folder)
    save_run(tmp_path, [entry("g@1", grid_of="g"), entry("g@2", grid_of="g")])
    verdict = f"The grid of g: {winner} wins on the validation rows. It gets 80.0% there, the best of 2 cells."
    assert " ".join(filter(None, [verdict, tie])) in results_table(tmp_path).splitlines()


def test_the_report_of_best_en_answers_first(tmp_path):
    run = shutil.copytree(Path(__file__).parents[2] / "results/best-en", tmp_path / "run")
    text = write_report(run)[0].read_text()
    answers = text[: text.index("| stage")]
    assert re.search(r"cpt-base is best, and its lead holds.*runner-up, cpt: \+6.5 .*p = 0.012", answers)
    assert "story adds nothing" in answers and "occur in" not in answers and text.count("occur in") == 4
    pref = next(line for line in text.splitlines() if line.startswith("| pref (best)"))
    assert "not shown to use the story" in pref and "better" not in pref
    assert "| cpt-base | google/flan-t5-base | likelihood | 0.0005 |" in text and "193 of 356 test" in text


def test_tables_are_written_as_text_and_only_our_own_are_replaced(tmp_path):
    first_lines(tmp_path, {"a": [90], "b": [70]}, model="=1+1 & 100%_\\input{x}", baseline="b")
    write_report(tmp_path)
    with (tmp_path / "report-results.csv").open(encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    figures = [row[key] for key in ("accuracy", "accuracy low", "vs baseline", "vs baseline verdict", "stage verdict")]
    assert figures == ["90.0", "82.6", "+20.0", "better", "best"] and row["model"].startswith("'=1+1")
    latex = (tmp_path / "report-results.tex").read_text()
    assert r"=1+1 \& 100\%\_\textbackslash{}input\{x\}" in latex and r"\toprule" in latex
    assert escape_latex("[a]\n^^5c --") == r"{[}a{]} \textasciicircum{}\textasciicircum{}5c -{}-"
    (tmp_path / "report-results.tex").write_text("mine")
    delete_report(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("report*")] == ["mine"]
    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(UserError, match="did not write"):
        write_report(tmp_path)


def test_a_gap_that_rounds_to_nothing_has_no_minus_but_its_bounds_keep_theirs():
    assert str(difference_cell(Difference(-0.0002, -0.0004, 0.02, 0.9))).startswith("+0.0 (-0.0 to +2.0)")
    assert str(difference_cell(-Difference(0.0, 0.0, 0.0, 1.0))).startswith("+0.0 (+0.0 to +0.0)")


def csv_rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_stage_that_a_control_beats_is_not_crowned(tmp_path):
    assert first_lines(tmp_path, {"a": [50]}).startswith('CPT: a does not beat the control "chance", which gets 50.0%.')
    first_lines(tmp_path, {"a": [45], "b": [20]})
    table = results_table(tmp_path)
    assert "No stage beats" in table and "a is ahead of the other stages" in table and "best" not in table
    assert "a is best" in first_lines(tmp_path, {"a": [51], "b": [20]})
    kept = results_table(Path(__file__).parents[2] / "results/storal-zh-cpu")
    assert kept.startswith('CPT: No stage beats the control "TF-IDF", which gets 61.5%.')


def test_the_first_lines_say_which_seeds_and_stages_are_missing(tmp_path):
    assert "may change" not in first_lines(tmp_path, {"a": [80, 81], "b": [60, 61]})
    entries = [entry(name, seed) for name in "abc" for seed in range(2)]
    save_run(tmp_path, [*entries, entry("b", 2), entry("other", task="PREF")])
    for path in write_report(tmp_path):
        assert "This may change, since b has 2 of its 3 seeds, and c is not finished." in path.read_text()


def test_the_runner_up_is_not_one_of_those_that_tie(tmp_path):
    assert "runner-up" not in first_lines(tmp_path, {"a": [70], "b": [70]})
    answer = first_lines(tmp_path, {"a": [70], "d": [55], "b": [70], "c": [70]})
    assert "a, b and c tie for best. Each gets 70.0%" in answer and "a against the runner-up, d: +15.0" in answer


def test_means_that_differ_only_by_rounding_tie(tmp_path):
    assert fmean([0.56, 0.58]) != fmean([0.57, 0.57])
    assert "a and b tie for best" in first_lines(tmp_path, {"a": [57, 57], "b": [56, 58]})


@pytest.mark.parametrize("p_value", [2 / 2001, 0.04999996])
def test_the_csv_never_rounds_a_p_value_across_a_threshold(p_value):
    _, row = as_csv([{"gain": difference_cell(Difference(0.1, 0, 0.2, p_value))}]).decode().splitlines()
    assert float(row.split(",")[3]) == p_value


def test_groups_are_a_table_for_each_column_in_reading_order(tmp_path):
    grades = ["10", "-", "grade 10", "", "2", "-1.5", "Grade 9", "9"]
    rows = [row | {"grade": grades[at % 8], "half": at % 2} for at, row in enumerate(choice_rows(80))]
    save_choice_stage(tmp_path / "a-0", 80, rows)
    save_choice_stage(tmp_path / "rows-0", 40, rows)
    save_run(tmp_path, [entry("a"), entry("rows")])
    text = write_report(tmp_path, ["grade", "half"])[0].read_text()
    header, _, *lines = text.split("### CPT, by grade\n\n")[1].split("\n\n")[0].replace("\\", "").splitlines()
    assert header == "| value | rows | a | stage rows |" and "### CPT, by half" in text
    order = ["-1.5", "2", "9", "10", "-", "Grade 9", "grade 10", "(blank)"]
    assert lines == [f"| {value} | 10 | 100.0 (72.2-100.0) | 50.0 (23.7-76.3) |" for value in order]
    assert [row["value"].lstrip("'") for row in csv_rows(tmp_path / "report-groups.csv")[:8]] == order
    save_choice_stage(tmp_path / "rows-0", 40, rows[:40])
    assert (
        "| 2 | 100.0 (72.2-100.0) n=10 | 100.0 (56.6-100.0) n=5 |" in write_report(tmp_path, ["grade"])[0].read_text()
    )


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("right", [60, 70])
def test_another_stages_control_counts_against_the_best_in_any_order(tmp_path, order, right):
    first_lines(tmp_path, {name: [{"a": 70, "b": right}[name]] for name in order})
    record = StageRecord.load(tmp_path / "b-0")
    replace(record, results=record.results | {"test_no_story_accuracy": 0.75}).save(tmp_path / "b-0")
    table = results_table(tmp_path)
    assert table.startswith('CPT: No stage beats the control "no story", which gets 75.0%.') and "best" not in table


def test_stages_with_no_predictions_are_rivals_on_the_same_rows_whatever_they_trained_on(tmp_path):
    for name, accuracy in (("a", 0.8), ("b", 0.7)):
        results = {"test_accuracy": accuracy, "test_n": 100}
        record = save_stage(tmp_path / f"{name}-0", results, kind="transfer", scored_digests={"test": "same"})
        replace(record, data=replace(record.data, digest=name)).save(tmp_path / f"{name}-0")
    save_run(tmp_path, [entry(name, kind="transfer") for name in "ab"])
    assert "a is best, but its lead over b can't be tested" in results_table(tmp_path)
