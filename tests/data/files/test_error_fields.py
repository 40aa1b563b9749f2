import pytest

from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from hf_storal.store.output_folder import OutputFolder
from tests.data.table_files import read_pairs, write, write_jsonl


@pytest.mark.parametrize(
    ("name", "text", "row", "code", "place"),
    [
        ("a.csv", "story,moral\ns,m\n,m\n", 3, "empty_story", ", row 3"),
        ("a.csv", "story,moral\ns,m\ns,m,more\n", 3, None, ", row 3"),
        ("a.jsonl", '\n{"story": "a \\ud800", "moral": "m"}', 2, "not_utf8", ", line 2"),
        ("a.jsonl", '{"story": "a \\u0000", "moral": "m"}', 1, None, ", line 1"),
        ("a.jsonl", '{"story": "s", "moral": "m"}\n{', 2, None, ", line 2"),
        ("a.csv", "", None, None, ""),
    ],
)
def test_an_error_has_its_place_apart_from_its_cause(tmp_path, name, text, row, code, place):
    path = write(tmp_path, name, text)
    with pytest.raises(UserError) as caught:
        read_pairs(path)
    error = caught.value
    assert (error.file, error.row, error.code) == (str(path), row, code)
    assert str(error) == f"{path}{place}: {error.cause}" and name not in error.cause
    assert str(error.at("upload", 7)) == f"upload, row 7: {error.cause}"


def test_one_of_a_rows_questions_is_named(tmp_path):
    questions = [{"question": "Why?", "choices": choices} for choices in (["a", "b"], ["a"])]
    with pytest.raises(UserError, match="line 1, question 2: only one candidate") as caught:
        read_choices(write_jsonl(tmp_path, [{"story": "s", "questions": questions}]))
    assert caught.value.row == 1


def test_an_error_in_a_scratch_folder_names_the_output_and_keeps_its_fields(tmp_path):
    output = OutputFolder(tmp_path / "out")
    with pytest.raises(UserError) as caught, output.locked(), output.writing() as scratch:
        raise UserError("bad", "some_code", str(scratch / "a.csv"), 2)
    assert (str(caught.value), caught.value.code) == (f"{tmp_path / 'out/a.csv'}, row 2: bad", "some_code")
