"""The committed results: stored by a release, so they must keep opening, and the docs must agree with them."""

import shutil
from pathlib import Path
from statistics import fmean

import pytest

from benchmarks import cascade
from benchmarks.results_chart import CHART, headline_chart
from hf_storal.evaluation.comparison import compare_files
from hf_storal.evaluation.predictions import read_predictions
from hf_storal.evaluation.report import write_report
from hf_storal.evaluation.summary import summarize
from hf_storal.evaluation.writing.files import read_written
from hf_storal.hub.cards import render_card
from hf_storal.hub.written_results import PAIRED_SCORES
from hf_storal.inference.loading import bundled_blends
from hf_storal.recipes.recipe import bundled_names, load_recipe
from hf_storal.records import StageRecord

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/results.md").read_text(encoding="utf-8")
RUNS = sorted(path.parent for path in ROOT.glob("results/*/run.json"))
every_run = pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)


def test_every_card_is_generated_from_its_record():
    expected = {
        ROOT / "model_cards" / folder.name / f"{stage.entry.folder}.md": render_card(stage.record, None)
        for folder in RUNS
        for stage in summarize(folder).stages.values()
    }
    assert expected
    assert {path: path.read_text(encoding="utf-8") for path in ROOT.glob("model_cards/*/*.md")} == expected


@every_run
def test_the_docs_give_each_accuracy_that_the_predictions_give(folder):
    for stages in summarize(folder).by_task().values():
        for stage in stages:
            accuracy, low, high = map(stage.metric, ("accuracy", "ci_low", "ci_high"))
            assert f"{100 * accuracy:.1f} ({100 * low:.1f} to {100 * high:.1f})" in PAGE
            if stage.record.method != "classification":  # which writes no predictions
                rows = read_predictions(*stage.prediction_files(stage.split))
                assert sum(row["prediction"] == row["label"] for row in rows) / len(rows) == pytest.approx(accuracy)
                assert not any({"story", "candidates", "candidate"} & row.keys() for row in rows)


def test_the_docs_give_each_writers_scores_that_the_predictions_give():
    stages = summarize(ROOT / "results/writing").stages
    for stage in stages.values():
        rows = read_written(*stage.prediction_files(stage.split))
        assert not any({"source", "target", "output"} & row.keys() for row in rows)
        for name in PAIRED_SCORES:
            score, low, high = (stage.metric(name + end) for end in ("", "_ci_low", "_ci_high"))
            assert f"{100 * score:.1f} ({100 * low:.1f} to {100 * high:.1f})" in PAGE
            assert fmean(row["scores"][name] for row in rows) == pytest.approx(score, abs=1e-4)
    found = compare_files(*stages["st2mo-100"].prediction_files("test"), *stages["default"].prediction_files("test"))
    assert f"{100 * found['difference']:+.1f} ({100 * found['ci_low']:+.1f} to {100 * found['ci_high']:+.1f})" in PAGE


@pytest.mark.parametrize("name", [folder.name for folder in RUNS if folder.name in bundled_names()])
def test_the_bundled_recipe_has_the_settings_that_were_measured(name):
    recipe = {step.entry.name: step.stage.settings for step in load_recipe(name).steps}
    for stage_name, stage in summarize(ROOT / "results" / name).stages.items():
        assert recipe[stage_name] == {key: stage.record.settings.get(key) for key in recipe[stage_name]}, stage_name


def pairs_of(folder):
    stages = summarize(folder).stages
    choosers = [stage for stage in stages.values() if not stage.writes]
    return [(stage, stages[stage.entry.baseline]) for stage in choosers if stage.entry.baseline in stages]


@pytest.mark.parametrize("folder", list(filter(pairs_of, RUNS)), ids=lambda folder: folder.name)
def test_the_docs_and_the_report_give_each_paired_difference_and_its_verdict(folder, tmp_path):
    markdown, _ = write_report(shutil.copytree(folder, tmp_path / "run"))
    report = markdown.read_text(encoding="utf-8")
    for stage, baseline in pairs_of(folder):
        found = compare_files(*stage.prediction_files(stage.split), *baseline.prediction_files(stage.split))
        gap, low, high = (100 * found[key] for key in ("difference", "ci_low", "ci_high"))
        figures = f"{gap:+.1f} ({low:+.1f} to {high:+.1f})"
        assert f"{figures}{', within noise' if found['within_noise'] else ''} |" in PAGE
        verdict = "within noise" if found["within_noise"] else "better" if gap > 0 else "worse"
        assert f"{figures} vs {baseline.entry.model} {verdict}" in report


def test_the_readmes_chart_is_drawn_from_them():
    assert CHART.read_text(encoding="utf-8") == headline_chart()


@pytest.mark.parametrize("name", ["default", "small"])
def test_the_bundled_blends_are_those_that_were_measured(name):
    for language, test_set in (("en", "epic"), ("zh", "chengyu")):
        blend, measured = bundled_blends(name)[language], StageRecord.load(ROOT / f"results/defaults/{name}-{test_set}")
        members = [value for key, value in measured.settings.items() if key.startswith("member_")]
        assert [f"{member.describe()} × {member.weight:g}" for member in blend.members] == members
        assert blend.threshold == measured.settings["threshold"]


def test_the_defaults_cascades_are_those_that_the_validation_rows_give():
    for language, blend in bundled_blends("default").items():
        assert blend.cascade == cascade.fitted(language)
    assert cascade.table() in (ROOT / "docs/speed.md").read_text(encoding="utf-8")
