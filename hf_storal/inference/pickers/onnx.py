"""An exported folder as a picker. It runs the installed code, never the folder's module."""

import importlib.util
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_storal.errors import UserError
from hf_storal.inference.export.chooser import StoredTokenizer, open_session, run_session
from hf_storal.inference.export.folder import SETTINGS_FILE, TOKENIZER_FILE
from hf_storal.inference.identity import identity_of
from hf_storal.inference.loading.description import MIN_LENGTH
from hf_storal.inference.pickers.blend_record import Member
from hf_storal.inference.pickers.network import Tokenizing
from hf_storal.inference.pickers.picker import Options
from hf_storal.models import Layouts, ModelError, MoralChoiceProcessor
from hf_storal.models.batching import CPU_BATCH_TOKENS, Example, group_by_tokens, merge, token_count
from hf_storal.models.ranking import digest_texts
from hf_storal.models.scorer_embedding import SCALE
from hf_storal.store.records import reading_record


def require(*libraries: str) -> None:
    if missing := [name for name in libraries if importlib.util.find_spec(name) is None]:
        raise UserError(f"an ONNX model needs {' and '.join(missing)}: pip install 'hf-storal[onnx]'")


class ExportedProcessor(MoralChoiceProcessor):
    stored_layouts: dict[str, Any]

    def check_argument_for_proper_class(self, *_: Any) -> None:
        """Its tokenizer is a `StoredTokenizer`."""

    @property
    def layouts(self) -> Layouts:
        layouts = super().layouts
        vars(layouts).update(self.stored_layouts)
        return layouts


class Onnx(Tokenizing):
    def __init__(self, member: Member, options: Options) -> None:
        require("onnxruntime")
        self.member, folder = member, Path(member.model)
        if options.is_for_member:
            options = replace(options, precision=None, device=None)
        with reading_record(folder / SETTINGS_FILE) as stored:
            settings = chosen_settings(stored, member, options)
            try:
                tokenizer = StoredTokenizer((folder / TOKENIZER_FILE).read_text("utf-8"), stored["tokenizer"])
                self.session = open_session(folder, torch.get_num_threads())  # so that processes share the cores
            except Exception as error:  # neither library's errors have a narrower class
                raise ModelError(f"{folder}: a file of this export is missing or damaged ({error})") from error
            processor = ExportedProcessor(tokenizer, **settings)
            processor.stored_layouts = stored["layouts"]
        super().__init__(processor, replace(options, exhaustive=True))  # an export needs no other model for a shortlist

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        return digest_texts(identity_of(self.member), *self.options.unusual())

    def logits(self, examples: list[Example]) -> list[Tensor | np.ndarray]:
        return [found["logits"][:count] for found, count in self._outputs(examples)]

    def vectors(self, examples: list[Example]) -> list[tuple[np.ndarray, np.ndarray]]:
        outputs = self._outputs(examples)
        return [(SCALE * found["story_vectors"], found["candidate_vectors"][:count]) for found, count in outputs]

    def _outputs(self, examples: list[Example]) -> Iterator[tuple[dict[str, np.ndarray], int]]:
        """Each row's, and its number of candidates."""
        found: dict[int, dict[str, np.ndarray]] = {}
        for group in group_by_tokens(list(map(token_count, examples)), CPU_BATCH_TOKENS):
            outputs = run_session(self.session, merge([examples[index] for index in group], self.layouts.pad))
            found |= {index: {key: rows[row] for key, rows in outputs.items()} for row, index in enumerate(group)}
        return ((found[index], len(example["candidate_mask"])) for index, example in enumerate(examples))


def chosen_settings(stored: dict[str, Any], member: Member, options: Options) -> dict[str, Any]:
    """The processor's. Only another export can change the scoring or the precision."""
    settings, folder, length = stored["processor"], member.model, options.max_seq_length
    fixed = ("scoring", member.scoring, settings["scoring"]), ("precision", options.precision, stored["precision"])
    for key, asked, own in fixed:
        if asked not in (None, "auto", own):
            raise ModelError(f"{folder} was exported with {key} {own!r}; for {asked!r}, export it again")
    if length is not None and not MIN_LENGTH <= length <= settings["max_length"]:
        raise ModelError(f"{folder} was exported for a max_seq_length of {MIN_LENGTH} to {settings['max_length']}")
    if torch.device(options.device or "cpu").type != "cpu":
        raise ModelError(f"{folder} is an export, which load_pipeline runs on the CPU, not on {options.device}")
    prompt = settings["prompt"] if options.prompt is None else options.prompt
    return dict(settings, max_length=length or settings["max_length"], prompt=prompt)
