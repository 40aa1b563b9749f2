"""What a generator is: anything that drafts texts for a task's sources."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
import torch

from hf_storal.inference.engine.engine import Engine
from hf_storal.inference.engine.sampling import Limits, Sampling
from hf_storal.inference.writer.cleaning import clean
from hf_storal.inference.writer.drafter import Drafter
from hf_storal.models.batching import group_by_tokens
from hf_storal.models.ranking import digest_texts
from hf_storal.models.texts import tidy

CACHED_TOKENS = 12288  # of all the drafts that are written at once
SENTENCE_END = re.compile(r"""[.!?。！？]["”*]*\s*$|\n""")


class Generator(Protocol):
    def generate(
        self,
        sources: Sequence[str],
        count: int,
        seed: int,
        sampling: Sampling,
        on_rows_done: Callable[[int], object] | None = None,
    ) -> list[list[str]]:
        """`count` drafts for each source. A seed and a source give the same ones, whatever the other sources."""

    def cuts(self, sources: Sequence[str]) -> list[bool]:
        """Whether part of each source would go unread."""


class Local:
    """A language model in this process, asked as `drafter` lays out."""

    def __init__(self, engine: Engine, drafter: Drafter) -> None:
        self.engine, self.drafter, self.tokenizer = engine, drafter, drafter.layouts.tokenizer

    def generate(
        self,
        sources: Sequence[str],
        count: int,
        seed: int,
        sampling: Sampling,
        on_rows_done: Callable[[int], object] | None = None,
    ) -> list[list[str]]:
        drafter, count = self.drafter, count if sampling.temperature else 1
        contexts = [(*before, first) for before, first, _ in map(drafter.context, drafter.with_hints(sources))]
        drafts: list[list[str]] = [[] for _ in sources]
        sizes = [count * (len(context) - 1 + drafter.max_tokens // 2) for context in contexts]
        for group in group_by_tokens(sizes, CACHED_TOKENS):
            keys = [int(digest_texts(str(seed), tidy(sources[row])), 16) for row in group]
            seeds = [[key, draft] for key in keys for draft in range(count)]
            written = self.engine.sample([contexts[row] for row in group], seeds, sampling, self._limits)
            for row, ids in zip(np.repeat(group, count), written, strict=True):
                text = self.tokenizer.decode([index for index in ids if index not in drafter.unseen_ids])
                drafts[row].append(clean(text, drafter.prompt_for(sources[row]), drafter.task.is_one_line))
            if on_rows_done:
                on_rows_done(len(group))
        return drafts

    def cuts(self, sources: Sequence[str]) -> list[bool]:
        return self.drafter.cuts(sources)

    @cached_property
    def _limits(self) -> Limits:
        drafter, stated = self.drafter, self.engine.language_model.generation_config.eos_token_id
        ends = {drafter.end, *np.atleast_1d(stated or []).tolist()} & drafter.unseen_ids
        barred = drafter.unseen_ids - ends
        if drafter.task.is_one_line and not drafter.writing.is_trained:  # or it would go on and on
            pieces = self.tokenizer.batch_decode([[index] for index in range(len(self.tokenizer))])
            ends |= {index for index, piece in enumerate(pieces) if SENTENCE_END.search(piece)}
        allowed = [index for index in range(len(self.tokenizer)) if index not in barred]
        return Limits(torch.tensor(allowed), torch.tensor(sorted(ends)), drafter.max_tokens)
