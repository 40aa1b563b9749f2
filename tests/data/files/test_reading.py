import datasets
import pytest

from hf_storal.data.files.reading import read_choices, read_morals
from hf_storal.errors import UserError
from tests.data.table_files import CLEAN, read_pairs, read_stories, read_texts, row_kind, write


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.mark.parametrize(
    ("header", "kind"),
    [("text,id,n", "text"), ("故事,寓意,标签", "pair"), ("story,a,b", "choice"), ("text,label,x", "classification")],
)
def test_columns_tell_the_kind(tmp_path, header, kind):
    assert row_kind(write(tmp_path, "a.csv", f"{header}\n1,2,3\n")) == kind


def test_parquet(tmp_path):
    datasets.Dataset.from_list(CLEAN).to_parquet(tmp_path / "a.parquet")
    assert read_choices(tmp_path / "a.parquet").to_list() == CLEAN


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", 'A fox, "sly".\r\n\r\nNone\r\n'),
        ("b.txt", 'story\nA fox, "sly".\nNone'),
        ("c.txt", 'moral\tstory\nm\tA fox, "sly".\nm\tNone'),
        ("d.txt", '{"text": "A fox, \\"sly\\"."}\n{"text": "None"}'),
        ("e.csv", 'text,story\nx,"A fox, ""sly""."\nx,None'),
    ],
)
def test_texts_and_stories_come_from_any_kind_of_file(tmp_path, name, text):
    path = write(tmp_path, name, text)
    assert read_texts(path)["text"] == read_stories(path) == ['A fox, "sly".', "None"]


def test_prose_that_uses_column_names_is_not_a_table(tmp_path):
    lines = ["It began well.", "Every fable has a hero, story, moral, and an end."]
    assert read_texts(write(tmp_path, "a.txt", "\n".join(lines)))["text"] == lines


def test_rocstories_sentences_are_joined(tmp_path):
    path = write(tmp_path, "a.csv", "storyid,sentence1,sentence2,sentence3,sentence4,sentence5\n7,A.,B.,C.,D.,E.\n")
    assert read_texts(path)["text"] == ["A. B. C. D. E."]


def test_texts_are_memory_mapped_and_never_stale(tmp_path):
    path = write(tmp_path, "a.csv", "text,other\nold,flagged\n")
    assert read_texts(path).cache_files
    assert read_texts(path, text_column="other")["text"] == ["flagged"]
    assert read_texts(write(tmp_path, "a.csv", "text,other\nnew,flagged\n"))["text"] == ["new"]


def test_morals_come_from_a_column_or_from_lines(tmp_path):
    assert read_morals(write(tmp_path, "a.csv", "story,moral\ns,007\nt,007\nu,None\n")) == ["007", "None"]
    assert read_morals(write(tmp_path, "a.txt", "Wait, always.\nRun.\n")) == ["Wait, always.", "Run."]


@pytest.mark.parametrize("read", [read_choices, read_pairs, read_texts, read_stories, read_morals, row_kind])
@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", None, "no such file"),
        ("a.csv", "", "empty"),
        ("a.txt", " \n", "empty"),
        ("a.json", "[]", "empty"),
        ("a.json", "{", "broken JSON"),
        ("a.xls", "x", "save it as one of"),
        ("a.parquet", "x", "not a readable Parquet"),
    ],
)
def test_unusable_files_are_named(tmp_path, read, name, text, cause):
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        read(tmp_path / name if text is None else write(tmp_path, name, text))


def test_a_named_moral_column_beats_headers_that_look_like_candidates(tmp_path):
    path = write(tmp_path, "a.csv", "story,moral1,moral2\nA hare naps.,Keep going.,Stay awake.\n")
    assert (row_kind(path), row_kind(path, moral_column="moral2")) == ("choice", "pair")
    assert read_pairs(path, moral_column="moral2")[0] == {"story": "A hare naps.", "moral": "Stay awake."}
