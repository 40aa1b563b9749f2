"""Each family's token sequences. They are apart from its network, because an ONNX export runs them without torch."""

from functools import cached_property

import numpy as np

from .batching import IGNORED, Example, merge, stack
from .errors import ModelError
from .layouts import (
    MAX_CANDIDATES,
    Ids,
    Layouts,
    Prompt,
    are_near_identical,
    array,
    as_prior,
    end_to_end,
    sequence,
    shared_ends,
)

BAG_MASKS = 4
# Stored checkpoints were trained with these, whatever their tokenizers do: separators, and segment ids or none.
STORED_FRAMES = {"bert": (1, True), "roberta": (2, False), "xlm-roberta": (2, False)}
MESSAGE = "STORY_AND_QUESTION"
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
        # Independent scores need the same cut whichever candidates share the row.
        reserved = max(*map(len, candidates), self.max_length // 4 if independent else 0)
        kept = self.keep_ending(story, len(before + after) - 1 + reserved)
        *context, first = before + kept + after
        return sequence(context) | as_prior(sequence((before + after)[:-1])) | end_to_end(first, candidates), kept

    @cached_property
    def _turns(self) -> tuple[Ids, Ids] | None:
        """What the chat template puts before a user's message, and between that and the answer."""
        if not self.tokenizer.chat_template:
            return None
        text = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": MESSAGE}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            chat_template=FIXED_DATE + self.tokenizer.get_chat_template(),
        )
        before, _, after = text.partition(MESSAGE)
        opening, closing = self.tokenizer([before, after], add_special_tokens=False)["input_ids"]
        return opening, closing

    def _first_id(self, *roles: str) -> int:
        for role in roles:
            if (index := getattr(self.tokenizer, f"{role}_token_id")) is not None:
                return int(index)
        raise ModelError(f"a decoder-only model needs an end token, and its {type(self.tokenizer).__name__} has none")
