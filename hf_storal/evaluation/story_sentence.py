"""The control in which a wrong candidate is a sentence of the story, which a model that matches words will pick."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from hf_storal.data.tasks.story_sentence import story_sentence
from hf_storal.evaluation.copies import right_places
from hf_storal.evaluation.predictions import row_id
from hf_storal.evaluation.statistics import subset_metrics
from hf_storal.inference.pickers.picker import Picker, Question, Scores, score_each
from hf_storal.models.ranking import digest_texts, pick

MAX_ROWS = 200  # a large model takes seconds a row


def with_story_sentence(row: Mapping[str, Any]) -> dict[str, Any] | None:
    """The row with one wrong candidate replaced by a sentence of its story. Digests of its own text choose both.

    None if it has no label, a `question` of its own, no wrong candidate or no usable sentence.
    """
    story, candidates, label = row["story"], list(row["candidates"]), row.get("label")
    if label is None or label < 0 or row.get("question"):
        return None
    right, seed = right_places(candidates, label), digest_texts(story)
    wrong = [at for at in range(len(candidates)) if at not in right]
    sentence = story_sentence(story, candidates, label)
    if not wrong or sentence is None:
        return None
    place = min(wrong, key=lambda at: digest_texts(seed, candidates[at]))
    candidates[place] = sentence
    changed = {**row, "candidates": candidates}
    if "kinds" in row:
        changed["kinds"] = ["sentence" if at == place else kind for at, kind in enumerate(row["kinds"])]
    return changed


def story_sentence_rows(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Up to `MAX_ROWS` of the control's rows, whatever the order of the given ones."""
    dealt = sorted(rows, key=lambda row: (row_id(row["story"], row["candidates"]), row.get("label") or 0))
    return list(islice(filter(None, map(with_story_sentence, dealt)), MAX_ROWS))


def story_sentence_metrics(
    picker: Picker, rows: Sequence[Mapping[str, Any]], on_rows_done: Callable[[int], object] | None = None
) -> dict[str, float]:
    """On the control's rows. One that the picker can't use is not counted, since the user did not write it."""
    found = score_each(picker, [Question(row["story"], row["candidates"]) for row in rows], on_rows_done)
    right = [
        pick(row["candidates"], scores.probabilities) in right_places(row["candidates"], row["label"])
        for row, scores in zip(rows, found, strict=True)
        if isinstance(scores, Scores)
    ]
    return subset_metrics("story_sentence", right)
