"""What can be written with no model, by copying a training row's answer."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from hf_storal.evaluation.writing.rows import WritingRow
from hf_storal.text.words import terms

BLOCK_ROWS = 256


def control_outputs(rows: Sequence[WritingRow], train_rows: Sequence[WritingRow]) -> dict[str, list[str]]:
    """`nearest` and `fixed` for each row, from the training rows of its language if there are any."""
    train_rows = sorted(train_rows, key=lambda row: row.id)  # so that the file's order breaks no tie
    outputs = {"nearest": [""] * len(rows), "fixed": [""] * len(rows)}
    for is_chinese in {row.is_chinese for row in rows}:
        places = [at for at, row in enumerate(rows) if row.is_chinese == is_chinese]
        known = [row for row in train_rows if row.is_chinese == is_chinese] or train_rows
        fixed = known[most_typical([row.target for row in known])].target
        found = nearest([rows[at].given for at in places], [row.given for row in known])
        for at, neighbour in zip(places, found, strict=True):
            outputs["nearest"][at], outputs["fixed"][at] = known[neighbour].target, fixed
    return outputs


def nearest(queries: Sequence[str], texts: Sequence[str]) -> list[int]:
    vectorizer, vectors = _fit(texts)
    blocks = (vectorizer.transform(queries[at : at + BLOCK_ROWS]) for at in range(0, len(queries), BLOCK_ROWS))
    return [int(index) for block in blocks for index in (vectors @ block.T).toarray().argmax(axis=0)]


def most_typical(texts: Sequence[str]) -> int:
    """The text of highest mean cosine to the others."""
    _, vectors = _fit(texts)
    return int(np.argmax(vectors @ np.asarray(vectors.sum(axis=0)).ravel()))


def _fit(texts: Sequence[str]) -> tuple[TfidfVectorizer, sparse.csr_matrix]:
    vectorizer = TfidfVectorizer(analyzer=lambda text: terms(text) or [text], sublinear_tf=True)
    return vectorizer, vectorizer.fit_transform(texts)
