"""A stage's record without the user's values and without the names of their files and folders.

A name stays only if the record shows it to be the package's or the Hub's. A public record is its own public record.
"""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from hf_storal.data.arguments import TASKS
from hf_storal.data.builders.building import BUILDERS
from hf_storal.data.builders.transfer import TRANSFER_TASKS
from hf_storal.hub.usage import SEVERAL
from hf_storal.inference.pickers.blend_record import ON_A_SERVER, OVERLAP, PROBE
from hf_storal.models import SCORERS
from hf_storal.store.records import FURTHER_TEST, Provenance, StageRecord, group_key

UNNAMED_MODEL, UNNAMED_DATA = "unnamed-model", "unnamed-data"
JOINER = " + "  # between a mixture's files, a stage's tasks, and a blend's members
MIXTURE = "A mixture of files"  # how its credit begins
HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)
GROUP_KEY = re.compile(r"(?P<metric>[^\[]*)\[(?P<column>.*?)=(?P<value>.*)\]", re.DOTALL)
MODEL_SETTING = re.compile(r"judge|ranker|bert_score|retriever|teacher|teacher_writer|member_\d+")
# A folder's digest or a member's weight may follow the model and its scoring.
MODEL_TEXT = re.compile(
    rf"(?P<name>.*?)(?P<scoring>:(?:{'|'.join([*SCORERS, PROBE])}))?(?P<mark> \([0-9a-f]{{8}}\)| × \S+)?", re.DOTALL
)
# Any other setting that holds text is left out, since it may name a file or a column.
TEXT_SETTINGS = (
    "task",
    "scoring",
    "objective",
    "prompt",
    "precision",
    "teacher_precision",
    "context_sentences",
    "nli_classes",
    "negatives",
    "misleading",
    "model_revision",
    "sentinel_order",
    "eval_strategy",
    "metric_for_best_model",
    "train_sampling_strategy",
    "lr_scheduler_type",
    "lr_scheduler_kwargs",
    "optim",
    "optim_args",
    "optim_target_modules",
)


def public_record(record: StageRecord) -> StageRecord:
    """What cards and pushes say of a stage and its ancestors."""
    splits = {split: f"{FURTHER_TEST}{number}" for number, split in enumerate(record.further_tests, 1)}
    files = dict.fromkeys((name for names in record.files.values() for name in names if "." in name), "a file")
    settings = _public_settings(record.settings)
    return replace(
        record,
        base_model=_public_base(record, settings),
        data=_public_tasks(record) if record.method == SEVERAL else _public_data(record.data),
        rows={splits.get(split, split): count for split, count in record.rows.items()},
        settings=settings,
        results=_public_results(record, splits),
        warnings=[_renamed(warning, files | splits, r"(?<![\w-])({})(?![\w-])") for warning in record.warnings],
        ancestors=list(map(public_record, record.ancestors)),
        files={},
    )


def public_label(label: str, record: StageRecord) -> str:
    """An output of several tasks is named `TASK: CLASS`, and later stages' configs inherit these names."""
    stages = [stage for stage in (*record.ancestors, record) if stage.method == SEVERAL]
    makers = [stage for stage in stages if "train" in stage.rows] or stages
    return _renamed(label, _task_aliases(makers[-1]), "^({})(?=: )") if makers else label


def recorded_names(record: StageRecord) -> set[str]:
    """Every name and value in a record that may be the user's."""
    names = {*record.base_model.split(JOINER), *record.data.name.split(JOINER), *record.further_tests}
    names |= {name for paths in record.files.values() for path in paths for name in (path, PurePosixPath(path).name)}
    names |= {_model_parts(text)[0] for key, text in record.settings.items() if text and MODEL_SETTING.fullmatch(key)}
    names |= {record.data.config or "", *(record.settings.get("group_by") or [])}
    for group in filter(None, map(GROUP_KEY.fullmatch, record.results)):
        names |= {group["value"], f"{group['column']}={group['value']}"}
    return names.union(*map(recorded_names, record.ancestors))


