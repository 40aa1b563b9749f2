"""Which stories of one collection are tellings of the same tale."""

import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hf_storal.text.duplicates import PhraseIndex, near_pairs, story_digest
from hf_storal.text.words import content_words

logger = logging.getLogger(__name__)

_TELLINGS = 8  # of one tale, that even a small collection may hold
_KEYWORDS = 20
_STORIES_PER_KEYWORD = 200  # keeps the time linear
_KEYWORD_COSINE = 0.6
_OUTSIDER_COSINE = 0.5  # lower, as a text from outside had no say in the words' weights, and a miss leaks its moral
_BLOCK_ROWS = 500

Links = tuple[np.ndarray, np.ndarray]


def retelling_groups(stories: Sequence[str]) -> list[int]:
    """A group number for each story, shared by copies, near copies and retellings in other words."""
    numbers: dict[int, int] = {}
    copies = [numbers.setdefault(story_digest(story), len(numbers)) for story in stories]
    distinct = list(dict(zip(copies, stories, strict=True)).values())
    count = len(distinct)
    near = list(near_pairs(distinct, distinct))
    # Stories written to one pattern all look alike. A huge group is that, not a tale, so it gets a stricter test.
    largest = max(count // 3, min(_TELLINGS, (count + 1) // 2))
    groups = np.arange(count)
    unsettled = np.ones(count, dtype=bool)
    for links in ([*near, *_Keywords(distinct).pairs()], near):
        found = _components(links, count)
        settled = unsettled & (np.bincount(found)[found] <= largest)
        groups[settled] = groups.max() + 1 + found[settled]
        unsettled &= ~settled
    if unsettled.any():
        logger.warning("%d stories follow one pattern; among them only exact copies count as one", unsettled.sum())
    return [int(groups[copy]) for copy in copies]


class Retellings:
    """Finds a text's copies, near copies and retellings in a collection, whatever other texts are asked about."""

    def __init__(self, stories: Sequence[str]) -> None:
        self.places: dict[int, list[int]] = {}
        for place, story in enumerate(stories):
            self.places.setdefault(story_digest(story), []).append(place)
        self.copies = list(self.places.values())
        distinct = [stories[places[0]] for places in self.copies]
        self.phrases, self.keywords = PhraseIndex(distinct), _Keywords(distinct)

    def of(self, texts: Sequence[str]) -> Iterator[list[int]]:
        """For each text, their places. As in `retelling_groups`, a huge number of them is a pattern, not a tale."""
        largest = max(len(self.copies) // 3, _TELLINGS)
        near, alike = (
            _by_text(links, len(texts)) for links in (self.phrases.near_pairs(texts), self.keywords.pairs(texts))
        )
        for text, by_phrases, by_keywords in zip(texts, near, alike, strict=True):
            found = next(each for each in (by_phrases | by_keywords, by_phrases, set()) if len(each) <= largest)
            yield [*self.places.get(story_digest(text), ()), *(place for at in found for place in self.copies[at])]


def _by_text(links: Iterable[Links], count: int) -> list[set[int]]:
    linked: list[set[int]] = [set() for _ in range(count)]
    for texts, stories in links:
        for text, story in zip(texts.tolist(), stories.tolist(), strict=True):
            linked[text].add(story)
    return linked


def _components(links: Iterable[Links], count: int) -> np.ndarray:
    first, second = (np.concatenate(side) for side in zip(*links, strict=True))
    graph = sparse.coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


class _Keywords:
    """Stories with the same cast and props: their heaviest TF-IDF words agree."""

    def __init__(self, stories: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self.tfidf = TfidfVectorizer(analyzer=lambda story: content_words(story) or [story], dtype=np.float32)
        self.weights = self._keywords(self.tfidf.fit_transform(stories))
        self.transposed = _heaviest(self.weights.T.tocsr(), _STORIES_PER_KEYWORD)

    def pairs(self, texts: Sequence[str] | None = None) -> Iterator[Links]:
        """Of the texts, by default the stories themselves, with the stories."""
        weights = self.weights if texts is None else self._keywords(self.tfidf.transform(texts))
        least = _KEYWORD_COSINE if texts is None else _OUTSIDER_COSINE
        for start in range(0, weights.shape[0], _BLOCK_ROWS):
            cosines = (weights[start : start + _BLOCK_ROWS] @ self.transposed).tocoo()
            close = cosines.data >= least
            yield cosines.row[close] + start, cosines.col[close]

    @staticmethod
    def _keywords(tfidf: sparse.csr_matrix) -> sparse.csr_matrix:
        from sklearn.preprocessing import normalize

        return normalize(_heaviest(tfidf, _KEYWORDS))


def _heaviest(matrix: sparse.csr_matrix, kept: int) -> sparse.csr_matrix:
    """Keep only the largest values of each row."""
    for row in np.flatnonzero(np.diff(matrix.indptr) > kept):
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        values[np.argsort(-values, kind="stable")[kept:]] = 0
    matrix.eliminate_zeros()
    return matrix
