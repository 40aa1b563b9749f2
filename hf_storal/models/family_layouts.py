"""Each family's token sequences. They are apart from its network, because an ONNX export runs them without torch."""

import contextlib
import re
from dataclasses import replace
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from .batching import IGNORED, Example, merge, stack
from .errors import ModelError
from .layouts import (
    MAX_CANDIDATES,
    Ids,
    Layouts,
    Prompt,
    Row,
    are_near_identical,
    array,
    as_prior,
    check_total,
    end_to_end,
    sequence,
    shared_ends,
)

BAG_MASKS = 4
# Stored checkpoints were trained with these, whatever their tokenizers do: separators, and segment ids or none.
STORED_FRAMES = {"bert": (1, True), "roberta": (2, False), "xlm-roberta": (2, False)}
MESSAGE, ANSWER = "STORY_AND_QUESTION", "THE_ANSWER"
NO_SYSTEM_TEXT = "/system_override"  # without which SmolLM3 reads 60 tokens about itself
# Some templates print today's date, which would change a model's input from day to day.
FIXED_DATE = "{% macro strftime_now(format) %}01 Jan 2025{% endmacro %}"


class T5Layouts(Layouts):
    def frame(self) -> tuple[Ids, Ids, Ids, bool]:
        return [], [self.tokenizer.eos_token_id], [self.tokenizer.eos_token_id], False

    def markers(self, count: int) -> Ids:
        if count > len(self.sentinels):
            cause = f"{count - 1} candidates need {count} sentinels, and the model has {len(self.sentinels)}"
            raise ModelError(cause, "too_many_candidates")
        return self.sentinels[:count]

    def trained_markers(self) -> Ids:
        return self.sentinels[: MAX_CANDIDATES + 1]

    def beside_story(self, story: Ids, query: int, marked: Ids) -> tuple[Example, int, int]:
        return sequence([query, *story, *marked, *self.end]), 0, len(story) + 1

    def continuations(
        self, story: Ids, prompt: Prompt, candidates: list[Ids], independent: bool
    ) -> tuple[Example, Ids]:
        self.keep_ending([], max(map(len, candidates)))
        after = self.vocabulary.encode([prompt.space + prompt.question])[0] + self.end
        kept = self.keep_ending(story, len(after))
        contexts = sequence(kept + after) | as_prior(sequence(after))
        return contexts | end_to_end(self.decoder_start_token_id, candidates), kept


class EncoderLayouts(Layouts):
    averages_tokens = True

    def frame(self) -> tuple[Ids, Ids, Ids, bool]:
        if self.backbone_type not in STORED_FRAMES:
            return super().frame()
        (separators, has_segments), end = STORED_FRAMES[self.backbone_type], [self.tokenizer.sep_token_id]
        return [self.tokenizer.cls_token_id], end * separators, end, has_segments

    def markers(self, count: int) -> Ids:
        if self.tokenizer.mask_token_id is None:
            raise ModelError("this needs a mask token, and the model's tokenizer has none")
        return [self.tokenizer.mask_token_id] * count

    def trained_markers(self) -> Ids:
        return self.markers(1)

    def beside_story(self, story: Ids, query: int, marked: Ids) -> tuple[Example, int, int]:
        return self.two_segments(marked, [query, *story]), len(self.start + marked + self.separator), len(self.start)

    def continuations(
        self, story: Ids, prompt: Prompt, candidates: list[Ids], independent: bool
    ) -> tuple[Example, Ids]:
        """Variants have their differing words masked in place. Others are read off a few masks, as a bag of words."""
        (mask,) = self.markers(1)
        lead, full_stop = self.vocabulary.encode([prompt.space + prompt.lead, "。" if prompt.is_chinese else "."])
        bag = [mask] * BAG_MASKS + full_stop
        if not independent and are_near_identical(candidates):
            front, back = shared_ends(candidates)
            targets = [ids[front : len(ids) - back] for ids in candidates]
            before, after = candidates[0][:front], candidates[0][front + len(targets[0]) :]
            sizes = sorted(set(map(len, targets)))
            endings = [before + [mask] * size + after for size in sizes]
            sources = [sizes.index(len(ids)) for ids in targets]
            reads = [np.eye(len(ids), dtype=bool) for ids in targets]
        else:
            targets, endings, sources = candidates, [bag], [0] * len(candidates)
            reads = [np.ones((len(ids), BAG_MASKS), dtype=bool) for ids in targets]
        kept = self.keep_ending(story, len(self.start + lead + endings[-1] + self.end))

        def cloze(story: Ids, ending: Ids) -> Example:
            example = sequence(self.start + story + lead + ending + self.end)
            return example | {"mask_positions": np.flatnonzero(example["input_ids"] == mask)}

        example = merge([cloze(kept, ending) for ending in endings], self.pad) | as_prior(cloze([], bag))
        example["target_ids"] = stack([array(ids) for ids in targets], IGNORED)
        example["target_sequences"] = array(sources)
        example["target_masks"] = stack(reads, False)  # for each candidate's token, the masks that predict it
        return example, kept


