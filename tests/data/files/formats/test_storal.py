import json

import pytest

from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from tests.data.table_files import write, write_jsonl
from tests.shared_data import SHARED, needs_shared

TARGET = "Run. <extra_id_1>Wait.<extra_id_2><mask><extra_id_2>"


def test_the_three_layouts_agree(tmp_path):
    write(tmp_path, "a.target", TARGET)
    paths = [
        write_jsonl(tmp_path, [{"story": "A tale.", "moral1": "Run.", "moral2": "Wait.", "label": 2}], "a.json"),
        write(tmp_path, "b.json", json.dumps({"data": [{"text": "[MASK]Run. [MASK]Wait. [P]A tale. ", "label": 2}]})),
        write(tmp_path, "a.source", "A tale.\n"),
    ]
    for path in paths:
        assert read_choices(path).to_list() == [{"story": "A tale.", "candidates": ["Run.", "Wait."], "label": 1}]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (None, "a.target, must be in the same folder"),
        (f"{TARGET}\n{TARGET}", "has 1 lines, but a.target has 2"),
        ("Wait.<mask>", "a.target, line 1: expected"),
        (TARGET[:-2] + "3>", "line 1: the answer <extra_id_3>"),
    ],
)
def test_a_bad_target_file_is_named(tmp_path, target, message):
    if target:
        write(tmp_path, "a.target", target)
    with pytest.raises(UserError, match=message):
        read_choices(write(tmp_path, "a.source", "A tale.\n"))


@needs_shared
@pytest.mark.parametrize("language", ["zh", "en"])
def test_the_official_samples_agree(language):
    bert = read_choices(SHARED / f"storal-samples/bert/data_{language}/train.json")
    assert bert["label"] == [3, 3, 1, 0, 0]
    assert bert.to_list() == read_choices(SHARED / f"storal-samples/t5/data_{language}/train.source").to_list()
