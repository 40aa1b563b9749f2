"""A model's name to a picker. Every command, recipe and blend opens its models here."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_storal.inference.engine.precision import check_precision, device_for
from hf_storal.inference.identity import identity_of_blends, refuse_changed, refuse_changed_members
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.hub_files import commit_of, is_cached, is_exported, optional_file
from hf_storal.inference.pickers.blend import Blend
from hf_storal.inference.pickers.blend_record import BLEND_FILE, PROBE, SERVER, BlendRecord, Member
from hf_storal.inference.pickers.by_language import ByLanguage
from hf_storal.inference.pickers.network import Network, share_reading
from hf_storal.inference.pickers.picker import PICKERS, Options, Picker
from hf_storal.inference.pipeline import ChoicePipeline
from hf_storal.models import SCORERS, ModelError

logger = logging.getLogger(__name__)

BUNDLED = Path(__file__).with_name("blends")
DEFAULT = "default"
LANGUAGES = ("en", "zh")


def load_pipeline(
    model: str | Path | Picker | None = None,
    scoring: str | None = None,
    *,
    max_seq_length: int | None = None,
    device: str | None = None,
    prompt: str | None = None,
    precision: str | None = None,
    exhaustive: bool = False,
) -> ChoicePipeline:
    """A function that ranks a story's candidates, and can `suggest` from a bank.

    Args:
        model: A folder or Hub id, of a choice checkpoint, blend, plain model or peft adapter, or `MODEL:SCORING`; an
            exported folder; `small`, `medium`, `qwen` or `overlap`; a server, as `http://host:8000/v1#NAME`; or a
            `Picker`. By default SmolLM3-3B (6.2 GB), which is downloaded when the first story needs it.
        scoring: By default the checkpoint's own; else `embedding` for a sentence-transformers model, or `likelihood`.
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
    if not isinstance(model, Picker):
        model = open_picker(model, scoring, Options(device, precision, max_seq_length, prompt, exhaustive))
    model.load()
    return ChoicePipeline(model)


def open_picker(model: str | Path | None, scoring: str | None = None, options: Options | None = None) -> Picker:
    """It reads no weights until a row needs them."""
    options = options or Options()
    check_precision(options.precision or "auto")
    if model is None:
        return blended(Member(DEFAULT, scoring), options, bundled_blends(DEFAULT))
    return open_member(Member.parse(str(model), scoring), options)


def open_member(member: Member, options: Options) -> Picker:
    refuse_changed(member)  # a server may ask for a blend's member days after the blend was opened
    return next(picker for opener in OPENERS if (picker := opener(member, options)))


def open_registered(member: Member, options: Options) -> Picker | None:
    if not member.is_registered:
        return None
    if member.scoring or (options.prompt and not options.is_for_member):
        raise ModelError(f"{member.model} is no network, so it takes no scoring or prompt")
    return PICKERS[member.model]()


def open_server(member: Member, options: Options) -> Picker | None:
    if not member.is_server:
        return None
    from hf_storal.inference.server.chat import Chat
    from hf_storal.inference.server.picker import ServerPicker

    refuse_length(options)
    return ServerPicker(Chat(member), options)


def refuse_length(options: Options) -> None:
    if options.max_seq_length is not None and not options.is_for_member:
        raise ModelError("a server takes no max_seq_length; its own context sets how long a story may be")


def open_export(member: Member, options: Options) -> Picker | None:
    if not is_exported(member.model):
        return None
    from hf_storal.inference.pickers.onnx import Onnx

    return Onnx(member, options)


def open_blend(member: Member, options: Options) -> Picker | None:
    records = None if options.is_for_member else find_blends(member.model)
    if records and (lone := records["en"].lone_server):
        return open_member(lone, options)  # as it is, since a blend's sum would pass for a confidence
    return blended(member, options, records) if records else None


def open_probe(member: Member, options: Options) -> Picker | None:
    if member.scoring != PROBE:
        return None
    from hf_storal.inference.pickers.probe import Probe

    return Probe(member, options)


def open_network(member: Member, options: Options) -> Picker:
    backbone = Backbone(member.model, member.commit)
    if options.is_for_member and not member.scoring and backbone.is_generating_embedder:
        member = replace(member, scoring="likelihood")  # which such a stored blend was fitted to
    network = Network(member, options, backbone)
    if not backbone.was_trained_with_retrieval:
        return network
    from hf_storal.inference.pickers.hinted import Hinted
    from hf_storal.inference.retrieval import RetrievalIndex

    return Hinted(network, RetrievalIndex.load(backbone, network.device))


