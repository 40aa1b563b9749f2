"""A generator on a language model in this process."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from hf_storal.errors import UserError
from hf_storal.inference.engine.engine import Engine
from hf_storal.inference.engine.sampling import Limits, Sampling
from hf_storal.inference.writer.drafter import Drafter
from hf_storal.inference.writer.generator import Brief, CannotWrite, Drafts
from hf_storal.models import ModelError
from hf_storal.models.batching import group_by_tokens
from hf_storal.models.ranking import digest_texts
from hf_storal.models.texts import is_chinese

CACHED_TOKENS = 12288  # of all the drafts that are written at once


class Local:
    """It is asked as `drafter` lays out."""

    def __init__(self, engine: Engine, drafter: Drafter) -> None:
        self.engine, self.drafter, self.tokenizer = engine, drafter, drafter.layouts.tokenizer
        self.is_assistant = drafter.is_assistant

    def generate(
        self,
        briefs: Sequence[Brief],
        count: int,
        seed: int,
        sampling: Sampling,
        on_rows_done: Callable[[int], object] | None = None,
    ) -> list[Drafts | UserError]:
        count, contexts = count if sampling.temperature else 1, list(map(self.drafter.context, briefs))
        alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for row, (brief, context) in enumerate(zip(briefs, contexts, strict=True)):
            alike[context.tokens[: context.shared], self.drafter.room_for(brief), brief.lines].append(row)
        found: dict[int, Drafts] = {}
        for (shared, room, lines), rows in alike.items():
            limits = Limits(*self._allowed_and_endings, room, partial(self._has_lines, lines) if lines else None)
            copies = 1 if self.engine.shares_contexts else count
            sizes = [copies * len(contexts[row].tokens) + count * room // 2 for row in rows]
            for group in ([rows[at] for at in own] for own in group_by_tokens(sizes, CACHED_TOKENS)):
                keys = [int(digest_texts(str(seed), briefs[row].drawn_by or briefs[row].source), 16) for row in group]
                seeds = [[key, draft] for key in keys for draft in range(count)]
                written = self.engine.sample([contexts[row].tokens for row in group], seeds, sampling, limits, shared)
                for at, row in enumerate(group):
                    texts = list(map(self._text, written[at * count : (at + 1) * count]))
                    found[row] = Drafts(texts, contexts[row].was_cut)
                if on_rows_done:
                    on_rows_done(len(group))
        return [found[row] for row in range(len(briefs))]

    def check_language(self, source: str) -> None:
        try:
            self.drafter.layouts.vocabulary.check_coverage([source], self.drafter.name)
        except ModelError:
            language = "Chinese" if is_chinese(source) else "this language"
            cause = f"{self.drafter.name} has no vocabulary for {language}; name a model that has"
            raise CannotWrite(cause, "cannot_write") from None

    def _text(self, ids: list[int]) -> str:
        seen = [index for index in ids if index not in self.drafter.unseen_ids]
        # Some chat models' tokenizers ask for a clean-up of spaces, which transformers skips with a warning.
        return str(self.tokenizer.decode(seen, clean_up_tokenization_spaces=False if self.is_assistant else None))

    def _has_lines(self, lines: int, ids: list[int]) -> bool:
        return sum(bool(line.strip()) for line in self._text(ids).split("\n")[:-1]) >= lines

    @cached_property
    def _allowed_and_endings(self) -> tuple[torch.Tensor, torch.Tensor]:
        drafter, stated = self.drafter, self.engine.language_model.generation_config.eos_token_id
        ends = {drafter.end, *np.atleast_1d(stated or []).tolist()} & drafter.unseen_ids
        barred = drafter.unseen_ids - ends
        allowed = [index for index in range(len(self.tokenizer)) if index not in barred]
        return torch.tensor(allowed), torch.tensor(sorted(ends))
