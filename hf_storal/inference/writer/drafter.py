"""How a language model is asked to write: the same tokens in training and in use."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.retrieval import RetrievalIndex
from hf_storal.inference.writer.tasks import TASKS, Writing
from hf_storal.models import ModelError
from hf_storal.models.batching import IGNORED, Example
from hf_storal.models.layouts import Ids, Prompt, array, sequence
from hf_storal.models.texts import is_chinese, tidy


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