class Chat(NamedTuple):
    """A template round a message and its answer. Text that touches ours stays text, to be tokenised with it."""

    opening: Ids
    before_message: str
    after_message: str
    turn: Ids
    before_answer: str
    closing: int


class CausalLayouts(Layouts):
    looks_ahead = False

    @property
    def text_frame(self) -> tuple[Ids, Ids, int]:
        """Some Chinese GPT-2s have BERT's tokenizer, whose [CLS] and [SEP] begin and end a text."""
        first, last = self._first_id("bos", "cls", "eos"), self._first_id("eos", "sep")
        return [first], [], last

    def markers(self, count: int) -> Ids:
        return [self.text_frame[2]] * count

    def beside_story(self, story: Ids, query: int, marked: Ids) -> tuple[Example, int, int]:
        before = [*self.text_frame[0], *story, query]
        return sequence([*before, *marked, query]), len(before + marked), len(before)

    def pairs(self, story: Ids, candidates: list[Ids]) -> tuple[Example, bool]:
        """Most of these tokenizers put nothing between two texts."""
        return super().pairs(story, candidates if self.separator else [self.markers(1) + ids for ids in candidates])

    def space_before_answer(self, prompt: Prompt) -> str:
        return "" if self._turns and prompt.lead == prompt.question else prompt.space

    def continuations(
        self, story: Ids, prompt: Prompt, candidates: list[Ids], independent: bool
    ) -> tuple[Example, Ids]:
        if self._turns:
            before, answer = self._turns
            lead = prompt.lead if prompt.lead != prompt.question else ""
            question, opening = self.vocabulary.encode([f"\n\n{prompt.question}", lead])
            after = question + answer + opening
        else:
            before, (after,) = self.text_frame[0], self.vocabulary.encode([prompt.space + prompt.lead])
        kept = self.keep_ending(story, len(before + after) - 1 + self._reserved(candidates, independent))
        *context, first = before + kept + after
        return sequence(context) | as_prior(sequence((before + after)[:-1])) | end_to_end(first, candidates), kept

    def is_chat(self, row: Row) -> bool:
        return row.is_plain and bool(self._chat)

    def answers(self, row: Row, prompt: Prompt) -> tuple[Example, list[Ids], bool]:
        if not (self.is_chat(row) and self._chat):
            return super().answers(row, prompt)
        chat, lead = Chat(*self._chat), prompt.lead if prompt.lead != prompt.question else ""
        before_answer = chat.before_answer + lead
        space = prompt.space if lead else " " * before_answer.endswith(" ")
        _, candidates = self.encode(replace(row, story=""), space)
        check_total(candidates)
        asked, answer = prompt.question + chat.after_message, before_answer.removesuffix(space)
        asked, answer = (asked, answer) if chat.turn else (asked + answer, "")
        told = chat.before_message + row.story
        texts = [
            told + "\n\n" * bool(row.story) + asked,
            chat.before_message + asked,
            answer,
            chat.before_message,
            told,
        ]
        message, blind, answer_ids, *parts = self.vocabulary.encode(texts)
        start, end = (len(commonprefix([message, part])) for part in parts)  # type: ignore[type-var]
        before, after = chat.opening + message[:start], message[end:] + chat.turn + answer_ids
        story = message[start:end][-(row.story_tokens or 0) :]
        kept = self.keep_ending(story, len(before + after) - 1 + self._reserved(candidates, row.independent))
        *context, first = before + kept + after
        prior = as_prior(sequence((chat.opening + blind + chat.turn + answer_ids)[:-1]))
        return sequence(context) | prior | end_to_end(first, candidates), candidates, len(kept) < len(story)

    @property
    def end_of_answer(self) -> int:
        return Chat(*self._chat).closing if self._chat else self.text_frame[2]

    def _reserved(self, candidates: list[Ids], independent: bool) -> int:
        """Independent scores need the same cut whichever candidates share the row."""
        return max(*map(len, candidates), self.max_length // 4 if independent else 0)

    def _rendered(self, **contents: str) -> str:
        try:
            text = self.tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in contents.items()],
                tokenize=False,
                add_generation_prompt="assistant" not in contents,
                enable_thinking=False,
                chat_template=FIXED_DATE + self.tokenizer.get_chat_template(),
            )
        except Exception as error:  # a template is a program, and may raise anything
            raise ModelError(f"the model's chat template fails on a user's message ({error})") from error
        return str(text)

    @cached_property
    def _turns(self) -> tuple[Ids, Ids] | None:
        """For trained models and writers: the template's tokens before a message, and between that and the answer."""
        if not self.tokenizer.chat_template:
            return None
        before, _, after = self._rendered(user=MESSAGE).partition(MESSAGE)
        opening, closing = self.tokenizer([before, after], add_special_tokens=False)["input_ids"]
        return opening, closing

    @cached_property
    def _chat(self) -> Chat | None:
        """From a finished conversation, since a prompt to generate may end inside a thought, or before a channel."""
        if not self.tokenizer.chat_template:
            return None
        system = {"system": NO_SYSTEM_TEXT} if NO_SYSTEM_TEXT in self.tokenizer.get_chat_template() else {}
        finished = prompted = self._rendered(**system, user=MESSAGE)
        with contextlib.suppress(ModelError):  # some templates insist that the user speaks last
            finished = self._rendered(**system, user=MESSAGE, assistant=ANSWER)
        asking, _, closing = finished.partition(ANSWER)
        # Some templates mark an answer only in such a prompt.
        marks_answer = ANSWER in finished and asking.partition(MESSAGE)[2].strip()
        agrees = asking.startswith(prompted) or prompted.startswith(asking)
        before, _, between = (asking if marks_answer and agrees else prompted).partition(MESSAGE)
        *opening, before_message = self._split_at_controls(before)
        *turn, before_answer = self._split_at_controls(between)
        opening_ids, turn_ids, closing_ids = self.tokenizer(
            ["".join(opening), "".join(turn[1:]), closing], add_special_tokens=False
        )["input_ids"]
        end = next((index for index in closing_ids if index in self.vocabulary.control_ids), self.text_frame[2])
        return Chat(opening_ids, before_message, "".join(turn[:1]), turn_ids, before_answer, end)

    def _split_at_controls(self, text: str) -> list[str]:
        """Texts and control tokens in turn. A token takes the spaces beside it, if the tokenizer gives it them."""
        added = self.tokenizer.added_tokens_decoder
        tokens = [token for index, token in added.items() if index in self.vocabulary.control_ids or token.special]
        tokens.sort(key=lambda token: -len(token.content))
        patterns = [r"\s*" * token.lstrip + re.escape(token.content) + r"\s*" * token.rstrip for token in tokens]
        return re.split(f"({'|'.join(patterns)})", text) if patterns else [text]

    def _first_id(self, *roles: str) -> int:
        for role in roles:
            if (index := getattr(self.tokenizer, f"{role}_token_id")) is not None:
                return int(index)
        raise ModelError(f"a decoder-only model needs an end token, and its {type(self.tokenizer).__name__} has none")