# The first that knows the name opens it.
OPENERS: list[Callable[[Member, Options], Picker | None]] = [
    open_registered,
    open_server,
    open_export,
    open_blend,
    open_probe,
    open_network,
]


def blended(blend: Member, options: Options, records: dict[str, BlendRecord]) -> Picker:
    if blend.scoring:
        raise ModelError("a blend's members have their own scorings; to choose one, name a model")
    scorings = {each.scoring for record in records.values() for each in record.members if not each.is_registered}
    if options.prompt and not any(name not in SCORERS or SCORERS[name].takes_prompt for name in scorings):
        raise ModelError("no member of this blend takes a prompt")
    if blend.is_local:
        refuse_changed_members(records["en"], Path(blend.model))
    precision, keeps_prompts = options.precision or records["en"].precision, records["en"].predates_questions
    options = replace(options, precision=precision, keeps_prompts=keeps_prompts)
    device_for(str(options.precision), options.device)  # which refuses now what no member could run on
    pickers: dict[str, Picker] = {
        language: Blend(record, Members(record.members, options).open, options) for language, record in records.items()
    }
    return pickers["en"] if records["en"] is records["zh"] else ByLanguage(pickers)


class Members:
    """A blend's members. Those of one checkpoint are opened together, so that they can share its reading."""

    def __init__(self, members: list[Member], options: Options) -> None:
        self.members, self.options = members, replace(options, is_for_member=True)
        self.opened: dict[Member, Picker] = {}

    def open(self, members: list[Member]) -> list[Picker]:
        announce([member for member in members if member not in self.opened])
        for member in members:
            if member not in self.opened:
                alike = [each for each in self.members if (each.model, each.commit) == (member.model, member.commit)]
                own = {each: open_member(each, self.options) for each in alike}
                share_reading([picker for picker in own.values() if isinstance(picker, Network)])
                self.opened |= own
        return [self.opened[member] for member in members]


def announce(members: list[Member]) -> None:
    """Say what will be downloaded, before any of it is."""
    on_hub = [member for member in members if member.is_on_hub]
    if sizes := {m.model: m.megabytes for m in on_hub if not is_cached(m.model, "config.json", m.commit)}:
        names = ", ".join(f"{name} ({size:,} MB)" if size else name for name, size in sizes.items())
        logger.warning("downloading once from the Hugging Face Hub: %s", names)


def preset_names() -> list[str]:
    return sorted({path.stem.partition("-")[0] for path in BUNDLED.glob("*.json")})


def find_blends(model: str) -> dict[str, BlendRecord] | None:
    """By language. A folder comes before a bundled blend of its name."""
    if model in preset_names() and not Path(model).is_dir():
        return bundled_blends(model)
    if SERVER.match(model):
        return None
    commit = commit_of(model)
    if commit and is_cached(model, "config.json", commit):  # which no blend has
        return None
    path = optional_file(model, BLEND_FILE, commit)
    if not path:
        return None
    record = BlendRecord.load(path)
    for server in (member for member in record.members if member.is_server):
        from hf_storal.inference.server.consent import refuse_unchosen

        refuse_unchosen(server, model, is_folder=commit is None)
    return dict.fromkeys(LANGUAGES, record)


def standing_for(model: str) -> Member:
    """The member that it names. The folder of a stage that scored a server stands for that server."""
    member = Member.parse(model)
    blends = find_blends(member.model) if member.is_local else None
    return Member(server.model) if blends and (server := blends["en"].lone_server) else member


def bundled_blends(name: str) -> dict[str, BlendRecord]:
    if (BUNDLED / f"{name}.json").exists():
        return dict.fromkeys(LANGUAGES, BlendRecord.load(BUNDLED / f"{name}.json"))
    return {language: BlendRecord.load(BUNDLED / f"{name}-{language}.json") for language in LANGUAGES}


def members_of(model: str | None) -> list[Member]:
    """A blend's, or else the one that it names."""
    return _blends_and_members(model)[1]


def _blends_and_members(model: str | None) -> tuple[list[BlendRecord], list[Member]]:
    member = Member.parse(DEFAULT if model is None else model)
    if member.is_registered or member.scoring:
        return [], [member]
    blends = list(((bundled_blends(DEFAULT) if model is None else find_blends(member.model)) or {}).values())
    return blends, [each for blend in blends for each in blend.members] or [member]


def pipeline_identity(model: str | None, **settings: Any) -> str:
    """Of a name and some settings, with nothing opened. Stored stages and stopped jobs hold this digest."""
    return identity_of_blends(*_blends_and_members(model), settings)
