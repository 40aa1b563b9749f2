"""How a story and its candidates are laid out as token sequences, for the marker and pair scorings."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from .batching import Example, merge
from .errors import ModelError
from .vocabulary import Vocabulary

Ids = list[int]


def array(values: list[int]) -> np.ndarray:
    return np.array(values, dtype=np.int64)


def sequence(ids: Ids) -> Example:
    return {"input_ids": array(ids), "attention_mask": np.ones(len(ids), dtype=np.int64)}


@dataclass
class Layouts:
    """Each method returns the example, and whether the story was cut."""

    vocabulary: Vocabulary
    backbone_type: str  # t5, bert, roberta, xlm-roberta or causal
    max_length: int
    first_sentinel: int = 0
    decoder_start_token_id: int = 0

    def __post_init__(self) -> None:
        tokenizer = self.vocabulary.tokenizer
        self.is_t5 = self.backbone_type == "t5"
        self.pad: int = tokenizer.pad_token_id or 0
        self.start: Ids = [] if self.is_t5 else [tokenizer.cls_token_id]
        self.end: Ids = [tokenizer.eos_token_id if self.is_t5 else tokenizer.sep_token_id]
        self.separator = self.end * (2 if "roberta" in self.backbone_type else 1)
        self.sentinels = self.vocabulary.sentinels[self.first_sentinel :]

    def keep_ending(self, story: Ids, reserved: int) -> Ids:
        room = self.max_length - reserved
        if room < min(len(story), 1):
            raise ModelError(
                f"the candidates and markers take {reserved} tokens, which leaves no room for the story "
                f"in a length of {self.max_length}; shorten them or raise max_seq_length"
            )
        return story[max(len(story) - room, 0) :]

    def markers(self, count: int) -> Ids:
        if not self.is_t5:
            return [self.vocabulary.tokenizer.mask_token_id] * count
        if count > len(self.sentinels):
            raise ModelError(f"{count - 1} candidates need {count} sentinels, and the model has {len(self.sentinels)}")
        return self.sentinels[:count]

    def two_segments(self, first: Ids, second: Ids | None) -> Example:
        """The sequence that the tokenizer itself makes of one text or two."""
        if second is None:
            example, boundary = sequence(self.start + first + self.end), self.max_length
        else:
            head = self.start + first + self.separator
            example, boundary = sequence(head + second + self.end), len(head)
        if self.backbone_type == "bert":
            example["token_type_ids"] = (np.arange(example["input_ids"].size) >= boundary).astype(np.int64)
        return example

    def marker(self, story: Ids, candidates: list[Ids]) -> tuple[Example, bool]:
        query, *markers = self.markers(len(candidates) + 1)
        marked = [i for marker, candidate in zip(markers, candidates, strict=True) for i in (marker, *candidate)]
        offsets = array([0, *accumulate(len(candidate) + 1 for candidate in candidates[:-1])])
        if self.is_t5:
            kept = self.keep_ending(story, len(marked) + 2)
            example = sequence([query, *kept, *marked, *self.end])
            query_position, first_marker = 0, len(kept) + 1
        else:
            kept = self.keep_ending(story, len(marked) + len(self.separator) + 3)
            example = self.two_segments(marked, [query, *kept])
            query_position, first_marker = 1 + len(marked) + len(self.separator), 1
        example |= {"marker_positions": offsets + first_marker, "query_position": np.array(query_position)}
        return example, len(kept) < len(story)

    def marker_decoder(self, story: Ids, candidates: list[Ids]) -> tuple[Example, bool]:
        query, *markers = self.markers(len(candidates) + 1)
        marked = [i for marker, candidate in zip(markers, candidates, strict=True) for i in (*candidate, marker)]
        decoder_ids = [self.decoder_start_token_id, *marked, query]
        self.keep_ending([], len(decoder_ids))
        kept = self.keep_ending(story, 1)
        example = sequence(kept + self.end) | {
            "decoder_input_ids": array(decoder_ids),
            "marker_positions": array(list(accumulate(len(candidate) + 1 for candidate in candidates))),
            "query_position": np.array(len(decoder_ids) - 1),
        }
        return example, len(kept) < len(story)

    def pair(self, story: Ids, candidates: list[Ids]) -> tuple[Example, bool]:
        # Each pair is cut by itself, so that a score never depends on the other candidates.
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
