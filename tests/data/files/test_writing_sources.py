from contextlib import closing

import pytest

from hf_storal.data.files.generation_pairs import SourceReader
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_reader import CheckedRows
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from tests.data.table_files import write

STORIES = ["A fox ran. It fell.", "Press # now."]
SOURCES = ["Be kind. # A fox ran. # red hen # barn", "Wait."]


def read_writing_sources(path, task, options=None):
    def stop(error, row):
        raise error

    with closing(
        CheckedRows(Table.open(path, options), SourceReader(task, options or ReadOptions()), (), stop)
    ) as rows:
        return [row.fields["source"] for row in rows]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "A fox ran. It fell.\n\nPress # now.\n"),
        ("a.csv", "source,story\nAesop,A fox ran. It fell.\nAesop,Press # now.\n"),
        ("a.csv", "story,moral1,moral2\nA fox ran. It fell.,a,b\nPress # now.,c,d\n"),
        ("a.csv", "source;target\nA fox ran. It fell.;\nPress # now.;\n"),
        ("a.jsonl", '{"beginning": "A fox ran.", "story": "It fell."}\n{"story": "Press # now."}'),
        ("a.source", "A fox ran. It fell.<extra_id_0>\nPress # now. </s>\n"),
    ],
)
def test_stories(tmp_path, name, text):
    assert read_writing_sources(write(tmp_path, name, text), "st2mo") == STORIES


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            ("a.csv", f'moral,beginning,outline\nBe kind.,A fox ran.,"{outline}"\nWait.,,\n')
            for outline in ("red hen; barn", "red hen, barn", "red hen\nbarn", "red hen # barn", "['red hen' 'barn']")
        ),
        (
            "a.json",
            '{"moral": "Be kind.", "beginning": "A fox ran.", "outline": ["red hen", "barn"], "input": "Be kind.", '
            '"story": "It fell."}\n{"moral": "Wait."}',
        ),
        ("a.tsv", "source\n" + "\n".join(SOURCES)),
        ("a.source", "\n".join(SOURCES)),
    ],
)
def test_morals_with_outlines(tmp_path, name, text, caplog):
    assert read_writing_sources(write(tmp_path, name, text), "mo2st") == SOURCES
    assert not caplog.text


def test_bare_morals_keep_their_repeats_and_flags_apply(tmp_path):
    assert read_writing_sources(write(tmp_path, "a.txt", "Wait.\nBe #1.\nWait."), "mo2st") == [
        "Wait.",
        "Be ﹟1.",
        "Wait.",
    ]
    path = write(tmp_path, "a.csv", "教训,开头,大纲\n要善良。,狐狸跑了。,母鸡、谷仓\n", "gbk")
    options = ReadOptions(encoding="gbk", moral_column="教训")
    assert read_writing_sources(path, "mo2st", options) == ["要善良。#狐狸跑了。#母鸡#谷仓"]


@pytest.mark.parametrize(
    ("name", "text", "task", "message"),
    [
        ("a.csv", "story\nA fox ran.\n", "mo2st", "row 2: no 'moral' column"),
        ("a.csv", "moral,beginning\n,A fox ran.\n", "mo2st", "row 2: empty moral"),
        ("a.jsonl", '{"moral": "Wait.", "outline": [["a"]]}', "mo2st", "line 1: 'outline' must be text"),
        ("a.csv", "moral\nWait.\n", "st2mo", "no 'story' column"),
        ("a.source", "\n", "st2mo", "a.source: empty"),
        ("a.source", "A fox ran.\n</s>\n", "st2mo", "line 2: empty source"),
        ("a.target", "Wait.", "st2mo", "its other half, a.source"),
    ],
)
def test_mistakes_are_explained(tmp_path, name, text, task, message):
    with pytest.raises(UserError, match=message):
        read_writing_sources(write(tmp_path, name, text), task)
