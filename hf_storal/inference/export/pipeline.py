"""An exported folder's pipeline. It runs the installed code, never the folder's module."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import MultipleChoiceModelOutput

from hf_storal.inference.export.chooser import open_session, run_session
from hf_storal.inference.export.folder import SETTINGS_FILE, TOKENIZER_FILE, require
from hf_storal.inference.export.stored_tokenizer import StoredTokenizer
from hf_storal.inference.loading.backbone import MIN_LENGTH
from hf_storal.models import Layouts, ModelError, MoralChoicePipeline, MoralChoiceProcessor
from hf_storal.store.records import reading_record


class ExportedProcessor(MoralChoiceProcessor):
    stored_layouts: dict[str, Any]

    def check_argument_for_proper_class(self, *_: Any) -> None:
        """Its tokenizer is a `StoredTokenizer`."""

    @property
    def layouts(self) -> Layouts:
        layouts = super().layouts
        vars(layouts).update(self.stored_layouts)
        return layouts


class ExportedModel:
    """Stands in for a choice model."""

    device = torch.device("cpu")

    def __init__(self, session: Any) -> None:
        self.session = session

    def run_graph(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: torch.from_numpy(values) for name, values in run_session(self.session, inputs).items()}

    def __call__(self, **inputs: Tensor) -> MultipleChoiceModelOutput:
        return MultipleChoiceModelOutput(logits=self.run_graph(inputs)["logits"])


class ExportedPipeline(MoralChoicePipeline):
    def __init__(self, model: ExportedModel, processor: ExportedProcessor) -> None:
        # Pipeline's own set-up is all about a torch network.
        self.model, self.processor, self.device, self.task = model, processor, model.device, "moral-choice"
        self.banks = {}

    def forward(self, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        return self._forward(columns)

    def save_pretrained(self, *_: Any, **__: Any) -> None:
        raise ModelError("an exported model has nothing more to save; copy its folder")


def exported_pipeline(
    folder: Path, max_seq_length: int | None, prompt: str | None, device: str | None, **fixed: str | None
) -> ExportedPipeline:
    """`fixed` holds the `scoring` and `precision` that were asked for, which only another export can change."""
    require("onnxruntime")
    with reading_record(folder / SETTINGS_FILE) as stored:
        settings = stored["processor"]
        for key, own in {"scoring": settings["scoring"], "precision": stored["precision"]}.items():
            if fixed[key] not in (None, "auto", own):
                raise ModelError(f"{folder} was exported with {key} {own!r}; for {fixed[key]!r}, export it again")
        if max_seq_length is not None and not MIN_LENGTH <= max_seq_length <= settings["max_length"]:
            raise ModelError(f"{folder} was exported for a max_seq_length of {MIN_LENGTH} to {settings['max_length']}")
        if torch.device(device or "cpu").type != "cpu":
            raise ModelError(f"{folder} is an export, which load_pipeline runs on the CPU, not on {device}")
        settings["max_length"] = max_seq_length or settings["max_length"]
        settings["prompt"] = settings["prompt"] if prompt is None else prompt
        try:
            tokenizer = StoredTokenizer((folder / TOKENIZER_FILE).read_text("utf-8"), stored["tokenizer"])
            session = open_session(folder, torch.get_num_threads())  # so that processes share the cores
        except Exception as error:  # neither library's errors have a narrower class
            raise ModelError(f"{folder}: a file of this export is missing or damaged ({error})") from error
        processor = ExportedProcessor(tokenizer, **settings)
        processor.stored_layouts = stored["layouts"]
    if prompt and not processor.scorer.takes_prompt:
        raise ModelError(f"scoring {processor.scoring!r} takes no prompt")
    return ExportedPipeline(ExportedModel(session), processor)