def _renamed(text: str, aliases: dict[str, str], pattern: str) -> str:
    names = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
    return re.sub(pattern.format(names), lambda found: aliases[found[1]], text) if aliases else text


def _is_known(name: str, data: Provenance) -> bool:
    return name in BUILDERS or name in TRANSFER_TASKS or f"The data set {name} on the Hugging Face Hub" in data.credit


def _public_data(data: Provenance) -> Provenance:
    is_mixture = data.credit.startswith(MIXTURE)
    # A folder of the user's may have a data set's name, but never its credit.
    if data.origin != "user" or (data.credit and not is_mixture and _is_known(data.name, data)):
        return data
    config = data.config if data.config in TASKS else None
    return replace(data, name=UNNAMED_DATA, config=config, credit=f"{MIXTURE}." if is_mixture else "", terms="")


def _task_aliases(record: StageRecord) -> dict[str, str]:
    """A file's name may itself hold the joiner, so every run of the parts gets an alias."""
    parts, aliases = record.data.name.split(JOINER), {}
    for first in range(len(parts)):
        for last in range(first, len(parts)):
            name = JOINER.join(parts[first : last + 1])
            aliases[name] = name if _is_known(name, record.data) else f"task-{first + 1}"
    return aliases


def _public_tasks(record: StageRecord) -> Provenance:
    data, aliases = record.data, _task_aliases(record)
    name = JOINER.join(aliases[part] for part in data.name.split(JOINER))
    return replace(data, name=name, terms=_renamed(data.terms, aliases, r"(?<!\S)({})(?=: )"))


def _public_results(record: StageRecord, splits: dict[str, str]) -> dict[str, float]:
    """A figure for each task stays, and one for each value of a column does not."""
    tasks, results = _task_aliases(record) if record.method == SEVERAL else {}, {}
    for key, figure in record.results.items():
        if group := GROUP_KEY.fullmatch(key):
            if group["value"] not in tasks:
                continue
            key = group_key(group["metric"], group["column"], tasks[group["value"]])
        results[_renamed(key, splits, "^({})(?=_)")] = figure
    return results


def _public_settings(settings: dict[str, Any]) -> dict[str, Any]:
    public = {}
    for key, value in settings.items():
        items = value if isinstance(value, list) else [value]
        if key in TEXT_SETTINGS or all(isinstance(item, int | float | None) for item in items):
            public[key] = value
        elif MODEL_SETTING.fullmatch(key):
            names = value.split(JOINER) if key.startswith("teacher") else [value]
            public[key] = JOINER.join(_public_model(key, name) for name in names)
    return public


def _model_parts(text: str) -> tuple[str, ...]:
    parts = MODEL_TEXT.fullmatch(text)
    assert parts  # it matches any text
    return parts.groups("")


def _public_model(setting: str, text: str) -> str:
    name, scoring, mark = _model_parts(text)
    # A judge's folder is recorded with its digest. A member's or a retriever's looks like a Hub id with no owner.
    is_no_folder = setting in ("judge", "ranker", "bert_score") and not mark and re.fullmatch(r"[\w.-]+", name)
    is_public = is_no_folder or name == OVERLAP or HUB_ID.fullmatch(name) or name.endswith(ON_A_SERVER)
    return text if is_public else UNNAMED_MODEL + scoring + mark


def _public_base(record: StageRecord, settings: dict[str, Any]) -> str:
    if record.architecture == "Blend":
        members = (_model_parts(text)[0] for key, text in settings.items() if key.startswith("member_"))
        return JOINER.join(dict.fromkeys(member.rpartition("/")[2] for member in members))
    is_private = record.base_model_is_local and not record.base_model.endswith(ON_A_SERVER)
    return UNNAMED_MODEL if is_private else record.base_model
