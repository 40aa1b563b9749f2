"""What runs in an exported folder. `source.py` copies it there, with the layout code that it uses."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from hf_storal.inference.export.folder import GRAPH_FILE, SETTINGS_FILE, TOKENIZER_FILE
from hf_storal.inference.export.stored_tokenizer import StoredTokenizer
from hf_storal.models.batching import CPU_BATCH_TOKENS, Example, group_by_tokens, merge, token_count
from hf_storal.models.errors import ModelError
from hf_storal.models.layouts import Row
from hf_storal.models.processing_moral_choice import naming_row
from hf_storal.models.ranking import Ranking, rank, saying_cut
from hf_storal.models.rows import clean_row, given_rows, is_one_row
from hf_storal.models.texts import tidy
from hf_storal.models.vocabulary import Vocabulary

FATAL_ONLY = 4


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


class Chooser:
    """Takes `{"story", "candidates"}`, or a list of them, and ranks each row's candidates, best first.

    A list's numbers, bullets and tags are not scored, and its repeats and ruled lines are left out.

    Args:
        folder: The exported folder. By default, the one that holds this file.
        **options: `threads`, by default one for each core; and those of `onnxruntime.InferenceSession`.

    Example:
        ```python
        choose = MoralChooser()
        choose({"story": "A hare slept, and lost the race.", "candidates": ["Keep going.", "Share."]})
        ```
    """

    # The subclass that ends the folder's module sets these.
    scorer: ClassVar[Any]
    layouts_class: ClassVar[Any]
    made_for: ClassVar[tuple[str, str]]  # the scoring and the backbone's type

    def __init__(self, folder: str | Path | None = None, **options: Any) -> None:
        folder = Path(folder or Path(__file__).parent)
        stored = json.loads((folder / SETTINGS_FILE).read_bytes())
        self.settings = stored["processor"]
        if (self.settings["scoring"], self.settings["backbone_type"]) != self.made_for:
            raise ModelError(f"{folder} holds another kind of model; import the module that is in that folder")
        tokenizer = StoredTokenizer((folder / TOKENIZER_FILE).read_text("utf-8"), stored["tokenizer"])
        keys = ("backbone_type", "max_length", "first_sentinel", "decoder_start_token_id")
        self.layouts = self.layouts_class(Vocabulary(tokenizer), **{key: self.settings[key] for key in keys})
        vars(self.layouts).update(stored["layouts"])
        self.session = open_session(folder, **options)

    def __call__(self, inputs: Any) -> Ranking | list[Ranking]:
        rows, rankings = given_rows(inputs), []
        examples, cut = self._encode([row.story for row in rows], [row.texts for row in rows])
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
        return self._encode(stories, candidates)[0]

    def _encode(self, stories: Sequence[str], candidates: Sequence[Sequence[str]]) -> tuple[list[Example], list[bool]]:
        prompt, settings = tidy(self.settings["prompt"] or ""), self.settings["scorer_settings"]
        examples, offered, cut = [], [], []
        for number, given in enumerate(zip(stories, candidates, strict=True), 1):
            with naming_row("input", number):
                story, texts = clean_row(*given)
                example, was_cut = self.scorer.lay_out(self.layouts, Row(story, texts, prompt, settings=settings))
            examples.append(example | {"candidate_mask": np.ones(len(texts), dtype=bool)})
            offered += texts
            cut.append(was_cut)
        self.layouts.vocabulary.check_coverage(stories, "input", "stories")
        self.layouts.vocabulary.check_coverage(offered, "input", "candidates")
        if any(cut):
            logging.getLogger(__name__).warning(
                "%d of %d rows were cut to %d tokens, keeping the ending", sum(cut), len(cut), self.layouts.max_length
            )
        return examples, cut
