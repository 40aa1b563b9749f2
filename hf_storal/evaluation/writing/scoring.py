"""One split's written morals or stories, scored beside the controls that say what the scores are worth."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hf_storal.evaluation.predictions import Prediction
from hf_storal.evaluation.results import SplitResult, Values
from hf_storal.evaluation.writing import word_scores
from hf_storal.evaluation.writing.bert_score import BertScore
from hf_storal.evaluation.writing.controls import control_outputs
from hf_storal.evaluation.writing.matching import matching
from hf_storal.evaluation.writing.rows import WritingRow
from hf_storal.hub.figures import PAIRED_SCORES, score_key

MODEL = ""  # beside the controls' names


def score_written(
    rows: Iterable[Mapping[str, Any]],
    outputs: Sequence[str],
    train_rows: Iterable[Mapping[str, Any]] | None = None,
    *,
    judge: Any = None,
    bert_score: str | None = None,
) -> tuple[dict[str, float], list[Prediction]]:
    """The metrics, and prediction rows that carry their text, the controls' and their own scores.

    Args:
        rows: With `source`, `target`, `story` and `moral`. Those of `mo2st`, and only they, have an `outline`.
        outputs: The text that was written for each row. It may be empty.
        train_rows: Where the two controls find their texts. Without them there are no controls.
        judge: The choice model of `matching`, such as `load_pipeline` gives. Without one there is no such score.
        bert_score: A folder or Hub id, of the model of `bert_score`. Without one there is no such score.
    """
    result = written_result(rows, outputs, train_rows, judge=judge, bert_score=bert_score)
    return result.metrics, result.predictions


def written_result(
    rows: Iterable[Mapping[str, Any]],
    outputs: Sequence[str],
    train_rows: Iterable[Mapping[str, Any]] | None = None,
    *,
    judge: Any = None,
    bert_score: str | None = None,
) -> SplitResult:
    """`score_written`, with each row's values."""
    scored, known = ([WritingRow.of(row) for row in group or ()] for group in (rows, train_rows))
    if len(outputs) != len(scored):
        raise ValueError(f"{len(outputs)} outputs for {len(scored)} rows")
    if not scored:
        return SplitResult()
    written = {MODEL: list(outputs)} | (control_outputs(scored, known) if known else {})
    scores, chance = {writer: _text_scores(scored, texts) for writer, texts in written.items()}, None
    if judge is not None:
        credits, chance = matching(scored, written, judge)
        for writer in written:
            scores[writer]["matching"] = credits[writer]
    if bert_score:
        for writer, f1 in BertScore(bert_score)([row.target for row in scored], written).items():
            scores[writer]["bert_score"] = np.array(f1)
    values = {
        score_key(name, writer): own
        for writer, texts in written.items()
        for name, own in (scores[writer] | _distinct_scores(texts)).items()
    }
    return SplitResult.of_written(_predictions(scored, written, scores), values, chance)


def _text_scores(rows: Sequence[WritingRow], outputs: Sequence[str]) -> Values:
    by_row = [_row_scores(row, output) for row, output in zip(rows, outputs, strict=True)]
    return {name: np.array([scores[name] for scores in by_row], dtype=float) for name in by_row[0]}


def _row_scores(row: WritingRow, output: str) -> dict[str, float]:
    tokens = word_scores.tokens(output)
    bleu = word_scores.bleu(tokens, word_scores.tokens(row.target))
    scores = {f"bleu_{n}": score for n, score in zip(word_scores.ORDERS, bleu, strict=True)}
    scores |= {f"repetition_{n}": word_scores.repeats(tokens, n) for n in word_scores.ORDERS}
    scores |= {"length": word_scores.length(output), "copied": word_scores.copied(output, row.source)}
    if row.outline is not None:
        scores["coverage"] = word_scores.coverage(row.outline, output)
        scores["order"] = word_scores.order(row.outline, output, row.target)
    return scores


def _distinct_scores(outputs: Sequence[str]) -> Values:
    tokens = [word_scores.tokens(output) for output in outputs]
    return {f"distinct_{n}": word_scores.distinct(tokens, n) for n in word_scores.ORDERS}


def _predictions(
    rows: Sequence[WritingRow], written: Mapping[str, Sequence[str]], scores: Mapping[str, Values]
) -> list[Prediction]:
    kept = {
        score_key(name, writer): values
        for writer in written
        for name, values in scores[writer].items()
        if writer == MODEL or name in PAIRED_SCORES
    }
    return [
        {"id": row.id, "row": at + 1, "task": row.task, "source": row.source, "target": row.target}
        | {score_key("output", writer): texts[at] for writer, texts in written.items()}
        | {"scores": {key: float(values[at]) for key, values in kept.items() if not math.isnan(values[at])}}
        for at, row in enumerate(rows)
    ]
