"""Pipelines from the installed code."""

from pathlib import Path
from typing import Any

from hf_storal.inference.blend_pipeline import BlendPipeline
from hf_storal.inference.checkpoint_pipeline import checked_processor, checkpoint_pipeline
from hf_storal.inference.engine.precision import check_precision, device_for
from hf_storal.inference.export.folder import is_exported
from hf_storal.inference.export.pipeline import exported_pipeline
from hf_storal.inference.identity import commits_behind, identity_of, refuse_changed_members
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.hub_files import commit_of, is_cached, is_folder, optional_file
from hf_storal.inference.members import Members
from hf_storal.inference.pickers.blend_record import BLEND_FILE, Blend, Member
from hf_storal.models import SCORERS, ModelError, MoralChoicePipeline
from hf_storal.store.digests import digest_values

BUNDLED = Path(__file__).with_name("blends")
DEFAULT = "default"
LANGUAGES = ("en", "zh")


def preset_names() -> list[str]:
    return sorted({path.stem.partition("-")[0] for path in BUNDLED.glob("*.json")})


def find_blends(model: str) -> dict[str, Blend] | None:
    """By language. A folder comes before a bundled blend of its name."""
    if model in preset_names() and not Path(model).is_dir():
        return bundled_blends(model)
    commit = commit_of(model)
    if commit and is_cached(model, "config.json", commit):  # which no blend has
        return None
    path = optional_file(model, BLEND_FILE, commit)
    return dict.fromkeys(LANGUAGES, Blend.load(path)) if path else None


def bundled_blends(name: str) -> dict[str, Blend]:
    if (BUNDLED / f"{name}.json").exists():
        return dict.fromkeys(LANGUAGES, Blend.load(BUNDLED / f"{name}.json"))
    return {language: Blend.load(BUNDLED / f"{name}-{language}.json") for language in LANGUAGES}


def members_of(model: str | None) -> list[Member]:
    """A blend's or, for `MODEL`, `MODEL:SCORING` or `overlap`, that one."""
    return _blends_and_members(model)[1]


def _blends_and_members(model: str | None) -> tuple[list[Blend], list[Member]]:
    member = Member.parse(DEFAULT if model is None else model)
    if member.is_registered or member.scoring:
        return [], [member]
    blends = list(((bundled_blends(DEFAULT) if model is None else find_blends(member.model)) or {}).values())
    return blends, [each for blend in blends for each in blend.members] or [member]


def pipeline_identity(model: str | None, **settings: Any) -> str:
    """It changes whenever the answers of that model, with these settings, would."""
    blends, members = _blends_and_members(model)
    commits = [commits_behind(member for member in members if not member.commit)]
    return digest_values([settings, *map(Blend.as_fields, blends), *map(identity_of, members), *filter(None, commits)])


def load_pipeline(
    model: str | Path | None = None,
    scoring: str | None = None,
    *,
    max_seq_length: int | None = None,
    device: str | None = None,
    prompt: str | None = None,
    precision: str | None = None,
    exhaustive: bool = False,
) -> MoralChoicePipeline:
    """A `moral-choice` pipeline.

    Args:
        model: A folder or Hub id, of a choice checkpoint, blend, plain model or peft adapter; an exported folder; or
            `small` or `qwen`. With none, each story goes to the default blend for its language, which is downloaded
            when it is needed.
        scoring: By default the checkpoint's own; else `embedding` for a sentence-transformers encoder, or `likelihood`.
        max_seq_length: By default the length that the model was trained with.
        device: By default a GPU, if there is one.
        prompt: The words between story and candidate, for a scoring that takes them.
        precision: `float32`, `bfloat16`, `int8`, or `auto`, which is `bfloat16` where the hardware has it. By default a
            blend's own, and `float32` for any other model.
        exhaustive: Take no shortcut: run all of a blend's members on every row, and score a large bank whole.

    Example:
        ```python
        choose = load_pipeline()
        choose({"story": "A hare slept, and lost the race.", "candidates": ["Keep going.", "Share."]})
        ```
    """
    if model is not None and is_exported(model):
        return exported_pipeline(Path(model), max_seq_length, prompt, device, scoring=scoring, precision=precision)
    check_precision(precision or "auto")
    if blends := bundled_blends(DEFAULT) if model is None else find_blends(str(model)):
        if scoring:
            raise ModelError("a blend's members have their own scorings; to choose one, name a model")
        scorings = {member.scoring for blend in blends.values() for member in blend.members if not member.is_registered}
        if prompt and not any(name is None or SCORERS[name].takes_prompt for name in scorings):
            raise ModelError("no member of this blend takes a prompt")
        if model is not None and is_folder(str(model)):
            refuse_changed_members(blends["en"], Path(model))
        precision = precision or blends["en"].precision
        options = {"max_seq_length": max_seq_length, "device": device_for(precision, device), "precision": precision}
        return BlendPipeline(blends, Members(prompt, exhaustive, **options))
    backbone = Backbone(model)
    processor = checked_processor(backbone, scoring, max_seq_length, prompt)
    return checkpoint_pipeline(backbone, processor, device, precision or "float32", exhaustive)
