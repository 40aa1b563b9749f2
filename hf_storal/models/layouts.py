"""How texts are laid out as token sequences. Each family fills in its own frame, markers and continuations."""

from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonprefix
from typing import Any, ClassVar

import numpy as np

from .batching import Example, merge
from .errors import ModelError
from .texts import ENDING, is_chinese
from .vocabulary import Vocabulary

Ids = list[int]

MAX_CANDIDATES = 64
MAX_CANDIDATE_TOKENS = 8192
NEAR_IDENTICAL_SHARE = 0.5
# A scorer's setting for a model that no stage has trained. A trained one keeps the prompt that it learnt.
IS_PLAIN = "is_plain"
CHINESE_ENDING = "故事的结局是什么？"


def array(values: list[int]) -> np.ndarray:
    return np.array(values, dtype=np.int64)


def sequence(ids: Ids) -> Example:
    return {"input_ids": array(ids), "attention_mask": np.ones(len(ids), dtype=np.int64)}


def as_prior(example: Example) -> Example:
    return {f"prior_{key}": value for key, value in example.items()}


def shared_ends(sequences: list[Ids]) -> tuple[int, int]:
    """How many tokens all share at the start and at the end, leaving each at least one of its own."""
    limit = min(map(len, sequences)) - 1
    front = min(len(commonprefix(sequences)), limit)  # type: ignore[type-var]
    back = len(commonprefix([ids[::-1] for ids in sequences]))  # type: ignore[type-var]
    return front, min(back, limit - front)


def are_near_identical(sequences: list[Ids]) -> bool:
    return sum(shared_ends(sequences)) >= NEAR_IDENTICAL_SHARE * max(map(len, sequences))


def check_total(candidates: list[Ids]) -> None:
    if (total := sum(map(len, candidates))) > MAX_CANDIDATE_TOKENS:
        cause = f"the candidates take {total} tokens, and the limit is {MAX_CANDIDATE_TOKENS}"
        raise ModelError(cause, "candidates_too_long")


def end_to_end(first: int, candidates: list[Ids]) -> Example:
    """Continuations of one context, each of which begins after the token `first`."""
    return {
        "decoder_input_ids": array([token for ids in candidates for token in (first, *ids[:-1])]),
        "target_ids": array([token for ids in candidates for token in ids]),
        "target_owners": np.repeat(np.arange(len(candidates)), list(map(len, candidates))),
    }


@dataclass(frozen=True)
class Row:
    """What a scorer lays out.

    Args:
        story: It may be empty, as a control.
        candidates: The texts to score.
        prompt: The user's own words between story and candidate, if any.
        independent: Whether each score must depend on its own candidate alone, as in a bank.
        settings: What the scorer's `read_settings` gave.
        story_tokens: The most of the story's last tokens to read, where other scorers must read the same.
        question: The row's own, with which the story then ends; or `ENDING`. With none, the moral is asked for.
    """

    story: str
    candidates: list[str]
    prompt: str = ""
    independent: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    story_tokens: int | None = None
    question: str = ""

    @property
    def is_plain(self) -> bool:
        return bool(self.settings.get(IS_PLAIN))

    def asked(self) -> tuple[str, str]:
        """The story, and what a model is asked after it, if not the usual question."""
        if self.prompt or not self.is_plain:
            return self.story, self.prompt
        if self.question == ENDING:
            return self.story, CHINESE_ENDING if self.is_chinese else ENDING
        return self.story.removesuffix(self.question).rstrip(), self.question

    @property
    def is_chinese(self) -> bool:
        return is_chinese(self.story or " ".join(self.candidates))


@dataclass(frozen=True)
class Prompt:
    question: str  # for a model that answers
    lead: str  # for one that goes on with the text
    is_chinese: bool = False

    @property
    def space(self) -> str:
        """Byte-level vocabularies spell a word differently after a space."""
        return "" if self.is_chinese else " "


