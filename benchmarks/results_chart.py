"""The README's chart, drawn from results/."""

from dataclasses import replace
from pathlib import Path

from hf_storal.evaluation.report.charts import accuracy_chart
from hf_storal.evaluation.summary import summarize

ROOT = Path(__file__).parent.parent
CHART = ROOT / "docs/images/results.svg"
HEADLINES = {
    ("storal-en-cpu", "t5-cpt"): "STORAL-EN, t5-small",
    ("storal-en-cpu", "t5-t-cpt"): "STORAL-EN, t5-small + stories",
    ("storal-en-cpu", "t5-t+-cpt"): "STORAL-EN, t5-small + stories + ATOMIC",
    ("transbert-seeds", "base"): "Story Cloze, BERT-base",
    ("transbert-seeds", "base+mnli"): "Story Cloze, BERT-base + MNLI",
    ("transbert-cpu", "roberta"): "Story Cloze, RoBERTa-base",
}


def headline_chart() -> str:
    runs = sorted({run for run, _ in HEADLINES})
    summaries = {run: summarize(ROOT / "results" / run) for run in runs}
    stages = []
    for (run, name), label in HEADLINES.items():
        stage = summaries[run].stages[name]
        stages.append(replace(stage, entry=replace(stage.entry, name=label)))
    # A published figure is drawn only under a summary that cites its source.
    return accuracy_chart(max(summaries.values(), key=lambda summary: summary.run.citation), stages)
