"""`python -m benchmarks.keep_results RUN_DIR...` copies a run's figures to results/ and its cards to model_cards/.

The copy has no weights and quotes no data, and `hf-storal report` and `compare` read it as they do the run.
Stages kept earlier stay, so a recipe can be measured a few stages at a time. The README's chart is redrawn.
"""

import shutil
import sys
from pathlib import Path

from benchmarks.results_chart import CHART, ROOT, headline_chart
from hf_storal.evaluation.predictions import WRITTEN_KEYS, write_predictions
from hf_storal.evaluation.results import SplitResult
from hf_storal.evaluation.summary import summarize
from hf_storal.hub.cards import render_card
from hf_storal.hub.public_record import public_record
from hf_storal.store.records import RUN_FILE, STAGE_FILE

KEYS_WITHOUT_TEXT = ("id", "prediction", "label", "tfidf_prediction", "no_story_prediction", "confidence", "unsure")


def keep_stage(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    shutil.copy(source / STAGE_FILE, target)
    for path in source.glob("*_predictions.jsonl"):
        result = SplitResult.read(path)
        rows, keys = result.predictions, WRITTEN_KEYS if result.writes else KEYS_WITHOUT_TEXT
        write_predictions(target / path.name, [{key: row[key] for key in keys if key in row} for row in rows])


def keep_run(folder: Path) -> None:
    results, cards = ROOT / "results" / folder.name, ROOT / "model_cards" / folder.name
    cards.mkdir(parents=True, exist_ok=True)
    for stage in summarize(folder).stages.values():
        for run in stage.runs:
            keep_stage(run.folder, results / run.folder.name)
            card = render_card(public_record(run.record), None)
            (cards / f"{run.folder.name}.md").write_text(card, encoding="utf-8")
    shutil.copy(folder / RUN_FILE, results)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        keep_run(Path(name))
    CHART.write_text(headline_chart(), encoding="utf-8")
