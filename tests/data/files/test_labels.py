import pytest

from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from tests.data.table_files import write, write_jsonl


def labels(folder, columns, *cells, candidates="Run.,Wait.,Hide.", **options):
    text = f"story,{columns},label\n" + "".join(f"s,{candidates},{cell}\n" for cell in cells)
    return read_choices(write(folder, "a.csv", text), **options)["label"]


@pytest.mark.parametrize("cell", ["2", "2.0", "2E+00", '"2,0"', "２", "B", "b)", "(B)", "Wait.", "wait", "Moral 2"])
def test_every_form_of_a_label(tmp_path, cell):
    assert labels(tmp_path, "moral1,moral2,moral3", cell) == [1]


def test_columns_decide_the_base(tmp_path):
    assert labels(tmp_path, "moral1,moral2,moral3", 1, 2) == [0, 1]
    assert labels(tmp_path, "ending0,ending1,ending2", 1, 2) == [1, 2]
    assert labels(tmp_path, "candidates", 1, 2, candidates="\"['a', 'b', 'c']\"") == [1, 2]


@pytest.mark.parametrize(("columns", "cell"), [("moral1,moral2,moral3", 0), ("ending0,ending1,ending2", 3)])
def test_values_never_shift_the_base(tmp_path, columns, cell):
    with pytest.raises(UserError, match=f"row 3: label {cell} is out of range.*--label_base"):
        labels(tmp_path, columns, 1, cell)


def test_other_columns_need_a_base_where_both_would_fit(tmp_path):
    with pytest.raises(UserError, match="row 2: .*count from 0 or 1"):
        labels(tmp_path, "A,B,C", 1, 2)
    assert labels(tmp_path, "A,B,C", 1, 2, label_base=1) == [0, 1]
    assert labels(tmp_path, "A,B,C", 1, 2, label_base=0) == [1, 2]
    assert labels(tmp_path, "A,B,C", 1, 0) == [1, 0]
    assert labels(tmp_path, "选项A,选项B,选项C", "C") == [2]


def test_a_label_that_is_both_a_position_and_a_text_is_refused(tmp_path):
    with pytest.raises(UserError, match="could be a position or the text of candidate 1"):
        labels(tmp_path, "moral1,moral2,moral3", 3, candidates="3,5,7")
    assert labels(tmp_path, "moral1,moral2,moral3", 3, candidates="3,5,7", label_base=1) == [2]
    assert labels(tmp_path, "moral1,moral2,moral3", 5, candidates="3,5,7") == [1]


def test_a_partly_labelled_file_is_read_unless_labels_are_required(tmp_path):
    assert labels(tmp_path, "moral1,moral2,moral3", 1, "", -1, "-") == [0, None, None, None]
    with pytest.raises(UserError, match="a.csv, row 3: no label"):
        labels(tmp_path, "moral1,moral2,moral3", 1, "", labelled=True)


def test_a_base_other_than_0_or_1_is_refused(tmp_path):
    with pytest.raises(UserError, match="must be 0 or 1"):
        labels(tmp_path, "A,B,C", 2, label_base=2)


def test_labels_that_are_the_numbers_themselves(tmp_path):
    assert labels(tmp_path, "A,B,C", 3, "2.0", "", candidates="3,2,1", labels_are_text=True) == [0, 1, None]
    with pytest.raises(UserError, match="row 2: label 'B' is not the text"):
        labels(tmp_path, "A,B,C", "B", labels_are_text=True)
    rows = [{"story": "s", "options": [1, 0, 2], "answer": answer} for answer in (0, 2)]
    with pytest.raises(UserError, match="line 1: .*--labels_are_text"):
        read_choices(write_jsonl(tmp_path, rows))
    assert read_choices(write_jsonl(tmp_path, rows), labels_are_text=True)["label"] == [1, 2]
    rows.append({"story": "s", "options": ["Run.", "Wait."], "answer": 1})
    assert read_choices(write_jsonl(tmp_path, rows))["label"] == [0, 2, 1]