@dataclass
class Layouts:
    """One family's token sequences, as `processor.layouts` gives them.

    Args:
        vocabulary: The tokenizer, wrapped so that no text becomes a control token.
        backbone_type: The family's name or, for an encoder, its `model_type`.
        max_length: The most tokens in a sequence.
        first_sentinel: The first `<extra_id_N>` that the model uses.
        decoder_start_token_id: What a decoder reads first.
    """

    vocabulary: Vocabulary
    backbone_type: str
    max_length: int
    first_sentinel: int = 0
    decoder_start_token_id: int = 0

    looks_ahead: ClassVar[bool] = True  # whether a token's state depends on the tokens after it
    averages_tokens: ClassVar[bool] = False  # whether a candidate's log-likelihood is a mean, not a sum

    def __post_init__(self) -> None:
        self.tokenizer = self.vocabulary.tokenizer
        self.pad: int = self.tokenizer.pad_token_id or 0
        self.sentinels = self.vocabulary.sentinels[self.first_sentinel :]
        self.start, self.separator, self.end, self.has_segments = self.frame()

    def frame(self) -> tuple[Ids, Ids, Ids, bool]:
        """The tokens before, between and after two texts, and whether the second has a segment id of its own."""
        (word,), pair = self.vocabulary.encode(["a"]), self.tokenizer("a", "a")
        ids, segments = pair["input_ids"], pair.get("token_type_ids", [0])
        first, second = [at for at in range(len(ids)) if ids[at : at + len(word)] == word][:2]
        return ids[:first], ids[first + len(word) : second], ids[second + len(word) :], segments[-1] == 1

    @cached_property
    def single_frame(self) -> tuple[Ids, Ids]:
        """The tokens that the tokenizer puts before and after one text. Some put others round a pair."""
        (word,), ids = self.vocabulary.encode(["a"]), self.tokenizer("a")["input_ids"]
        first = next(at for at in range(len(ids)) if ids[at : at + len(word)] == word)
        return ids[:first], ids[first + len(word) :]

    def markers(self, count: int) -> Ids:
        raise NotImplementedError

    def trained_markers(self) -> Ids:
        return []

    def beside_story(self, story: Ids, query: int, marked: Ids) -> tuple[Example, int, int]:
        """One sequence of the story, its marker and the marked candidates, and where the last two begin."""
        raise NotImplementedError

    def continuations(
        self, story: Ids, prompt: Prompt, candidates: list[Ids], independent: bool
    ) -> tuple[Example, Ids]:
        """The input of the family's `log_likelihoods`, and what is kept of the story."""
        raise NotImplementedError

    def is_chat(self, row: Row) -> bool:
        """Whether `answers` lays the row out as one turn of a conversation."""
        return False

    def answers(self, row: Row, prompt: Prompt) -> tuple[Example, list[Ids], bool]:
        """The input of `log_likelihoods` for the row's candidates, their tokens, and whether the story was cut."""
        story, candidates = self.encode(row, self.space_before_answer(prompt))
        check_total(candidates)
        example, kept = self.continuations(story, prompt, candidates, row.independent)
        return example, candidates, len(kept) < len(story)

    def space_before_answer(self, prompt: Prompt) -> str:
        return prompt.space

    @property
    def text_frame(self) -> tuple[Ids, Ids, int]:
        """For pre-training: the tokens before and after a block, and the one between its texts."""
        return self.start, self.end, self.end[0]

    def encode(self, row: Row, before_candidate: str = "") -> tuple[Ids, list[Ids]]:
        story, *candidates = self.vocabulary.encode([row.story, *(before_candidate + text for text in row.candidates)])
        for number, (text, ids) in enumerate(zip(row.candidates, candidates, strict=True), 1):
            if not (text and ids):
                raise ModelError(f"candidate {number} is empty", "empty_candidate")
        return story[-(row.story_tokens or 0) :], candidates

    def keep_ending(self, story: Ids, reserved: int) -> Ids:
        room = self.max_length - reserved
        if room < min(len(story), 1):
            raise ModelError(
                f"the candidates and markers take {reserved} tokens, which leaves no room for the story "
                f"in a length of {self.max_length}; shorten them or raise max_seq_length",
                "candidates_too_long",
            )
        return story[max(len(story) - room, 0) :]

    def two_segments(self, first: Ids, second: Ids | None) -> Example:
        """The sequence that the tokenizer itself makes of one text or two."""
        if second is None:
            example, boundary = sequence(self.start + first + self.end), self.max_length
        else:
            head = self.start + first + self.separator
            example, boundary = sequence(head + second + self.end), len(head)
        if self.has_segments:
            example["token_type_ids"] = (np.arange(example["input_ids"].size) >= boundary).astype(np.int64)
        return example

    def pairs(self, story: Ids, candidates: list[Ids]) -> tuple[Example, bool]:
        """A sequence for each candidate. Each is cut by itself, so that a score never depends on the others."""
        frame = len(self.start + self.separator + self.end)
        kept = [self.keep_ending(story, len(candidate) + frame) for candidate in candidates]
        pairs = [self.two_segments(*texts) for texts in zip(kept, candidates, strict=True)]
        return merge(pairs, self.pad), min(map(len, kept)) < len(story)

    def classification(self, text: Ids, text_pair: Ids | None) -> tuple[Example, bool]:
        """Keeps the texts' beginnings and cuts the longer one first, as tokenizers do."""
        room = self.max_length - len(self.start + self.end + ([] if text_pair is None else self.separator))
        if text_pair is None:
            return self.two_segments(text[:room], None), len(text) > room
        first = text[: max(room - len(text_pair), room // 2)]
        return self.two_segments(first, text_pair[: room - len(first)]), len(text) + len(text_pair) > room
