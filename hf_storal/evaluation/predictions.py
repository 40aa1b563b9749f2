"""Prediction rows, and the files that hold them."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hf_storal.data.files.writers import OWN_PREFIX, as_csv_cell, under_own_names, write_to
from hf_storal.errors import UserError
from hf_storal.evaluation.copies import counted_once, right_places
from hf_storal.inference.pickers.picker import Scores
from hf_storal.models.ranking import digest_texts, pick
from hf_storal.store.replacing import replacing

Prediction = dict[str, Any]

WRITTEN_KEYS = ("id", "task", "scores")  # which every row of written text has, even with its text taken out
OWN_KEY = re.compile(
    rf"({OWN_PREFIX})*"
    r"(id|row|story|candidates?|(\w+_)?prediction|probabilities|confidence|unsure|cut"
    r"|label|also_right|rank|suggestions|(suggestion|score)_\d+)"
)


def row_id(story: str, candidates: Sequence[str]) -> str:
    """A digest of the question. Candidate order counts, because a prediction is an index."""
    return digest_texts(story, *candidates)


def prediction_of(row: Mapping[str, Any], number: int, scores: Scores) -> Prediction:
    candidates = row["candidates"]
    probabilities = counted_once(candidates, scores.probabilities)
    index = pick(candidates, probabilities)
    prediction = {
        # The whole story names the row, so a run on shortened contexts pairs with one on full contexts.
        "id": row_id(row.get("full_story", row["story"]), candidates),
        "row": number,
        "prediction": index,
        "candidate": candidates[index],
        "probabilities": probabilities,
        "confidence": probabilities[index],
    }
    if not scores.has_confidence:
        prediction |= {"probabilities": None, "confidence": None}
    if scores.threshold is not None:
        prediction["unsure"] = bool(probabilities[index] < scores.threshold)
    prediction["cut"] = bool(scores.was_cut)
    if (label := row.get("label")) is not None:
        prediction |= {"label": label, **_also_right(candidates, label)}
    return prediction


def right_answers(row: Prediction) -> list[int]:
    """Of a labelled prediction, which needs no text for this."""
    return [row["label"], *row.get("also_right", ())]


def is_right(row: Prediction, key: str = "prediction") -> bool:
    return row[key] in right_answers(row)


def _also_right(candidates: Sequence[str], label: int) -> Prediction:
    others = [at for at in right_places(candidates, label) if at != label]
    return {"also_right": others} if others else {}


def predictions_path(stage_folder: Path, split: str | None) -> Path:
    return stage_folder / f"{split}_predictions.jsonl"


def write_predictions(path: str | Path, rows: Iterable[Prediction]) -> None:
    """As one of a folder's files."""
    with replacing(path) as partial, partial.open("wb") as file:
        write_to(file, Path(path), rows, [])


def read_predictions(path: str | Path) -> list[Prediction]:
    """Of choices or of written text, whichever its first row is."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8, as `hf-storal predict --output` writes it") from None
    # Not splitlines(), which also breaks at separators that JSON allows inside a string.
    lines = {f"{path}, line {number}": line for number, line in enumerate(text.split("\n"), start=1) if line.strip()}
    rows = [_parse(line, place) for place, line in lines.items()]
    if not rows:
        raise UserError(f"{path}: no predictions in this file")
    return list(map(_checked_written if is_written(rows[0]) else _checked_choice, rows, lines))


def is_written(row: Prediction) -> bool:
    return row.keys() >= set(WRITTEN_KEYS) and "prediction" not in row


def _parse(line: str, place: str) -> Prediction:
    try:
        row = json.loads(line)
    except json.JSONDecodeError as error:
        raise UserError(f"{place}: not a line of JSON ({error.msg})") from None
    except (ValueError, RecursionError):
        raise UserError(f"{place}: JSON that is nested too deeply, or holds too long a number") from None
    return row if isinstance(row, dict) else {}


def _checked_choice(row: Prediction, place: str) -> Prediction:
    row = under_own_names(row)
    if not isinstance(row.get("id"), str | int) or row.get("prediction") is None:
        raise UserError(f"{place}: needs an 'id' and a 'prediction', as `hf-storal predict` writes them")
    for key in ("prediction", "label"):
        index = row.get(key)
        if index is not None and (type(index) is not int or index < 0):
            raise UserError(f"{place}: {key} {index!r} is not a candidate's index (a whole number from 0)")
    if not _is_list_of(int, row.get("also_right", [])):
        raise UserError(f"{place}: also_right is not a list of candidates' indices")
    # An older file has no `also_right`, but may have the texts.
    texts: Any = row.get("candidates")
    has_texts = _is_list_of(str, texts) and row.get("label") in range(len(texts))
    return (_also_right(texts, row["label"]) if has_texts else {}) | row


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and all(type(item) is kind for item in value)


def _checked_written(row: Prediction, place: str) -> Prediction:
    scores = row.get("scores")
    are_numbers = isinstance(scores, dict) and all(type(x) in (int, float) and abs(x) < 1e9 for x in scores.values())
    if not (are_numbers and isinstance(row.get("id"), str) and isinstance(row.get("task"), str)):
        raise UserError(f"{place}: needs an 'id', a 'task' and 'scores', as a generation stage writes them")
    return row


def write_answers(path: str | Path, story_ids: Iterable[str], predictions: Iterable[int]) -> None:
    """The Story Cloze blind test's answer file, in which endings count from 1."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["InputStoryid", "AnswerRightEnding"])
        for story_id, prediction in zip(story_ids, predictions, strict=True):
            writer.writerow([as_csv_cell(story_id), prediction + 1])
