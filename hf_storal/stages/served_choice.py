"""A choice stage on a server: it is scored, and its folder then stands for it in runs, reports and leaderboards."""

from dataclasses import replace
from pathlib import Path

from hf_storal.evaluation.evaluate import evaluate
from hf_storal.evaluation.predictions import Prediction
from hf_storal.inference.identity import digest_of
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.blend_record import BLEND_FILE, BlendRecord, Member
from hf_storal.inference.pickers.picker import Options
from hf_storal.inference.server.consent import note_as_chosen
from hf_storal.progress import progress_bar
from hf_storal.stages.kind import Prepared
from hf_storal.stages.lineage import data_options, library_versions, public_name
from hf_storal.stages.results import keep_predictions
from hf_storal.store.records import StageRecord, prefix_of


def score_server(prepared: Prepared, folder: Path) -> StageRecord:
    stage, data, config = prepared.stage, prepared.data, prepared.stage.config
    server, name = Member.parse(stage.model), public_name(stage.model)
    picker = open_picker(stage.model, options=Options(prompt=config.prompt))
    results: dict[str, float] = {}
    for split, rows in data.splits.items():
        with progress_bar("scoring", 2 * len(rows), config.disable_tqdm) as bar:  # with each story, and without
            found = evaluate(picker, rows, prepared.sources[split], on_rows_done=bar.update)
        found = replace(found, predictions=list(map(for_reports, found.predictions)))
        metrics = keep_predictions(folder, data, split, found)
        results |= {f"{prefix_of(split)}_{key}": value for key, value in metrics.items()}
    note_as_chosen(server)
    BlendRecord([replace(server, digest=digest_of(server))]).save(folder / BLEND_FILE, folder)
    return StageRecord(
        kind=stage.kind,
        method="options",
        base_model=name,
        base_model_is_local=True,  # in that it is no Hub id
        architecture="Server",
        data=data.provenance,
        rows={split: len(rows) for split, rows in data.splits.items()},
        settings={"member_1": name, "prompt": config.prompt} | data_options(stage),
        versions={"hf-storal": library_versions()["hf-storal"]},
        results=results,
        description="This stage scored a model behind a server, and trained nothing.",
        files=data.file_names,
    )


def for_reports(row: Prediction) -> Prediction:
    """A report draws on a row's candidates and probabilities together, and does without both."""
    left_out = () if row["probabilities"] else ("candidates", "probabilities")
    return {key: value for key, value in row.items() if key not in left_out}
