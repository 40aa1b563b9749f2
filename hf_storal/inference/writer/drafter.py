"""How a language model is asked to write: the same tokens in training and in use."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix
from typing import NamedTuple

import torch

from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.retrieval import RetrievalIndex
from hf_storal.inference.writer.generator import Brief
from hf_storal.inference.writer.tasks import TASKS, Writing
from hf_storal.models import ModelError
from hf_storal.models.batching import IGNORED, Example
from hf_storal.models.layouts import IS_PLAIN, Row, array, sequence
from hf_storal.models.scorer import Tokens
from hf_storal.models.texts import tidy


class Context(NamedTuple):
    tokens: Tokens  # the output follows the last. With an encoder, that one is the decoder's first
    shared: int  # how many come before the source
    was_cut: bool  # whether the source lost its beginning


class Drafter:
    def __init__(self, backbone: Backbone, writing: Writing) -> None:
        if "generation" not in backbone.traits.primitives:
            raise ModelError(f"{backbone.name} can't write; use an encoder-decoder or decoder-only model")
        self.length = length = backbone.length(writing.max_seq_length)
        self.layouts = backbone.processor(backbone.traits.usual_scoring, length).layouts
        self.task, self.has_encoder = TASKS[writing.task], backbone.stock_config().is_encoder_decoder
        self.name, self.writing = backbone.name, replace(writing, max_seq_length=length)
        self.end = self.layouts.text_frame[2]
        # GPT-2's end token is also its unknown one, which is no control token.
        self.unseen_ids = {*self.layouts.vocabulary.control_ids, self.layouts.tokenizer.unk_token_id}
        self.index: RetrievalIndex | None = None

    @property
    def is_assistant(self) -> bool:
        """A model that a stage trained keeps the layout that it learnt."""
        return self.layouts.is_chat(Row("", [], settings={IS_PLAIN: not self.writing.is_trained}))

    def use_stored_index(self, backbone: Backbone, device: torch.device) -> None:
        self.index = RetrievalIndex.load(backbone, device) if self.writing.uses_retrieval else None

    def with_hints(self, sources: Sequence[str]) -> list[str]:
        sources = list(map(tidy, sources))
        if self.index is None:
            return sources
        keys = list(map(self.task.key_of, sources))
        hinted = self.index.add_hints(keys)
        return [source.replace(key, text, 1) for source, key, text in zip(sources, keys, hinted, strict=True)]

    def room_for(self, brief: Brief) -> int:
        """For the output. A decoder-only model's source and output share its length."""
        return brief.max_tokens if self.has_encoder else min(brief.max_tokens, self.length // 2)

    def context(self, brief: Brief) -> Context:
        (preface,) = self.layouts.vocabulary.encode([brief.preface])
        reserved = min(brief.max_tokens, self.length // 2)
        try:
            example, was_cut = self._laid_out(brief, len(preface), reserved)
        except ModelError:  # which speaks of candidates
            raise ModelError(
                f"a length of {self.length} tokens leaves no room for the {self.task.reads}; "
                "raise max_seq_length, or shorten the prompt"
            ) from None
        ids, first = example["input_ids"].tolist(), int(example["decoder_input_ids"][0])
        start = self._start_of_source(brief, ids) if preface else 0
        return Context((*ids[:start], *preface, *ids[start:], first), start + len(preface), was_cut)

    def _start_of_source(self, brief: Brief, ids: list[int]) -> int:
        """Where the template ends. With no source the question follows it, and a story may begin as that does."""
        other, _ = self._laid_out(replace(brief, source="0"), 0, 1)
        return len(commonprefix([ids, other["input_ids"].tolist(), other["prior_input_ids"].tolist()]))

    def _laid_out(self, brief: Brief, before: int, after: int) -> tuple[Example, bool]:
        """With room for so many more tokens before the source, and after the prompt."""
        if self.is_assistant:
            layouts = copy.copy(self.layouts)
            layouts.max_length -= before + after
            example, _, was_cut = layouts.answers(Row(brief.source, ["a"], settings={IS_PLAIN: True}), brief.prompt)
            return example, was_cut
        (ids,) = self.layouts.vocabulary.encode([brief.source])
        example, kept = self.layouts.continuations(ids, brief.prompt, [[self.end] * (before + after)], False)
        return example, len(kept) < len(ids)

    def briefs(self, sources: Sequence[str]) -> list[Brief]:
        return self.task.briefs(sources, self.with_hints(sources), self.writing)

    def cuts(self, sources: Sequence[str]) -> list[bool]:
        return [self.context(brief).was_cut for brief in self.briefs(sources)]

    def lesson(self, brief: Brief, target: str) -> tuple[Example, bool]:
        """A training example, with a loss on the target alone. One that is cut short does not teach an ending."""
        (*context, first), _, was_cut = self.context(brief)
        space, room = self.layouts.space_before_answer(brief.prompt), self.room_for(brief)
        whole = [*self.layouts.vocabulary.encode([space + tidy(target)])[0], self.end]
        answer, was_cut = whole[:room], was_cut or len(whole) > room
        if self.has_encoder:
            example = sequence(context) | {"decoder_input_ids": array([first, *answer[:-1]])}
            return example | {"labels": array(answer)}, was_cut
        # The stock loss shifts the labels, so the last token is read too, and must fit.
        ids = [*context, first, *answer][: self.length]
        return sequence(ids) | {"labels": array([IGNORED] * (len(context) + 1) + ids[len(context) + 1 :])}, was_cut
