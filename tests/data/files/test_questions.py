import pytest

from hf_storal import read_choices
from hf_storal.errors import UserError
from hf_storal.models.texts import ENDING
from hf_storal.store.digests import digest_splits
from tests.data.builders.rows import load
from tests.data.table_files import write_jsonl

OPTIONS = {"A": "Rain.", "B": "Sun.", "answer": "A"}


@pytest.mark.parametrize(
    ("row", "story", "question"),
    [
        ({"story": "It is wet.", "question": "Why?", **OPTIONS}, "It is wet. Why?", "Why?"),
        ({"question": "Why?", **OPTIONS}, "Why?", "Why?"),
        ({"premise": "It is wet.", "question": "cause", **OPTIONS}, "It is wet. cause", "What was the cause of this?"),
        ({"story": "It is wet.", "ending0": "Rain.", "ending1": "Sun."}, "It is wet.", ENDING),
        ({"故事": "地湿了。", "结局1": "下雨。", "结局2": "天晴。"}, "地湿了。", ENDING),
        ({"story": "It is wet.", "right_ending": "Rain.", "wrong_ending": "Sun."}, "It is wet.", ENDING),
        ({"story": "It is wet.", "question": "Why?", "endings": ["Rain.", "Sun."]}, "It is wet. Why?", "Why?"),
        ({"story": "It is wet.", "question": 7, **OPTIONS}, "It is wet.", None),
    ],
)
def test_a_row_keeps_its_question_even_when_saved_and_read_again(tmp_path, row, story, question):
    (read,) = read_choices(write_jsonl(tmp_path, [row]))
    assert (read["story"], read.get("question")) == (story, question)
    assert list(read_choices(write_jsonl(tmp_path, [read]))) == [read]


def test_a_stage_gets_the_questions_of_a_mixture_and_its_digest_does_not(tmp_path):
    asked = write_jsonl(tmp_path, [{"story": "It is wet.", "question": "Why?", **OPTIONS}], "asked.jsonl")
    plain = write_jsonl(tmp_path, [{"story": "It is dry.", **OPTIONS}], "plain.jsonl")
    data = load("choice", train_file=[str(plain), str(asked)])
    assert data.splits["train"]["question"][:] == ["", "Why?"]
    assert data.provenance.digest == digest_splits({"train": data.splits["train"].remove_columns("question")})


def test_questions_under_an_unknown_name_are_not_dropped(tmp_path):
    path = write_jsonl(tmp_path, [{"story": "It is wet.", "ask": "Why?", **OPTIONS}])
    with pytest.raises(UserError, match="'ask' holds questions.*--question_column"):
        read_choices(path)
    assert read_choices(path, question_column="Ask")[0]["story"] == "It is wet. Why?"
    with pytest.raises(UserError, match="no 'q' column"):
        read_choices(path, question_column="q")


def test_most_rows_show_that_a_column_holds_questions(tmp_path):
    def file(*cells):
        return write_jsonl(tmp_path, [{"story": "It is wet.", "ask": cell, **OPTIONS} for cell in cells])

    with pytest.raises(UserError, match="'ask' holds questions"):
        read_choices(file("Name the cause.", "The cause is ____.", "原因是（ ）"))
    assert len(read_choices(file("Too easy?", "Checked."))) == 2
