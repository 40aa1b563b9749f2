"""Stories that two collections share, exactly or nearly, in time that grows about linearly."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from hf_storal.text.words import HAN, detect_language, fold, normalize

_TOKEN = re.compile(f"[{HAN}]|[^\\W_{HAN}]+")
_SENTENCE_END = re.compile(r"[.!?。！？]+")
_PHRASE_LENGTH = {"en": 3, "zh": 4}  # in words, and in characters
_SHARED_FRACTION = 0.5  # of the shorter story's phrases
_ENOUGH_PHRASES = 15  # fewer make a quotation, unless they are also most of the longer story
_STORIES_PER_PHRASE = 32  # a stock phrase would otherwise pair every story with every other
_BLOCK_ROWS = 500


def find_duplicates(queries: Iterable[str], corpus: Iterable[str]) -> list[int]:
    """Indices of the queries that are in the corpus, ignoring case, spaces and punctuation."""
    known = set(map(story_digest, corpus))
    return [index for index, query in enumerate(queries) if story_digest(query) in known]


def find_near_duplicates(queries: Sequence[str], corpus: Sequence[str]) -> list[int]:
    """Indices of the queries that are in the corpus, exactly or nearly."""
    queries, corpus = list(queries), list(corpus)
    near = {int(index) for found, _ in near_pairs(queries, corpus) for index in found}
    return sorted(near.union(find_duplicates(queries, corpus)))


def near_pairs(queries: Sequence[str], corpus: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of (query indices, corpus indices) of stories that share half of the shorter one's phrases."""
    if queries and corpus:
        yield from PhraseIndex(corpus).near_pairs(queries)


class PhraseIndex:
    """A corpus's phrases, worked out once for any number of searches."""

    def __init__(self, corpus: Sequence[str]) -> None:
        self.length = _PHRASE_LENGTH[detect_language(corpus)]
        self.vocabulary, self.holders, self.sizes = _index([_phrases(text, self.length) for text in corpus])

    def near_pairs(self, queries: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        vocabulary = self.vocabulary
        for start in range(0, len(queries), _BLOCK_ROWS):
            phrases = [_phrases(text, self.length) for text in queries[start : start + _BLOCK_ROWS]]
            sizes, owners, hashes = _flatten(phrases)
            places = np.searchsorted(vocabulary, hashes).clip(max=len(vocabulary) - 1)
            known = vocabulary[places] == hashes
            ones = np.ones(known.sum(), dtype=np.int32)
            block = sparse.csr_array((ones, (owners[known], places[known])), shape=(len(phrases), len(vocabulary)))
            shared = (block @ self.holders).tocoo()
            shorter, longer = np.sort([sizes[shared.row], self.sizes[shared.col]], axis=0)
            needed = np.maximum(_SHARED_FRACTION * shorter, np.minimum(_ENOUGH_PHRASES, _SHARED_FRACTION * longer))
            near = shared.data >= needed
            yield shared.row[near] + start, shared.col[near]


def story_digest(text: str) -> int:
    key = normalize(text) or text.strip()  # a text of only emoji is not every other such text
    return int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest())


def story_digests(texts: Iterable[str]) -> np.ndarray:
    """Sorted digests that `count_seen` can look stories up in, with no need to keep the text."""
    digests = (story_digest(part) for text in texts for part in (text, *_contexts(text)))
    return np.unique(np.fromiter(digests, dtype=np.uint64))


def count_seen(stories: Iterable[str], digests: np.ndarray) -> int:
    return int(np.isin(np.fromiter(map(story_digest, stories), dtype=np.uint64), digests).sum())


def _contexts(text: str) -> list[str]:
    """What may be the first four sentences of a five-sentence story. "Mr." makes the count inexact."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)] if len(text) < 1000 else []
    return [text[:end] for end in ends[3:]] if len(ends) <= 12 else []


def _phrases(text: str, length: int) -> np.ndarray:
    tokens = _TOKEN.findall(fold(text))
    phrases = set(zip(*(tokens[offset:] for offset in range(length)), strict=False)) or {(text,)}
    return np.fromiter(map(hash, phrases), dtype=np.int64, count=len(phrases))


def _flatten(phrases: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sizes = np.array([len(hashes) for hashes in phrases])
    return sizes, np.repeat(np.arange(len(phrases), dtype=np.int32), sizes), np.concatenate(phrases)


def _index(phrases: list[np.ndarray]) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """The sorted phrases, a matrix of the first few stories that hold each, and each story's phrase count."""
    sizes, owners, hashes = _flatten(phrases)
    order = np.argsort(hashes, kind="stable")
    owners, hashes = owners[order], hashes[order]
    kept = np.ones(len(hashes), dtype=bool)
    kept[_STORIES_PER_PHRASE:] = hashes[_STORIES_PER_PHRASE:] != hashes[:-_STORIES_PER_PHRASE]
    owners, hashes = owners[kept], hashes[kept]
    starts = np.flatnonzero(np.r_[True, hashes[1:] != hashes[:-1]])
    ones = np.ones(len(owners), dtype=np.int32)
    holders = sparse.csr_array((ones, owners, np.r_[starts, len(owners)]), shape=(len(starts), len(phrases)))
    return hashes[starts], holders, sizes
