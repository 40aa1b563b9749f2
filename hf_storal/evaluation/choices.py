"""A model's picks on one split, beside the controls that say what they are worth."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer

from hf_storal.evaluation.predictions import prediction_rows
from hf_storal.evaluation.results import SplitResult
from hf_storal.inference.pickers.shared_words import terms as terms_of
from hf_storal.models.ranking import pick


def score_choices(
    rows: Iterable[Mapping[str, Any]],
    probabilities: Sequence[Sequence[float]],
    no_story_probabilities: Sequence[Sequence[float]] | None = None,
    thresholds: Sequence[float | None] | None = None,
    cut: Sequence[bool] | None = None,
) -> SplitResult:
    """Its predictions carry their text and the controls' picks."""
    rows = list(rows)
    predictions = prediction_rows(rows, probabilities, thresholds, cut)
    tfidf_picks = tfidf_predictions([row["story"] for row in rows], [row["candidates"] for row in rows])
    for prediction, row, tfidf_pick in zip(predictions, rows, tfidf_picks, strict=True):
        prediction.update(story=row["story"], candidates=row["candidates"], tfidf_prediction=tfidf_pick)
    if no_story_probabilities is not None:
        for prediction, blind in zip(predictions, prediction_rows(rows, no_story_probabilities), strict=True):
            prediction["no_story_prediction"] = blind["prediction"]
    return SplitResult.of_choices(predictions)


def tfidf_predictions(stories: Sequence[str], candidate_lists: Sequence[Sequence[str]]) -> list[int]:
    """For each story, the candidate of highest cosine similarity: what matching words can do, with no understanding."""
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
