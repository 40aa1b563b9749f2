"""The word-overlap control: what a model scores by matching words, with no understanding."""

from collections.abc import Sequence

from sklearn.feature_extraction.text import TfidfVectorizer

from hf_storal.inference.pickers.shared_words import terms as terms_of
from hf_storal.models.ranking import pick


def tfidf_predictions(stories: Sequence[str], candidate_lists: Sequence[Sequence[str]]) -> list[int]:
    """For each story, the candidate of highest cosine similarity."""
    texts = {*stories, *(candidate for candidates in candidate_lists for candidate in candidates)}
    terms = {text: terms_of(text) for text in texts}
    if not any(terms[story] for story in stories):
        return [pick(candidates, [0.0] * len(candidates)) for candidates in candidate_lists]
    # Fitted on the stories alone. With the candidates in, a swapped-in antonym gives itself away by being rare.
    vectorizer = TfidfVectorizer(analyzer=terms.__getitem__, sublinear_tf=True).fit(set(stories))
    vectors = vectorizer.transform(terms)
    position = {text: index for index, text in enumerate(terms)}
    predictions = []
    for story, candidates in zip(stories, candidate_lists, strict=True):
        similarities = vectors[[position[candidate] for candidate in candidates]] @ vectors[position[story]].T
        predictions.append(pick(candidates, similarities.toarray().ravel().tolist()))
    return predictions
