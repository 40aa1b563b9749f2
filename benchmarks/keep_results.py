"""`python -m benchmarks.keep_results RUN_DIR...` copies a run's figures to results/.

The copy has no weights and quotes no data, and `hf-storal report` and `compare` read it as they do the run.
Stages kept earlier stay, so a recipe can be measured a few stages at a time. The README's chart is redrawn,
and so are the cards in model_cards/.
"""

import shutil
import sys
from pathlib import Path

from benchmarks.results_chart import CHART, HEADLINES, ROOT, headline_chart
from hf_storal.evaluation.predictions import WRITTEN_KEYS, write_predictions
from hf_storal.evaluation.results import SplitResult
from hf_storal.evaluation.summary import summarize
from hf_storal.hub.cards import render_card
from hf_storal.hub.public_record import public_record
from hf_storal.store.records import RUN_FILE, STAGE_FILE

KEYS_WITHOUT_TEXT = (
    "id",
    "prediction",
    "label",
    "also_right",
    "tfidf_prediction",
    "no_story_prediction",
    "confidence",
    "unsure",
)
# With the README's headline figures, which are choice stages, these give each kind of stage a card.
OTHER_KINDS = {
    "continual": ("storal-en-cpu", "t5-t"),
    "transfer": ("transbert-seeds", "mnli"),
    "blend": ("defaults", "default-storal"),
    "generation": ("writing", "st2mo"),
}


def keep_predictions(source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for path in source.glob("*_predictions.jsonl"):
        result = SplitResult.read(path)
        rows, keys = result.predictions, WRITTEN_KEYS if result.writes else KEYS_WITHOUT_TEXT
        write_predictions(target / path.name, [{key: row[key] for key in keys if key in row} for row in rows])


def keep_stage(source: Path, target: Path) -> None:
    keep_predictions(source, target)
    shutil.copy(source / STAGE_FILE, target)


def keep_run(folder: Path) -> None:
    results = ROOT / "results" / folder.name
    keep_predictions(folder, results)  # those that `evaluate` wrote there, for models that are no stage
    for stage in summarize(folder).stages.values():
        for run in stage.runs:
            keep_stage(run.folder, results / run.folder.name)
    shutil.copy(folder / RUN_FILE, results)


def kept_cards() -> dict[Path, str]:
    """Of a stage with several seeds, the first."""
    cards = {}
    for run, name in [*HEADLINES, *OTHER_KINDS.values()]:
        first = summarize(ROOT / "results" / run).stages[name].runs[0]
        cards[ROOT / "model_cards" / run / f"{first.folder.name}.md"] = render_card(public_record(first.record), None)
    return cards


def write_cards() -> None:
    cards = kept_cards()
    for path in set(ROOT.glob("model_cards/*/*.md")) - cards.keys():
        path.unlink()
    for path, card in cards.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(card, encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        keep_run(Path(name))
    write_cards()
    CHART.write_text(headline_chart(), encoding="utf-8")
