import datasets
import pytest

from hf_storal.data.builders.base import SAMPLE_FOLDER
from hf_storal.data.files.reading import read_choices
from tests.data.table_files import read_pairs, read_rows, read_texts, write_jsonl

IDS = {"id": "first fable", "storyId": "abc", "Unnamed: 0": "x y", "source_id": "wiki", "n": "3", "hash": "9fe2ab"}


@pytest.mark.parametrize(
    ("read", "row"),
    [
        (read_choices, {"story": "A fox.", "question": "Why?", "options": ["Run.", "Wait."], "answer": "Run."}),
        (read_pairs, {"story": "A fox.", "moral": "Run."}),
        (read_texts, {"story": "A fox.", "moral": "Run."}),
        (read_rows, {"text": "A fox.", "label": "sly"}),
    ],
)
def test_an_unread_text_column_is_named_once(tmp_path, monkeypatch, caplog, read, row):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    other = row | {"label": "kind"} if "label" in row else row
    path = write_jsonl(tmp_path, [row | IDS | {"Hint": ""}, other | IDS | {"Hint": "Think twice.", "注": ["狐狸"]}])
    read(path)
    read(path)
    assert caplog.messages == [f"{path}: the text in columns 'Hint', '注' is not read"]


def test_the_bundled_sample_gives_no_warning(caplog):
    read_pairs(SAMPLE_FOLDER / "fables_en.jsonl")
    assert not caplog.messages
