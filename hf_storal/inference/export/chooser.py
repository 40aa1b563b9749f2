"""What runs in an exported folder. `copying.py` puts it there, with the files that it imports."""

import importlib
import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from hf_storal.inference.export.folder import GRAPH_FILE, SETTINGS_FILE, TOKENIZER_FILE
from hf_storal.models.batching import CPU_BATCH_TOKENS, Example, group_by_tokens, merge, token_count
from hf_storal.models.errors import ModelError, naming_row
from hf_storal.models.layouts import Row
from hf_storal.models.ranking import Ranking, rank, saying_cut
from hf_storal.models.rows import clean_row, given_rows, is_one_row
from hf_storal.models.texts import tidy
from hf_storal.models.vocabulary import Vocabulary

FATAL_ONLY = 4


class StoredTokenizer:
    """The little of a transformers tokenizer that `Vocabulary` and `Layouts` use, on the `tokenizers` library alone.

    `attributes` are those that transformers keeps outside tokenizer.json, such as `mask_token_id`.
    """

    unk_token_id: int | None
    model_input_names: list[str]

    def __init__(self, tokenizer_json: str, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.backend = Tokenizer.from_str(tokenizer_json)
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # which means as ordinary text
        self.added_tokens_decoder = self.backend.get_added_tokens_decoder()

    def __call__(self, text: Any, pair: str | None = None, add_special_tokens: bool = True, **_: Any) -> dict[str, Any]:
        if not isinstance(text, str):
            encoded = self.backend.encode_batch_fast(text, add_special_tokens=add_special_tokens)
            return {"input_ids": [each.ids for each in encoded]}
        both = self.backend.encode(text, pair, add_special_tokens=add_special_tokens)
        segments = {"token_type_ids": both.type_ids} if "token_type_ids" in self.model_input_names else {}
        return {"input_ids": both.ids, **segments}

    def get_vocab(self) -> dict[str, int]:
        return self.backend.get_vocab()

    def convert_ids_to_tokens(self, ids: Any) -> Any:
        return self.backend.id_to_token(ids) if isinstance(ids, int) else list(map(self.backend.id_to_token, ids))

    def convert_tokens_to_ids(self, tokens: list[str]) -> list[int | None]:
        return [self.unk_token_id if index is None else index for index in map(self.backend.token_to_id, tokens)]


def class_at(path: str) -> Any:
    """From "file.Class", among the files that stand beside the layouts."""
    module, name = path.split(".")
    return getattr(importlib.import_module(f".{module}", Row.__module__.rpartition(".")[0]), name)


def open_session(folder: Path, threads: int = 0, **options: Any) -> Any:
    """With 0 `threads`, it takes every core."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its makers; read only as it starts
    import onnxruntime

    quiet = onnxruntime.SessionOptions()
    quiet.log_severity_level = FATAL_ONLY  # it raises its errors too
    quiet.intra_op_num_threads = threads
    usual = {"providers": ["CPUExecutionProvider"], "sess_options": quiet}
    return onnxruntime.InferenceSession(folder / GRAPH_FILE, **usual | options)


def run_session(session: Any, batch: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The graph lacks the arrays that only training reads."""
    outputs = session.run(None, {each.name: np.asarray(batch[each.name]) for each in session.get_inputs()})
    return {each.name: values for each, values in zip(session.get_outputs(), outputs, strict=True)}


class MoralChooser:
    """Takes `{"story", "candidates"}`, or a list of them, and ranks each row's candidates, best first.

    A list's numbers, bullets and tags are not scored, and its repeats and ruled lines are left out.

    Args:
        folder: An exported folder, of any model. By default, the one that holds this code.
        **options: `threads`, by default one for each core; and those of `onnxruntime.InferenceSession`.

    Example:
        ```python
        choose = MoralChooser()
        choose({"story": "A hare slept, and lost the race.", "candidates": ["Keep going.", "Share."]})
        ```
    """

    def __init__(self, folder: str | Path | None = None, **options: Any) -> None:
        folder = Path(folder or Path(__file__).parents[1])
        stored = json.loads((folder / SETTINGS_FILE).read_bytes())
        self.settings = stored["processor"]
        if "classes" not in stored:
            raise ModelError(f"{folder} was exported by an earlier version; import the module that is in that folder")
        self.scorer, layouts_class = class_at(stored["classes"]["scorer"])(), class_at(stored["classes"]["layouts"])
        tokenizer = StoredTokenizer((folder / TOKENIZER_FILE).read_text("utf-8"), stored["tokenizer"])
        keys = ("backbone_type", "max_length", "first_sentinel", "decoder_start_token_id")
        self.layouts = layouts_class(Vocabulary(tokenizer), **{key: self.settings[key] for key in keys})
        vars(self.layouts).update(stored["layouts"])
        self.session = open_session(folder, **options)

    def __call__(self, inputs: Any) -> Ranking | list[Ranking]:
        rows, rankings = given_rows(inputs), []
        stories, questions = [row.story for row in rows], [row.question for row in rows]
        examples, cut = self._encode_and_warn(stories, [row.texts for row in rows], questions)
        for row, logits, was_cut in zip(rows, self._run(examples), cut, strict=True):
            odds = np.exp(logits.astype(np.float64) - logits.max())
            rankings.append(row.as_given(saying_cut(rank(row.texts, (odds / odds.sum()).tolist()), was_cut)))
        return rankings[0] if is_one_row(inputs) else rankings

    def logits(self, stories: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Each row's logits, in the candidates' order."""
        return self._run(self.encode(stories, candidates))

    def _run(self, examples: list[Example]) -> list[np.ndarray]:
        found: dict[int, np.ndarray] = {}
        for group in group_by_tokens(list(map(token_count, examples)), CPU_BATCH_TOKENS):
            batch = merge([examples[index] for index in group], self.layouts.pad)
            rows = zip(group, run_session(self.session, batch)["logits"], batch["candidate_mask"], strict=True)
            found |= {index: logits[is_real] for index, logits, is_real in rows}
        return [found[index] for index in range(len(examples))]

    def encode(self, stories: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[Example]:
        """Each row's inputs to the graph, before they are padded into a batch."""
        return self._encode_and_warn(stories, candidates)[0]

    def _encode_and_warn(
        self, stories: Sequence[str], candidates: Sequence[Sequence[str]], questions: Sequence[str] = ()
    ) -> tuple[list[Example], list[bool]]:
        examples, cut = self.lay_out(stories, candidates, questions)
        if any(cut):
            logging.getLogger("moral_choice").warning(
                "%d of %d rows were cut to %d tokens, keeping the ending", sum(cut), len(cut), self.layouts.max_length
            )
        return examples, cut

    def lay_out(
        self, stories: Sequence[str], candidates: Sequence[Sequence[str]], questions: Sequence[str] = ()
    ) -> tuple[list[Example], list[bool]]:
        """Each row's inputs, and whether its story was cut."""
        prompt, settings = tidy(self.settings["prompt"] or ""), self.settings["scorer_settings"]
        examples, offered, cut = [], [], []
        for number, given in enumerate(zip(stories, candidates, strict=True), 1):
            with naming_row("input", number):
                story, texts = clean_row(*given)
                row = Row(story, texts, prompt, settings=settings, question=questions[number - 1] if questions else "")
                example, was_cut = self.scorer.lay_out(self.layouts, row)
            examples.append(example | {"candidate_mask": np.ones(len(texts), dtype=bool)})
            offered += texts
            cut.append(was_cut)
        self.layouts.vocabulary.check_rows(stories, offered, "input")
        return examples, cut
