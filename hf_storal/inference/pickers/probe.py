"""`MODEL:probe`: whether a candidate is the answer, read from the middle of a chat model.

The model is made to say each candidate in turn. Halfway up, its state at the end of the answer already tells a right
one from a wrong one, better than its own output does. Which way that state moves is measured once, on the bundled
examples, and kept in the Hugging Face cache.
"""

import contextlib
import copy
import json
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from huggingface_hub import cached_assets_path, constants

from hf_storal.errors import UserError
from hf_storal.inference.engine.causal_tree import ARCHITECTURES, sees_all_before
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.pickers.blend_record import PROBE, Member
from hf_storal.inference.pickers.network import Job, Network, answers_to
from hf_storal.inference.pickers.picker import Options
from hf_storal.models import ModelError, Scorer
from hf_storal.models.batching import Example
from hf_storal.models.family_layouts import CausalLayouts
from hf_storal.models.layouts import IS_PLAIN, Layouts, Row
from hf_storal.models.ranking import digest_texts
from hf_storal.models.rows import with_question
from hf_storal.models.scorer import Request, States, continuations_in
from hf_storal.models.scorer_likelihood import Likelihood, prompt_of
from hf_storal.progress import progress_bar
from hf_storal.store.replacing import replacing

logger = logging.getLogger(__name__)

# Model-written. A story's `wrong` moral is another's `right` one, so that only the story tells them apart.
# `lessons` are other morals and `facts` are of the plot, which show what a lesson is.
EXAMPLES = Path(__file__).with_name("probe_examples.jsonl")
EXAMPLES_AT_ONCE = 6
# All chosen on validation rows, with SmolLM3-3B.
DEPTH = 19 / 36
LAST_TOKENS = 2  # the answer's own last, and the end of the turn
RIDGE = 0.5
FIT_WEIGHT, LESSON_WEIGHT, LESSON_SHARPNESS = 5.5, 1.4, 8.0

Group = tuple[np.ndarray, np.ndarray]  # the features of one story's answers, and which of them are wanted


class ProbeScorer(Scorer):
    """Not in `SCORERS`: it neither trains nor exports, so no checkpoint carries it."""

    needs = Likelihood.needs
    needs_training = False
    compares_across_rows = takes_prompt = True

    def __init__(self, layer: int, directions: Callable[[], np.ndarray]) -> None:
        self.layer, self.directions = layer, directions

    def lay_out(self, layouts: Layouts, row: Row) -> tuple[Example, bool]:
        story, asked = row.asked()
        end = cast(CausalLayouts, layouts).end_of_answer  # before the copy, which then need not render the template
        shorter = copy.copy(layouts)
        shorter.max_length -= LAST_TOKENS  # which `likelihood` would not read
        example, _, was_cut = shorter.answers(replace(row, story=story), prompt_of(row, asked))
        return example | {"end": np.array(end), "asks_moral": np.array(not asked)}, was_cut

    def requests(self, example: Example) -> list[Request]:
        answers: list[Any] = continuations_in(example)
        end = int(example["end"])
        return [States(each.context, (*each.candidate, end), False, self.layer, LAST_TOKENS) for each in answers]

    def from_answers(self, example: Example, answers: list[Any]) -> np.ndarray:
        directions = self.directions()
        fit, lesson = directions[:, :-1] @ features(answers).T + directions[:, -1:]
        # A fact of the plot fits its story well, and is no moral. Being more of a lesson than enough earns nothing.
        doubt = np.logaddexp(0, -LESSON_SHARPNESS * lesson) if example["asks_moral"] else 0
        return np.asarray(FIT_WEIGHT * fit - LESSON_WEIGHT * doubt, dtype=np.float32)


ProbeScorer.name = PROBE  # only now, or it would join the table


def features(states: list[np.ndarray]) -> np.ndarray:
    stacked = np.array(states, dtype=np.float64)
    return (stacked / np.linalg.norm(stacked, axis=-1, keepdims=True)).reshape(len(states), -1)


