import re

import pytest

from hf_storal.data.tasks.lda import SAME_RULE
from hf_storal.evaluation.report import results_table
from hf_storal.evaluation.report.formats import display_width
from hf_storal.recipes.recipe import load_recipe
from tests.evaluation.runs import CITATION, choice_rows, entry, save_choice_stage, save_run, save_stage


def row(table, name):
    """The cells of the line that starts with `name`, by heading."""
    block = next(block.splitlines() for block in table.split("\n\n") if f"\n{name}  " in block)
    line = next(line for line in block if line.startswith(f"{name}  "))
    return dict(zip(re.split(" {2,}", block[0]), re.split(" {2,}", line), strict=True))


def test_a_gain_is_told_from_noise(tmp_path):
    rights = {"base": 70, "四书五经": 73, "good": 90, "bad": 50}
    for name, right in rights.items():
        save_choice_stage(tmp_path / f"{name}-0", right)
    save_run(tmp_path, [entry(name, baseline=None if name == "base" else "base") for name in rights])
    table = results_table(tmp_path)
    assert row(table, "四书五经") == {
        "stage": "四书五经",
        "task": "CPT",
        "accuracy": "73.0 (63.6-80.7)",
        "vs baseline": "+3.0 (-1.3 to +7.2) vs base, p = 0.25 (within noise)",
        "hard rows": "72.0 (58.3-82.5) n=50",
        "chance": "50.0",
        "TF-IDF": "50.0",
        "no story": "0.0",
        "calibration error": "38.5",  # (mistakes 25.13 - 3 x 0.2 in their last bin + 70 x 0.2) / 100
        "rows": "100 test",
        "data": "sample data",
    }
    assert re.fullmatch(r"\+20.0 .* \(better\)", row(table, "good (best)")["vs baseline"])
    assert re.fullmatch(r"-20.0 .* \(worse\)", row(table, "bad")["vs baseline"])
    assert len({display_width(line[: line.index("CPT")]) for line in table.splitlines() if " CPT " in line}) == 1
    assert display_width("T5-四书") == 7


def test_seeds_are_averaged_not_pooled(tmp_path):
    for seed, right in enumerate([68, 73, 78]):
        save_choice_stage(tmp_path / f"t5-{seed}", right)
    save_run(tmp_path, [entry("t5", seed) for seed in range(4)])
    cells = row(results_table(tmp_path), "t5")
    assert (cells["accuracy"], cells["seeds"], cells["rows"]) == ("73.0 (63.6-80.7)", "3 of 4 (sd 5.0)", "100 test")


def test_other_stage_kinds_and_unfinished_stages(tmp_path):
    save_stage(tmp_path / "t-0", {"eval_loss_before": 4.25, "eval_loss": 3.5}, kind="continual")
    save_stage(tmp_path / "nli-0", {"eval_accuracy": 0.73, "eval_n": 100}, kind="transfer")
    save_stage(tmp_path / "blind-0", {})
    entries = [entry("t", kind="continual"), entry("nli", kind="transfer", baseline="late")]
    save_run(tmp_path, [*entries, entry("blind"), entry("late")])
    table = results_table(tmp_path)
    assert (row(table, "t")["held-out loss before"], row(table, "t")["after"]) == ("4.250", "3.500")
    assert row(table, "nli")["rows"] == "100 validation"
    assert row(table, "nli")["vs baseline"] == "- (late is not finished)"
    assert table.endswith("no labelled rows to score: blind.\nNot finished: late.")


def test_no_difference_is_given_across_different_rows(tmp_path):
    save_choice_stage(tmp_path / "base-0", 50)
    save_choice_stage(tmp_path / "other-0", 90, choice_rows(story="A dog drops a bone"))
    save_run(tmp_path, [entry("base"), entry("other", baseline="base")])
    assert row(results_table(tmp_path), "other")["vs baseline"] == "- (rows don't pair with base)"


@pytest.mark.parametrize(
    ("origin", "split", "citation", "earlier", "shown"),
    [
        ("official", "test", CITATION, "official", True),
        *[("official", "test", CITATION, earlier, False) for earlier in ("rebuilt", "user", "sample")],
        ("official", "test", "", "official", False),
        ("official", "validation", CITATION, "official", False),
        *[(origin, "test", CITATION, "official", False) for origin in ("rebuilt", "user", "sample")],
    ],
)
def test_published_figures_stand_only_beside_the_official_test(tmp_path, origin, split, citation, earlier, shown):
    ancestor = save_stage(tmp_path / "t", {}, kind="continual", origin=earlier)
    save_choice_stage(tmp_path / "t5-0", 50, split=split, origin=origin, ancestors=[ancestor])
    save_run(tmp_path, [entry("t5", published=71.86)], citation)
    table = results_table(tmp_path)
    assert ("71.86" in table, CITATION in table) == (shown, shown)
    assert ("after a stage on sample data" in table) == (earlier == "sample")


def test_part_of_the_official_test_earns_no_published_figure(tmp_path):
    record = save_stage(tmp_path / "t5-0", {"test_accuracy": 0.5, "test_n": 8}, origin="official")
    save_run(tmp_path, [entry("t5", published=71.86)])
    assert "71.86" in results_table(tmp_path)
    record.settings["max_eval_samples"] = 8
    record.save(tmp_path / "t5-0")
    assert "71.86" not in results_table(tmp_path)


@pytest.mark.parametrize("cut", [0, 1])
def test_a_training_subset_anywhere_in_the_chain_earns_no_published_figure(tmp_path, cut):
    first = save_stage(tmp_path / "t", {}, kind="continual", origin="official")
    last = save_stage(tmp_path / "t5-0", {"test_accuracy": 0.5, "test_n": 8}, origin="official", ancestors=[first])
    save_run(tmp_path, [entry("t5", published=71.86)])
    assert "71.86" in results_table(tmp_path)
    (first, last)[cut].settings["max_train_samples"] = 8
    last.save(tmp_path / "t5-0")
    assert "71.86" not in results_table(tmp_path)


def test_warnings_stand_under_the_table_once_for_all_seeds(tmp_path):
    for seed in range(2):
        save_choice_stage(tmp_path / f"t5-{seed}", 50, warnings=["3 test stories were trained on"])
    save_run(tmp_path, [entry("t5", seed) for seed in range(2)])
    assert results_table(tmp_path).endswith("\n\nWarning, t5: 3 test stories were trained on")


def test_a_figure_of_the_same_rule_is_marked_as_not_of_the_same_rows(tmp_path):
    save_choice_stage(tmp_path / "bert-0", 60, origin="rebuilt", credit=f"STORAL. {SAME_RULE}")
    save_run(tmp_path, [entry("bert", published=51.97)])
    table = results_table(tmp_path)
    assert row(table, "bert")["published"] == "51.97 (same rule, not the same rows)" and "only roughly" in table


def test_the_english_recipe_has_storals_rule_and_its_column():
    scored = [step for step in load_recipe("storal-en-table").steps if step.entry.kind == "choice"]
    assert [step.entry.published for step in scored[:2]] == [51.97, 54.78]
    assert len(scored) == 7 and all(step.stage.data.negatives == "lda" and step.entry.published for step in scored)
