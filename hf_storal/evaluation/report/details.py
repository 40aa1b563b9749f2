"""The tables that say what was run: stages, settings and data files."""

from collections.abc import Sequence

from hf_storal.evaluation.report.cells import Cell, Table, filled
from hf_storal.evaluation.summary import RunSummary, StageSummary
from hf_storal.store.records import StageRecord, prefix_of

FILES_NAMED = 12  # of one data set; 4+5 has over a thousand
_NOT_SETTINGS = ("seed", "group_by")


def stage_table(summary: RunSummary) -> Table:
    return filled(
        [
            {
                "stage": Cell(name),
                "kind": _kind(stage.record),
                "starts from": Cell(stage.entry.parent or _lineage(stage.record)),
                "training rows": Cell(f"{stage.record.rows.get('train', 0):,}"),
                "rows cut": _listed(_cut(stage.record)),
                "rows left out": _listed(_dropped(stage.record)),
                "data": Cell(stage.record.data.describe()),
            }
            for name, stage in summary.stages.items()
        ]
    )


def _kind(record: StageRecord) -> Cell:
    return Cell(record.kind, "" if record.method == record.kind else f"({record.method})")


def _lineage(record: StageRecord) -> str:
    return ", then ".join([record.base_model, *(f"{step.kind} on {step.data.describe()}" for step in record.ancestors)])


def _listed(parts: list[str]) -> Cell | None:
    return Cell("; ".join(parts)) if parts else None


def _cut(record: StageRecord) -> list[str]:
    counts = {split: record.results.get(f"{prefix_of(split)}_rows_cut") for split in record.rows}
    return [f"{count:,.0f} of {record.rows[split]:,} {split}" for split, count in counts.items() if count]


def _dropped(record: StageRecord) -> list[str]:
    counts = {key.removeprefix("dropped_"): n for key, n in record.results.items() if key.startswith("dropped_")}
    return [f"{count:,.0f} {cause.replace('_', ' ')}" for cause, count in counts.items()]


def settings_table(stages: Sequence[StageSummary]) -> Table:
    """Those in which these stages differ. A record leaves out a setting that has its default."""
    given = [_settings(stage) for stage in stages]
    digests = [stage.record.data.digest[:8] or "-" for stage in stages]
    names = [settings["data"] for settings in given]
    if len(set(zip(names, digests, strict=True))) > len(set(names)):  # as with clean/train.csv and noisy/train.csv
        given = [settings | {"data's digest": digest} for settings, digest in zip(given, digests, strict=True)]
    keys = dict.fromkeys(key for settings in given for key in settings)
    differing = [key for key in keys if len({settings.get(key) for settings in given}) > 1]
    return [
        {"stage": Cell(stage.name), **{key: Cell(settings.get(key, "default")) for key in differing}}
        for stage, settings in zip(stages, given, strict=True)
        if differing
    ]


def _settings(stage: StageSummary) -> dict[str, str]:
    """Seeds that ran on different machines may differ too, as in their precision."""
    seeds = [_recorded(stage, run.record) for run in stage.runs]
    keys = dict.fromkeys(key for seed in seeds for key in seed)
    return {key: " or ".join(dict.fromkeys(seed.get(key, "default") for seed in seeds)) for key in keys}


def _recorded(stage: StageSummary, record: StageRecord) -> dict[str, str]:
    own = {key: value for key, value in record.settings.items() if key not in _NOT_SETTINGS and value != record.method}
    trains_on = " + ".join(record.files.get("train", [])) or record.data.describe()
    start = {"base model": record.base_model, "parent": stage.entry.parent or "none", "method": record.method}
    settings = (
        start | {"data": trains_on} | own | {key: value for key, value in stage.entry.grid.items() if key not in own}
    )
    return {key: f"{value:g}" if isinstance(value, float) else str(value) for key, value in settings.items()}


def settings_tables(summary: RunSummary) -> dict[str, Table]:
    """By task, since stages of different tasks differ in everything."""
    tasks: dict[str, list[StageSummary]] = {}
    for stage in summary.stages.values():
        tasks.setdefault(stage.entry.task if stage.split else stage.entry.kind, []).append(stage)
    return {task: table for task, stages in tasks.items() if (table := settings_table(stages))}


def files_table(summary: RunSummary) -> Table:
    users: dict[tuple[str, str], list[str]] = {}
    for name, stage in summary.stages.items():
        for role, files in stage.record.files.items():
            for file in files if len(files) <= FILES_NAMED else [f"{len(files):,} files of {stage.record.data.name}"]:
                users.setdefault((file, role), []).append(name)
    return [
        {"file": Cell(file), "read as": Cell(role), "by": Cell(_everyone_or(names, summary))}
        for (file, role), names in users.items()
    ]


def _everyone_or(names: list[str], summary: RunSummary) -> str:
    return "every stage" if len(names) == len(summary.stages) > 1 else ", ".join(names)
