"""How a language model is asked to write: the same tokens in training and in use."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.retrieval import RetrievalIndex
from hf_storal.inference.writer.cleaning import clean
from hf_storal.inference.writer.readers import reader_for
from hf_storal.inference.writer.sampling import Limits, sample
from hf_storal.inference.writer.tasks import TASKS, Sampling, Writing
from hf_storal.models import ModelError
from hf_storal.models.batching import IGNORED, Example, group_by_tokens
from hf_storal.models.layouts import Ids, Prompt, array, sequence
from hf_storal.models.processing_moral_choice import logger  # a file's job listens to it for cuts
from hf_storal.models.ranking import digest_texts
from hf_storal.models.texts import is_chinese, tidy

CACHED_TOKENS = 12288  # of all the drafts that are written at once
SENTENCE_END = re.compile(r"""[.!?。！？]["”*]*\s*$|\n""")


class Drafter:
    def __init__(self, backbone: Backbone, writing: Writing) -> None:
        if "generation" not in backbone.traits.primitives:
            raise ModelError(f"{backbone.name} can't write; use an encoder-decoder or decoder-only model")
        self.length = length = backbone.length(writing.max_seq_length)
        self.layouts = backbone.processor(backbone.traits.usual_scoring, length).layouts
        self.task, self.has_encoder = TASKS[writing.task], backbone.stock_config().is_encoder_decoder
        wanted = writing.max_target_length or self.task.max_tokens
        self.reserved = min(wanted, length // 2)  # a decoder-only model's source and output share its length
        self.max_tokens = wanted if self.has_encoder else self.reserved
        self.writing = replace(writing, max_seq_length=length)
        self.end = self.layouts.text_frame[2]
        # GPT-2's end token is also its unknown one, which is no control token.
        self.unseen_ids = {*self.layouts.vocabulary.control_ids, self.layouts.tokenizer.unk_token_id}
        self.index: RetrievalIndex | None = None

    def use_stored_index(self, backbone: Backbone, device: torch.device) -> None:
        self.index = RetrievalIndex.load(backbone, device) if self.writing.uses_retrieval else None

    def with_hints(self, sources: Sequence[str]) -> list[str]:
        sources = list(map(tidy, sources))
        if self.index is None:
            return sources
        keys = list(map(self.task.key_of, sources))
        hinted = self.index.add_hints(keys)
        return [source.replace(key, text, 1) for source, key, text in zip(sources, keys, hinted, strict=True)]

    def prompt_for(self, source: str) -> Prompt:
        usual = self.task.chinese if is_chinese(source) else self.task.english
        return Prompt(self.writing.prompt, self.writing.prompt, usual.is_chinese) if self.writing.prompt else usual

    def context(self, source: str) -> tuple[Ids, int, bool]:
        """What is read beforehand, the token that the output follows, and whether the source lost its beginning."""
        (ids,) = self.layouts.vocabulary.encode([source])
        prompt, output = self.prompt_for(source), [self.end] * self.reserved
        try:
            example, kept = self.layouts.continuations(ids, prompt, [output], False)
        except ModelError:  # which speaks of candidates
            raise ModelError(
                f"a length of {self.length} tokens leaves no room for the {self.task.reads}; "
                "raise max_seq_length, or shorten the prompt"
            ) from None
        return example["input_ids"].tolist(), int(example["decoder_input_ids"][0]), len(kept) < len(ids)

    def cuts(self, sources: Sequence[str]) -> list[bool]:
        return [self.context(source)[2] for source in self.with_hints(sources)]

    def lesson(self, source: str, target: str) -> tuple[Example, bool]:
        """A training example, with a loss on the target alone. One that is cut short does not teach an ending."""
        context, first, was_cut = self.context(source)
        space = self.layouts.space_before_answer(self.prompt_for(source))
        whole = [*self.layouts.vocabulary.encode([space + tidy(target)])[0], self.end]
        answer, was_cut = whole[: self.max_tokens], was_cut or len(whole) > self.max_tokens
        if self.has_encoder:
            example = sequence(context) | {"decoder_input_ids": array([first, *answer[:-1]])}
            return example | {"labels": array(answer)}, was_cut
        # The stock loss shifts the labels, so the last token is read too, and must fit.
        ids = [*context, first, *answer][: self.length]
        return sequence(ids) | {"labels": array([IGNORED] * (len(context) + 1) + ids[len(context) + 1 :])}, was_cut

    @cached_property
    def _sentence_ends(self) -> list[int]:
        pieces = self.layouts.tokenizer.batch_decode([[index] for index in range(len(self.layouts.tokenizer))])
        return [index for index, piece in enumerate(pieces) if SENTENCE_END.search(piece)]

    def _limits(self, model: Any) -> Limits:
        vocabulary, stated = self.layouts.vocabulary, model.generation_config.eos_token_id
        ends = {self.end, *np.atleast_1d(stated or []).tolist()} & self.unseen_ids
        barred = self.unseen_ids - ends
        if self.task.is_one_line and not self.writing.is_trained:  # or it would go on and on
            ends |= set(self._sentence_ends)
        allowed = [index for index in range(len(vocabulary.tokenizer)) if index not in barred]
        return Limits(torch.tensor(allowed), torch.tensor(sorted(ends)), self.max_tokens)

    @torch.no_grad()
    def write(
        self,
        model: Any,
        sources: Sequence[str],
        count: int,
        seed: int,
        sampling: Sampling,
        on_rows_done: Callable[[int], object] | None = None,
    ) -> tuple[list[list[str]], list[bool]]:
        """`count` drafts for each source, and whether it was cut."""
        contexts, limits = list(map(self.context, self.with_hints(sources))), self._limits(model)
        cut = [was_cut for _, _, was_cut in contexts]
        if any(cut):
            logger.warning(
                "%d of %d rows were cut to %d tokens, and lost their beginning", sum(cut), len(sources), self.length
            )
        count = count if sampling.temperature else 1
        drafts: list[list[str]] = [[] for _ in sources]
        sizes = [count * (len(context) + self.max_tokens // 2) for context, _, _ in contexts]
        for group in group_by_tokens(sizes, CACHED_TOKENS):
            reader = reader_for(model, [torch.tensor(contexts[row][0], device=model.device) for row in group])
            first = torch.tensor([contexts[row][1] for row in group], device=model.device)
            keys = [int(digest_texts(str(seed), tidy(sources[row])), 16) for row in group]
            written = sample(reader, first, [[key, draft] for key in keys for draft in range(count)], sampling, limits)
            for row, ids in zip(np.repeat(group, count), written, strict=True):
                text = self.layouts.tokenizer.decode([i for i in ids if i not in self.unseen_ids])
                drafts[row].append(clean(text, self.prompt_for(sources[row]), self.task.is_one_line))
            if on_rows_done:
                on_rows_done(len(group))
        return drafts, cut
