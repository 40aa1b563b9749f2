"""The committed results: stored by a release, so they must keep opening, and the docs must agree with them."""

import re
from dataclasses import astuple
from functools import cache
from pathlib import Path
from statistics import fmean

import pytest

from benchmarks import cascade
from benchmarks.default import fitting
from benchmarks.distillation import tables as distilled
from benchmarks.keep_results import kept_cards
from benchmarks.results_chart import CHART, headline_chart
from benchmarks.writing import banks, morals
from hf_storal.evaluation import summary
from hf_storal.evaluation.comparison import compare_files
from hf_storal.evaluation.report import results_table
from hf_storal.evaluation.report.tables import STORYLESS
from hf_storal.evaluation.results import SplitResult
from hf_storal.evaluation.statistics import accuracy_metrics
from hf_storal.evaluation.summary import difference_between
from hf_storal.hub.figures import PAIRED_SCORES
from hf_storal.inference.open import bundled_blends
from hf_storal.recipes.recipe import Overrides, bundled_names, load_recipe
from hf_storal.store.records import StageRecord

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/results.md").read_text(encoding="utf-8")
RUNS = sorted(path.parent for path in ROOT.glob("results/*/run.json"))
summarize = cache(summary.summarize)  # and with it each stage's predictions
every_run = pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)


def test_the_cards_are_generated_from_their_records_and_show_every_kind_of_stage():
    cards = {path: path.read_text(encoding="utf-8") for path in ROOT.glob("model_cards/*/*.md")}
    assert cards == kept_cards()
    kinds = {StageRecord.load(ROOT / "results" / path.parent.name / path.stem).kind for path in cards}
    assert kinds == {stage.record.kind for folder in RUNS for stage in summarize(folder).stages.values()}


@every_run
def test_each_record_has_the_score_that_its_predictions_give(folder):
    for stage in summarize(folder).stages.values():
        if not stage.split or stage.record.method == "classification":  # which writes no predictions
            continue
        rows = [row for result in stage.results for row in result.predictions]
        assert not any({"story", "candidates", "candidate", "source", "target", "output"} & row.keys() for row in rows)
        if stage.writes:
            for name in PAIRED_SCORES:
                assert fmean(row["scores"][name] for row in rows) == pytest.approx(stage.metric(name), abs=1e-4)
        else:
            assert fmean(row["prediction"] == row["label"] for row in rows) == pytest.approx(stage.metric("accuracy"))


def shown(figures, sign=""):
    value, low, high = (100 * figure for figure in figures)
    return f"{value:{sign}z.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def measured_figures():
    yield from re.findall(r"[\d.]+ \([\d.]+ to [\d.]+\)", fitting.table() + banks.table())
    yield from morals.fitting_shares().values()
    for path in ROOT.glob("results/*/*_predictions.jsonl"):  # of models that are no stage
        metrics = accuracy_metrics(SplitResult.read(path).values["accuracy"])
        yield shown(metrics[key] for key in ("accuracy", "ci_low", "ci_high"))
    for folder in RUNS:
        for stage in summarize(folder).stages.values():
            scores = [control + name for name in PAIRED_SCORES for control in ("", "nearest_")]
            for keys in [("accuracy", "ci_low", "ci_high"), *((n, f"{n}_ci_low", f"{n}_ci_high") for n in scores)]:
                if stage.metric(keys[0]) is not None:
                    yield shown(map(stage.metric, keys))
        for stage, baseline in pairs_of(folder):
            yield shown(astuple(difference_between(stage, baseline))[:3], "+")


def test_every_figure_with_an_interval_was_measured():
    text = (ROOT / "README.md").read_text(encoding="utf-8") + PAGE
    for table in (cascade.table(), distilled.accuracies(), distilled.beside_teacher(), distilled.speeds()):
        assert table in text
        text = text.replace(table, "")
    given = set(re.findall(r"[-+\d.]+ \([-+\d.]+ to [-+\d.]+\)", re.sub(r"[%*]", "", text)))
    assert given and not given - set(measured_figures())


