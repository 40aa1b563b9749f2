"""A model's name to a writer. Its `generator` and `ranker` serve any other job that writes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from hf_storal.inference.default_writer import DEFAULT_RANKER
from hf_storal.inference.engine.precision import check_precision, device_for
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.open import DEFAULT, announce, open_picker, pipeline_identity, refuse_length, standing_for
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.picker import Options
from hf_storal.inference.writer.drafter import Drafter
from hf_storal.inference.writer.facade import Writer
from hf_storal.inference.writer.pipeline import MoralWritingPipeline, default_member, writing_engine
from hf_storal.inference.writer.tasks import VERSION, Writing
from hf_storal.models import ModelError
from hf_storal.store.digests import digest_values


def load_writer(
    model: str | Path | None = None,
    *,
    ranker: str | None = None,
    task: str | None = None,
    prompt: str | None = None,
    max_seq_length: int | None = None,
    device: str | torch.device | None = None,
    precision: str | None = None,
) -> Writer:
    """A `moral-writing` pipeline, from a chat model or any stage's checkpoint that has a decoder.

    Args:
        model: A folder or Hub id, of a model or a peft adapter; or a server, as `http://host:8000/v1#NAME`. By default
            the model that `load_pipeline` opens.
        ranker: What ranks the drafts: any model that `load_pipeline` takes. The default writer and a server rank
            their own, and another model's go to `small`.
        task: `st2mo` or `mo2st`. By default the one that the model learnt, or else the first.
        prompt: The words after the source, in place of those that the model learnt.
        max_seq_length: By default the length that the model was trained with, or 2,048 for a plain chat model.
        device: By default a GPU, if there is one.
        precision: As for `load_pipeline`.

    Example:
        ```python
        write = load_writer()
        print(write("A hare slept, and lost the race to a tortoise.")[0]["moral"])
        ```
    """
    check_precision(precision or "auto")
    name, options = DEFAULT if model is None else str(model), Options(device, precision, max_seq_length, prompt)
    return next(writer for opener in OPENERS if (writer := opener(name, task, ranker, options)))


def is_default(name: str) -> bool:
    return name == DEFAULT and not Path(name).is_dir()


def ranks_itself(model: str | None) -> bool:
    """As the default and a server do. No stage has trained either."""
    return is_default(model or DEFAULT) or standing_for(str(model)).is_server


def open_default(name: str, task: str | None, ranker: str | None, options: Options) -> Writer | None:
    if not is_default(name):
        return None
    announce([default_member()])
    return writer_of(default_member(), replace(options, precision=options.precision or "auto"), task, ranker or DEFAULT)


def writer_of(member: Member, options: Options, task: str | None = None, ranker: str = DEFAULT_RANKER) -> Writer:
    """On the same weights as a blend's member."""
    options = replace(options, max_seq_length=options.max_seq_length or member.max_length)
    return on_backbone(Backbone(member.model, member.commit), task, ranker, options)


def open_server(name: str, task: str | None, ranker: str | None, options: Options) -> Writer | None:
    if not (server := standing_for(name)).is_server:
        return None
    from hf_storal.inference.server.chat import Chat
    from hf_storal.inference.server.generator import ServerGenerator
    from hf_storal.inference.server.picker import ServerPicker

    refuse_length(options)
    writing, chat = Writing.of({}, task, prompt=options.prompt), Chat(server)
    own = ServerPicker(chat, Options())
    own.load()
    local = Options(options.device, options.precision)
    return Writer(ServerGenerator(chat), writing, lambda: open_picker(ranker, options=local) if ranker else own)


def open_local(name: str, task: str | None, ranker: str | None, options: Options) -> Writer:
    return on_backbone(writing_backbone(name), task, ranker or DEFAULT_RANKER, options)


# The first that knows the name opens it.
OPENERS: list[Callable[[str, str | None, str | None, Options], Writer | None]] = [open_default, open_server, open_local]


def writing_backbone(name: str) -> Backbone:
    member = Member.parse(name)
    if member.scoring or member.is_registered:
        raise ModelError(f"{name} ranks candidates, and can't write; name a language model, with no scoring")
    return Backbone(member.model, member.commit)


def on_backbone(backbone: Backbone, task: str | None, ranker: str, options: Options) -> Writer:
    precision = options.precision or "float32"
    device = device_for(precision, options.device)
    # These two refuse a model that can't write before its weights load.
    Drafter(backbone, Writing.of(backbone.stored, task))
    backbone.empty_language_model()
    engine = writing_engine(backbone, precision, device)
    settings = ranker, task, options.prompt, options.max_seq_length
    return MoralWritingPipeline(engine.language_model, None, *settings, (backbone, engine), device=device)


def task_of(model: str | None, task: str | None) -> str:
    """The one that was asked for, or else the model's own. It loads no weights."""
    return Writing.of({} if ranks_itself(model) else writing_backbone(str(model)).stored, task).task


def writer_identity(model: str | None, ranker: str | None = None, **settings: object) -> str:
    """Of a writer and its ranker, with nothing opened."""
    ranker = ranker or (model if ranks_itself(model) else DEFAULT_RANKER)
    return digest_values([VERSION, pipeline_identity(model), pipeline_identity(ranker), settings])
