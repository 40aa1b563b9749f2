"""The `moral-writing` pipeline: a writer on a model in this process, in the form that transformers asks for."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from transformers import Pipeline

from hf_storal.inference.default_writer import DEFAULT_RANKER, TASK
from hf_storal.inference.engine.engine import Engine, open_engine
from hf_storal.inference.engine.precision import device_for
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.loading.description import family_and_type
from hf_storal.inference.loading.tokenizer import load_tokenizer
from hf_storal.inference.open import DEFAULT, members_of, open_picker
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.picker import Options, Picker
from hf_storal.inference.writer.drafter import Drafter
from hf_storal.inference.writer.facade import CALL_OPTIONS, Writer, check_drawing
from hf_storal.inference.writer.local import Local
from hf_storal.inference.writer.tasks import CONFIG_KEY, Writing
from hf_storal.models import SCORERS
from hf_storal.models.scorer_likelihood import Likelihood

ASSISTANT_LENGTH = 2048  # in tokens. Its Chinese examples may take most of the usual length


def default_member() -> Member:
    return members_of(None)[0]


def writing_engine(backbone: Backbone, precision: str, device: torch.device) -> Engine:
    """The same one that the checkpoint's pickers use."""
    engine = open_engine(backbone, SCORERS[Likelihood.name], precision, device)
    engine.language_model = engine.language_model or backbone.language_model_around(engine.network)
    return engine


class MoralWritingPipeline(Writer, Pipeline):
    """Takes a story, or many, and gives for each `[{"moral", "score"}, ...]`, best first.

    For `mo2st` it takes a moral, or `{"moral", "beginning", "outline"}`, and gives `[{"story"}, ...]`.

    Args:
        model: An encoder-decoder or decoder-only language model.
        tokenizer: One, or its checkpoint's name. By default that of the model's checkpoint.
        ranker: What ranks the drafts: any model that `load_pipeline` takes. By default as in `load_writer`.
        writes: `st2mo` or `mo2st`. By default the task that the model learnt, or else the first.
        prompt: The words after the source, in place of those that the model learnt.
        max_seq_length: By default the length that the model was trained with, or 2,048 for a plain chat model.
        **kwargs: Those of `transformers.Pipeline`; and, here or in a call, `seed`, `num_samples` (drafts for each
            row), `top_k` (how many of them to give) and `temperature` (0 takes the likeliest tokens).

    Example:
        ```python
        write = pipeline("moral-writing")
        write("A hare slept, and lost the race to a tortoise.", seed=1, top_k=3)
        ```
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        ranker: str | None = None,
        writes: str | None = None,
        prompt: str | None = None,
        max_seq_length: int | None = None,
        opened: tuple[Backbone, Engine] | None = None,
        **kwargs: Any,
    ) -> None:
        if isinstance(tokenizer, str | Path):
            stored = model.config.to_dict()
            tokenizer = load_tokenizer(str(tokenizer), family_and_type(stored)[0].reads_sentencepiece, {}, stored)
        if not opened and model.name_or_path == (default := default_member()).model:
            # transformers has only mapped its file. Ours is the copy that the ranker reads too.
            backbone = Backbone(default.model, default.commit)
            if backbone.has_weights_of(model):  # one that the user has trained keeps its name
                kwargs["device"] = device_for("auto", "cpu" if kwargs.get("device") == -1 else kwargs.get("device"))
                opened = backbone, writing_engine(backbone, "auto", kwargs["device"])
                model, ranker = opened[1].language_model, ranker or DEFAULT
                max_seq_length = max_seq_length or default.max_length
        backbone = opened[0] if opened else Backbone(model, processing=tokenizer)
        writing = Writing.of(backbone.stored, writes, prompt=prompt, max_seq_length=max_seq_length)
        self.drafter, ranker = Drafter(backbone, writing), ranker or DEFAULT_RANKER
        if self.drafter.is_assistant and not writing.max_seq_length:
            self.drafter = Drafter(backbone, replace(writing, max_seq_length=ASSISTANT_LENGTH))
        Pipeline.__init__(self, model, backbone.tokenizer, **{"task": TASK} | kwargs)
        self.drafter.use_stored_index(backbone, self.device)
        if not opened and self.device.type == "cpu" and kwargs.get("dtype") in (None, "auto"):
            self.model.float()  # most are stored in bfloat16, which most processors only emulate
        engine = opened[1] if opened else Engine(self.model)

        def open_ranker() -> Picker:
            is_shared = any(member.model == backbone.name for member in members_of(ranker))  # and so is loaded once
            return open_picker(ranker, options=Options(self.device, engine.precision if is_shared else None))

        Writer.__init__(self, Local(engine, self.drafter), self.drafter.writing, open_ranker)

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:
        self.model.eval()  # one that comes from a trainer would still have its dropout
        return Writer.__call__(self, inputs, **self._forward_params | kwargs)

    def with_hints(self, sources: Sequence[str]) -> list[str]:
        return self.drafter.with_hints(sources)

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> None:
        """With its task, prompt and index, so that it writes the same when it is opened again."""
        setattr(self.model.config, CONFIG_KEY, asdict(self.drafter.writing))
        super().save_pretrained(save_directory, **kwargs)
        if self.drafter.index:
            self.drafter.index.save(save_directory)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        check_drawing(kwargs)
        return {}, {name: kwargs[name] for name in CALL_OPTIONS if name in kwargs}, {}

    # transformers asks for these three.
    preprocess, _forward = Writer.sources_of, Writer.write
    postprocess: Any = staticmethod(list)
