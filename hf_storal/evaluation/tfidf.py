"""The word-overlap control: what a model scores by matching words, with no understanding."""

from collections.abc import Sequence

from sklearn.feature_extraction.text import TfidfVectorizer

from hf_storal.data.text import words
from hf_storal.evaluation.predictions import pick


def tfidf_predictions(stories: Sequence[str], candidate_lists: Sequence[Sequence[str]]) -> list[int]:
    """For each story, the candidate of highest cosine similarity. Word weights come from these texts alone."""
    # Each text counts once, however many rows offer it.
    texts = sorted({*stories, *(candidate for candidates in candidate_lists for candidate in candidates)})
    documents = [words(text.casefold()) for text in texts]
    if not any(documents):
        return [pick(candidates, [0.0] * len(candidates)) for candidates in candidate_lists]
    vectors = TfidfVectorizer(analyzer=list, sublinear_tf=True).fit_transform(documents)
    position = {text: index for index, text in enumerate(texts)}
    predictions = []
    for story, candidates in zip(stories, candidate_lists, strict=True):
        similarities = vectors[[position[candidate] for candidate in candidates]] @ vectors[position[story]].T
        predictions.append(pick(candidates, similarities.toarray().ravel().tolist()))
    return predictions
