"""Which stories of one collection are tellings of the same tale."""

import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hf_storal.data.overlap import near_pairs, story_digest
from hf_storal.data.text import content_words

logger = logging.getLogger(__name__)

_KEYWORDS = 20
_KEYWORD_COSINE = 0.6
_BLOCK_ROWS = 500

Links = tuple[np.ndarray, np.ndarray]


def retelling_groups(stories: Sequence[str]) -> list[int]:
    """A group number for each story, shared by copies, near copies and retellings in other words."""
    numbers: dict[int, int] = {}
    copies = [numbers.setdefault(story_digest(story), len(numbers)) for story in stories]
    distinct = list(dict(zip(copies, stories, strict=True)).values())
    near = list(near_pairs(distinct, distinct))
    groups = np.arange(len(distinct))
    # Stories written to one pattern all look alike. A huge group is that, not a tale, so a stricter test applies.
    for links in ([*near, *_keyword_pairs(distinct)], near):
        found = _components(links, len(distinct))
        sizes = np.bincount(found)[found]
        open_rows = groups < len(distinct)
        settled = open_rows & (sizes <= max(8, len(distinct) // 5))
        groups[settled] = groups.max() + 1 + found[settled]
    if (alike := int((groups < len(distinct)).sum())) > 0:
        logger.warning("%d stories follow one pattern; among them, only exact copies count as one story", alike)
    return [int(groups[copy]) for copy in copies]


def _components(links: Iterable[Links], count: int) -> np.ndarray:
    first, second = (np.concatenate(side) for side in zip(*links, strict=True))
    graph = sparse.coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _keyword_pairs(stories: Sequence[str]) -> Iterator[Links]:
    """Stories with the same cast and props: their heaviest TF-IDF words agree."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    documents = [content_words(story) or [story] for story in stories]
    weights = TfidfVectorizer(analyzer=list, dtype=np.float32).fit_transform(documents)
    for start, end in zip(weights.indptr[:-1], weights.indptr[1:], strict=True):
        row = weights.data[start:end]
        row[np.argsort(-row, kind="stable")[_KEYWORDS:]] = 0
        row /= np.linalg.norm(row)
    weights.eliminate_zeros()
    transposed = weights.T.tocsr()
    for start in range(0, len(stories), _BLOCK_ROWS):
        cosines = (weights[start : start + _BLOCK_ROWS] @ transposed).tocoo()
        close = cosines.data >= _KEYWORD_COSINE
        yield cosines.row[close] + start, cosines.col[close]