def direction(groups: list[Group]) -> np.ndarray:
    """Ridge regression within each story, with a bias last: wanted answers get 0.5 on average, and the rest -0.5."""
    inputs = np.concatenate([own - own.mean(0) for own, _ in groups])
    targets, spreads = np.concatenate([wanted - wanted.mean() for _, wanted in groups]), inputs.std(0) + 1e-12
    inputs /= spreads
    kernel = inputs @ inputs.T + RIDGE * inputs.shape[1] * np.eye(len(inputs))
    weights = inputs.T @ np.linalg.solve(kernel, targets) / spreads
    high, low = (np.mean([own[wanted == side].mean(0) @ weights for own, wanted in groups]) for side in (True, False))
    return np.append(weights, -(high + low) / 2) / (high - low)


class Probe(Network):
    def __init__(self, member: Member, options: Options) -> None:
        backbone = Backbone(member.model, member.commit)
        if backbone.model_type not in ARCHITECTURES or not sees_all_before(backbone.stock_config()):
            cause = f"scoring {PROBE!r} needs a decoder with no sliding window, of type {', '.join(ARCHITECTURES)}"
            raise ModelError(cause, file=backbone.name)
        super().__init__(replace(member, scoring=Likelihood.name), options, backbone)
        self.member = member
        self.processor.scorer_settings |= {IS_PLAIN: True}
        layer = max(round(DEPTH * backbone.stock_config().num_hidden_layers), 1)
        self.scorer = ProbeScorer(layer, lambda: self.directions)
        self.examples = [json.loads(line) for line in EXAMPLES.read_text("utf-8").splitlines()]
        # Whatever length and prompt the user chose, so that the directions are measured once.
        self.whole_layouts = replace(self.layouts, max_length=backbone.length(None))

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        settings = DEPTH, LAST_TOKENS, RIDGE, FIT_WEIGHT, LESSON_WEIGHT, LESSON_SHARPNESS
        return digest_texts(super().identity, repr([settings, self.examples]))

    def load(self) -> None:
        self.directions  # noqa: B018 - which measures them

    @cached_property
    def directions(self) -> np.ndarray:
        """Of fitting the story, and of being a lesson."""
        laid_out = list(map(self._lay_out_example, self.examples))
        asked = list(map(self.scorer.requests, laid_out))
        name = digest_texts(self.weights_identity, repr([asked, self.examples, RIDGE]))
        with contextlib.suppress(OSError, ValueError, EOFError):
            return np.asarray(np.load(stored_at(name)))
        found = self._measure(laid_out, asked)
        try:
            with replacing(stored_at(name)) as partial, partial.open("wb") as file:
                np.save(file, found)
        except (OSError, ValueError, UserError) as error:
            logger.warning("the examples will be read again next time, as the cache can't be written (%s)", error)
        return found

    def _lay_out_example(self, example: dict[str, Any]) -> Example:
        answers = [example["right"], *example["wrong"], *example.get("lessons", ()), *example.get("facts", ())]
        question = example.get("question", "")
        row = Row(
            with_question(example["story"], question),
            answers,
            settings=self.processor.scorer_settings,
            question=question,
        )
        return self.scorer.lay_out(self.whole_layouts, row)[0]

    def _measure(self, laid_out: list[Example], asked: list[list[Request]]) -> np.ndarray:
        logger.warning("%s reads %d examples first, and only this once", self.member.describe(), len(laid_out))
        jobs = [Job(self, row, example) for row, example in enumerate(laid_out)]
        found: list[np.ndarray] = []
        with progress_bar("reading examples", len(jobs)) as bar:
            for start in range(0, len(jobs), EXAMPLES_AT_ONCE):
                part = slice(start, start + EXAMPLES_AT_ONCE)
                found += map(features, answers_to(jobs[part], asked[part]))
                bar.update(len(jobs[part]))
        fit, lesson = [], []
        for example, own in zip(self.examples, found, strict=True):
            contrasted = 1 + len(example["wrong"])
            fit.append((own[:contrasted], np.arange(contrasted) == 0))
            if facts := len(example.get("facts", ())):
                lesson.append((own, np.arange(len(own)) < len(own) - facts))
        return np.stack([direction(fit), direction(lesson)])


def stored_at(name: str) -> Path:
    return cached_assets_path("hf-storal", "probes", assets_dir=constants.HF_ASSETS_CACHE) / f"{name}.npy"