@pytest.mark.parametrize("name", [folder.name for folder in RUNS if folder.name in bundled_names()])
def test_the_bundled_recipe_has_the_settings_that_were_measured(name):
    """With what the page's command sets."""
    command = re.search(rf"hf-storal run {name} (.*\\\n)*.*", PAGE)
    changes = re.findall(r"--set (\S+)\.(\w+)=(\S+)", command[0]) if command else []
    steps = load_recipe(name, overrides=Overrides(by_stage=changes)).steps
    for stage in summarize(ROOT / "results" / name).stages.values():
        planned = [step.stage.settings for step in steps if step.entry.name == stage.name]  # one for each seed
        if stage.record.architecture == "EncoderForMoralChoice":  # a record has the length that was used
            planned = [own | {"max_seq_length": 512} if own.get("max_seq_length", 0) > 512 else own for own in planned]
        for run in stage.runs:
            assert {key: run.record.settings.get(key) for key in planned[0]} in planned, run.folder.name


@every_run
def test_a_stages_seeds_differ_in_nothing_else(folder):
    """They may come from different machines, which choose their own precision."""
    for stage in summarize(folder).stages.values():
        for run in stage.runs:
            assert run.record.settings | {"seed": 0} == stage.record.settings | {"seed": 0}, run.folder.name
            assert run.record.data.digest == stage.record.data.digest, run.folder.name


def pairs_of(folder):
    stages = summarize(folder).stages
    choosers = [stage for stage in stages.values() if not stage.writes]
    return [(stage, stages[stage.entry.baseline]) for stage in choosers if stage.entry.baseline in stages]


@pytest.mark.parametrize("folder", list(filter(pairs_of, RUNS)), ids=lambda folder: folder.name)
def test_the_table_gives_each_paired_difference_and_its_verdict(folder):
    report = results_table(folder)
    for stage, baseline in pairs_of(folder):
        figures = astuple(difference := difference_between(stage, baseline))[:3]
        if len(stage.runs) == 1:
            found = compare_files(*stage.prediction_files(stage.split), *baseline.prediction_files(stage.split))
            assert figures == pytest.approx([found[key] for key in ("difference", "ci_low", "ci_high")])
        cell = re.escape(f"{shown(figures, '+')} vs {baseline.name}, p ") + r"[=<] ([\d.]+) \((.+?)\)"
        p_value, verdict = re.search(cell, report).groups()
        assert float(p_value) >= min(difference.p_value - 0.005, 0.049)  # Holm only raises it
        real = ("better", STORYLESS) if figures[0] > 0 else ("worse",)
        assert verdict in (real if float(p_value) < 0.05 else ("within noise",))


def test_the_readmes_chart_is_drawn_from_them():
    assert CHART.read_text(encoding="utf-8") == headline_chart()


@pytest.mark.parametrize(("name", "run"), [("medium", "default"), ("small", "small")])
def test_the_bundled_blends_are_those_that_were_measured(name, run):
    for language, test_set in (("en", "epic"), ("zh", "chengyu")):
        blend, measured = bundled_blends(name)[language], StageRecord.load(ROOT / f"results/defaults/{run}-{test_set}")
        members = [value for key, value in measured.settings.items() if key.startswith("member_")]
        assert [f"{member.describe()} × {member.weight:g}" for member in blend.members] == members
        assert blend.doubts or blend.threshold == measured.settings["threshold"]


def test_the_default_and_smalls_doubts_are_those_that_the_validation_rows_give():
    default = bundled_blends("default")["en"]
    assert (default.question_weights[1], default.threshold) == pytest.approx(
        fitting.fit_default(fitting.validation("default")), abs=1e-3
    )
    for language, small in bundled_blends("small").items():
        assert (small.doubts.most_borrowed, small.threshold) == pytest.approx(fitting.fit_small(language))
    assert fitting.table() in PAGE and fitting.worth() in PAGE and banks.table() in PAGE


def test_mediums_cascades_are_those_that_the_validation_rows_give():
    for language, blend in bundled_blends("medium").items():
        assert blend.cascade == cascade.fitted(language)
    assert cascade.table() in PAGE
