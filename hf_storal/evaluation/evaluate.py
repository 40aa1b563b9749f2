"""A picker's accuracy on a split, beside the controls that say what it is worth."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer

from hf_storal.evaluation.predictions import prediction_of
from hf_storal.evaluation.results import SplitResult
from hf_storal.inference.pickers.picker import Picker, Question, score_all
from hf_storal.inference.pickers.shared_words import terms as terms_of
from hf_storal.models.ranking import pick
from hf_storal.models.rows import with_question


def evaluate(
    picker: Picker,
    rows: Iterable[Mapping[str, Any]],
    source: str = "rows",
    *,
    with_no_story: bool = True,
    on_rows_done: Callable[[int], object] | None = None,
) -> SplitResult:
    """Errors name `source`. If a row has a label, `with_no_story` scores every row again without its story."""
    rows = list(rows)
    stories, candidates = [row["story"] for row in rows], [row["candidates"] for row in rows]
    found = score_all(picker, list(map(Question.of, rows)), source, on_rows_done)
    predictions = list(map(prediction_of, rows, range(1, len(rows) + 1), found))
    for prediction, row, control in zip(predictions, rows, tfidf_predictions(stories, candidates), strict=True):
        prediction.update(story=row["story"], candidates=row["candidates"], tfidf_prediction=control)
    if with_no_story and any("label" in prediction for prediction in predictions):
        blind = score_all(picker, list(map(without_story, rows)), source, on_rows_done)
        for prediction, scores in zip(predictions, blind, strict=True):
            prediction["no_story_prediction"] = pick(prediction["candidates"], scores.probabilities)
    return SplitResult.of_choices(predictions)


def without_story(row: Mapping[str, Any]) -> Question:
    """Its question stays."""
    asked = Question.of(row)
    return Question(with_question("", asked.question), asked.candidates, asked.question)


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
