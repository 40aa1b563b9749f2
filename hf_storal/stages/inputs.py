"""What a stage's result would depend on, if it ran now."""

from dataclasses import replace
from pathlib import Path

from hf_storal.data.loading import StageData
from hf_storal.inference.identity import commit_contents, content_digest
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.stages.kinds import KINDS
from hf_storal.stages.options import DATA_KEYS, Stage
from hf_storal.store.digests import digest_splits, digest_values
from hf_storal.store.inventory import fingerprint
from hf_storal.store.records import FURTHER_TEST
from hf_storal.store.stage_inputs import INPUTS_FILE, StageInputs

SCORING_FLAGS = ("test_file", "group_by")
MODEL_FLAGS = ("model_name_or_path", "members", "retriever", "teacher", "teacher_writer")
FILE_FLAGS = ("train_file", "validation_file", "antonyms", "transfer_tasks", "dataset_name", "data_dir")


def inputs_of(stage: Stage, data: StageData | None, stored: StageInputs | None) -> StageInputs:
    """Without `data`, its rows are taken to be those that are stored."""
    settings = stage.settings
    if stored and not stored.follows_extra_ids and settings.get("load_best_model_at_end") is False:
        del settings["load_best_model_at_end"]  # the default when these were stored, and so not among them
    values = stage.all_settings
    if stage.model in stage.commits:
        del values["model_revision"]  # naming the commit that it was trained from changes nothing
    inputs = StageInputs(
        settings=digest_values([stage.kind, settings]),
        data="",
        model=KINDS[stage.kind].identity(stage),
        processes=stage.config.world_size,
        follows_extra_ids=True,
        values=values,
        commits=stage.commits,
        contents=commit_contents(stage.commits),
        judges=stage.judges,
    )
    if data is None:
        return replace(inputs.scored_as(stored), judges=inputs.judges) if stored else inputs
    further = {split: rows for split, rows in data.splits.items() if split.startswith(FURTHER_TEST)}
    return replace(
        inputs,
        data=digest_values([data.provenance.digest, data.provenance.origin]),
        training=digest_values([data.training_digest, data.provenance.origin]),
        tests=digest_values([digest_splits(further), data.group_by]) if further or data.group_by else "",
        columns=data.columns_digest,
        requests=[request_of(stage)],
    )


def request_of(stage: Stage) -> str:
    """A retriever's folder counts among the starts, by what was asked of it."""
    given = {key: value for key, value in stage.options.items() if stage.chosen is None or key in stage.chosen}
    flags = {key: value for key, value in given.items() if key in DATA_KEYS and key not in SCORING_FLAGS}
    for key in flags.keys() & FILE_FLAGS:
        flags[key] = list(map(_supplied, flags[key] if isinstance(flags[key], list) else [flags[key]]))
    settings = {key: value for key, value in stage.settings.items() if key in given and key != "retriever"}
    names_models = bool(given.keys() & MODEL_FLAGS)
    starts = [each for each in KINDS[stage.kind].starts(stage.model, stage.config) if each.is_local or names_models]
    return digest_values([stage.kind, settings, flags, list(map(_request_behind, starts))])


def _supplied(name: str) -> str:
    """A file's bytes, or any other source's last name, so that moving them is no change."""
    return fingerprint(Path(name)) if Path(name).is_file() else Path(name).name


def _request_behind(member: Member) -> str:
    if not member.is_local:
        return member.model if member.is_server else member.describe()
    inputs = StageInputs.load(Path(member.model, INPUTS_FILE))
    return f"{inputs.first_request if inputs else content_digest(member.model)}:{member.scoring}"
