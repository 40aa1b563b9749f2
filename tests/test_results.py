"""The committed results: stored by a release, so they must keep opening, and the docs must agree with them."""

import shutil
from pathlib import Path

import pytest

from hf_storal.evaluation.predictions import read_predictions
from hf_storal.evaluation.report import write_report
from hf_storal.evaluation.summary import summarize
from hf_storal.hub.cards import render_card

ROOT = Path(__file__).parent.parent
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
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    for stages in summarize(folder).by_task().values():
        for stage in stages:
            rows = read_predictions(*stage.prediction_files(stage.split))
            accuracy = sum(row["prediction"] == row["label"] for row in rows) / len(rows)
            assert accuracy == pytest.approx(stage.metric("accuracy"))
            low, high = stage.metric("ci_low"), stage.metric("ci_high")
            assert f"{100 * accuracy:.1f} ({100 * low:.1f} to {100 * high:.1f})" in page
            assert not any({"story", "candidates", "candidate"} & row.keys() for row in rows)


@every_run
def test_a_report_can_be_made_from_them(folder, tmp_path):
    markdown, _ = write_report(shutil.copytree(folder, tmp_path / "run"))
    assert "within noise" in markdown.read_text(encoding="utf-8")
