"""A tokenised corpus in temporary files, memory-mapped, so that its size doesn't matter."""

import re
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import rjieba
from datasets import Dataset

from hf_storal.models.vocabulary import Vocabulary

ROWS_AT_ONCE = 256
CHARACTERS_AT_ONCE = 100_000
# Chinese runs go to the segmenter. Elsewhere a word is a run of letters and digits, and any other sign stands alone.
WORD = re.compile(r"([\u4e00-\u9fff]+)|[^\W\u4e00-\u9fff]+|\S")


def word_ends(text: str) -> list[int]:
    ends: list[int] = []
    for match in WORD.finditer(text):
        ends += [match.start() + end for *_, end in rjieba.tokenize(match[1])] if match[1] else [match.end()]
    return ends


def parts_of(text: str) -> Iterator[str]:
    """A book on one line, in parts that a tokenizer can hold."""
    start = 0
    while start < len(text):
        end = start + CHARACTERS_AT_ONCE
        if end < len(text) and (space := text.rfind(" ", end - 100, end)) > start:
            end = space
        yield text[start:end]
        start = end


def tokenised(texts: Dataset, vocabulary: Vocabulary, by_word: bool) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each text's tokens, and which of them start a word (all do, unless `by_word`)."""
    for batch in texts.select_columns("text").iter(ROWS_AT_ONCE):
        parts = [part for text in batch["text"] for part in parts_of(text or "")]
        step = max(1, len(parts) * CHARACTERS_AT_ONCE * 10 // max(sum(map(len, parts)), 1))
        for start in range(0, len(parts), step):
            group = parts[start : start + step]
            if not by_word:
                yield from ((ids, np.ones(len(ids), dtype=bool)) for ids in vocabulary.encode(group))
                continue
            for text, (ids, ends) in zip(group, vocabulary.encode_with_offsets(group), strict=True):
                yield ids, np.diff(np.searchsorted(word_ends(text), ends), prepend=-1) != 0


class TokenStream:
    """Pieces of text laid end to end. The last piece of each text is followed by the separator."""

    def __init__(self) -> None:
        self.files = {name: tempfile.TemporaryFile() for name in ("tokens", "starts_word", "ends")}  # noqa: SIM115
        self.length = self.piece_count = 0

    def append(self, ids: list[int], starts_word: np.ndarray) -> None:
        self.length += len(ids)
        self.piece_count += 1
        self.files["tokens"].write(np.array(ids, dtype=np.int32).tobytes())
        self.files["starts_word"].write(starts_word.tobytes())
        self.files["ends"].write(np.int64(self.length).tobytes())

    def close(self) -> None:
        if self.length:
            self.tokens = self._mapped("tokens", np.int32)
            self.starts_word = self._mapped("starts_word", np.bool_)
            self.ends = self._mapped("ends", np.int64)
        for file in self.files.values():
            file.close()
        self.files = {}

    def _mapped(self, name: str, dtype: Any) -> np.ndarray:
        self.files[name].flush()
        return np.memmap(self.files[name], dtype=dtype, mode="r")

    def piece(self, index: int) -> np.ndarray:
        return self.tokens[self.ends[index - 1] if index else 0 : self.ends[index]]


def build_streams(
    texts: Dataset, vocabulary: Vocabulary, separator: int, piece_length: int, by_word: bool, hold_out_every: int | None
) -> tuple[TokenStream, TokenStream]:
    """The training stream and the held-out one. Every token is in exactly one of them."""
    train, held_out = TokenStream(), TokenStream()
    for ids, starts_word in tokenised(texts, vocabulary, by_word):
        if not ids:
            continue
        ids, starts_word = [*ids, separator], np.append(starts_word, True)
        # Equal pieces, so that a long text leaves no scrap at its end.
        pieces = -(-len(ids) // piece_length)
        for number in range(pieces):
            span = slice(number * len(ids) // pieces, (number + 1) * len(ids) // pieces)
            is_held_out = hold_out_every and (train.piece_count + held_out.piece_count) % hold_out_every == 1
            (held_out if is_held_out else train).append(ids[span], starts_word[span])
    train.close()
    held_out.close()
    return train, held_out
