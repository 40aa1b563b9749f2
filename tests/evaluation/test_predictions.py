import numpy as np
import pytest

from hf_storal.errors import UserError
from hf_storal.evaluation.predictions import (
    read_predictions,
    row_id,
    write_answers,
    write_predictions,
)
from tests.evaluation.runs import prediction_rows

ROW = {"story": "狐狸", "candidates": ["甲", "乙\u2028丙"], "label": 0}


def test_id_tells_questions_apart():
    questions = [("a", ["b", "c"]), ("a", ["c", "b"]), ("ab", ["", "c"]), ("a", ["b", "c", ""])]
    assert len({row_id(*question) for question in questions}) == len(questions)


def test_rows_survive_their_file(tmp_path):
    write_predictions(tmp_path / "p.jsonl", prediction_rows([ROW], [[0.25, 0.75]]))
    assert read_predictions(tmp_path / "p.jsonl") == [
        {
            "id": row_id(ROW["story"], ROW["candidates"]),
            "row": 1,
            "prediction": 1,
            "candidate": "乙\u2028丙",
            "probabilities": pytest.approx([0.25, 0.75]),
            "confidence": pytest.approx(0.75),
            "cut": False,
            "label": 0,
        }
    ]


def test_a_row_is_unsure_only_below_a_threshold_of_its_own():
    rows = prediction_rows([ROW] * 3, [[0.5, 0.5]] * 3, [np.float32(0.8), 0.5, None])
    assert [(row["row"], next(iter(row))) for row in rows] == [(1, "id"), (2, "id"), (3, "id")]
    assert rows[0]["unsure"] is True and rows[1]["unsure"] is False and "unsure" not in rows[2]


def test_a_shortened_story_keeps_its_id():
    whole, shortened = prediction_rows([ROW, ROW | {"story": "", "full_story": ROW["story"]}], [[1, 0]] * 2)
    assert whole["id"] == shortened["id"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("story,moral", "not a line of JSON"),
        ("[1]", "needs an 'id'"),
        ('{"story": "x", "label": 1}', "needs an 'id'"),
        ('{"id": "a", "prediction": "B"}', "prediction 'B'"),
        ('{"id": "a", "prediction": 0, "label": "0"}', "label '0'"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "p.jsonl").write_text('{"id": "a", "prediction": 0}\n\n' + line)
    with pytest.raises(UserError, match=f"p.jsonl, line 3: {cause}"):
        read_predictions(tmp_path / "p.jsonl")


def test_answers_count_from_one_and_hold_no_formula(tmp_path):
    write_answers(tmp_path / "a.csv", ["f6aa-d64a", "=1+1"], [0, 1])
    assert (tmp_path / "a.csv").read_text().split() == ["InputStoryid,AnswerRightEnding", "f6aa-d64a,1", "'=1+1,2"]


def test_predictions_are_utf8_with_or_without_a_byte_order_mark(tmp_path):
    path, line = tmp_path / "a.jsonl", '{"id": "甲", "prediction": 0}'
    path.write_text(line, encoding="utf-8-sig")
    assert read_predictions(path) == [{"id": "甲", "prediction": 0}]
    path.write_text(line, encoding="utf-16")
    with pytest.raises(UserError, match="a.jsonl: not UTF-8"):
        read_predictions(path)
