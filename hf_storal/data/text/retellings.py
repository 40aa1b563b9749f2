"""Which stories of one collection are tellings of the same tale."""

import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hf_storal.data.text.overlap import near_pairs, story_digest
from hf_storal.data.text.words import content_words

logger = logging.getLogger(__name__)

_TELLINGS = 8  # of one tale, that even a small collection may hold
_KEYWORDS = 20
_STORIES_PER_KEYWORD = 200  # keeps the time linear
_KEYWORD_COSINE = 0.6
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
    for links in ([*near, *_keyword_pairs(distinct)], near):
        found = _components(links, count)
        settled = unsettled & (np.bincount(found)[found] <= largest)
        groups[settled] = groups.max() + 1 + found[settled]
        unsettled &= ~settled
    if unsettled.any():
        logger.warning("%d stories follow one pattern; among them only exact copies count as one", unsettled.sum())
    return [int(groups[copy]) for copy in copies]


def _components(links: Iterable[Links], count: int) -> np.ndarray:
    first, second = (np.concatenate(side) for side in zip(*links, strict=True))
    graph = sparse.coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _keyword_pairs(stories: Sequence[str]) -> Iterator[Links]:
    """Stories with the same cast and props: their heaviest TF-IDF words agree."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    documents = [content_words(story) or [story] for story in stories]
    tfidf = TfidfVectorizer(analyzer=list, dtype=np.float32).fit_transform(documents)
    weights = normalize(_heaviest(tfidf, _KEYWORDS))
    transposed = _heaviest(weights.T.tocsr(), _STORIES_PER_KEYWORD)
    for start in range(0, len(stories), _BLOCK_ROWS):
        cosines = (weights[start : start + _BLOCK_ROWS] @ transposed).tocoo()
        close = cosines.data >= _KEYWORD_COSINE
        yield cosines.row[close] + start, cosines.col[close]


def _heaviest(matrix: sparse.csr_matrix, kept: int) -> sparse.csr_matrix:
    """Keep only the largest values of each row."""
    for row in np.flatnonzero(np.diff(matrix.indptr) > kept):
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        values[np.argsort(-values, kind="stable")[kept:]] = 0
    matrix.eliminate_zeros()
    return matrix
