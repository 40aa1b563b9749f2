import random

import pytest

from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from tests.data.table_files import CLEAN, HEADER, TABLE, csv_text, read_pairs, write

ROWS = [HEADER, *TABLE]
VARIANTS = {
    "clean.csv": csv_text(ROWS),
    "capitals.CSV": csv_text([[" Story", "MORAL 1", "Moral_2", "moral-3", "Label "], *TABLE]),
    "chinese.csv": csv_text([["故事", "寓意1", "寓意2", "寓意3", "答案"], *TABLE]),
    "traditional.csv": csv_text(
        [["故事內容", "選項A", "選項B", "選項C", "正確答案"], *([*row[:-1], " ABC"[row[-1]]] for row in TABLE)]
    ),
    "semicolons.csv": "sep=;\n" + csv_text(ROWS, delimiter=";"),
    "tabs.tsv": csv_text(ROWS, delimiter="\t"),
    "tabs.txt": csv_text(ROWS, delimiter="\t"),
    "title.csv": csv_text([["Story"], ["Fables, collected", ""], [], *ROWS]),
    "gaps.csv": csv_text([HEADER, [], TABLE[0], [""] * 5, *TABLE[1:], [" "]]),
    "crlf.csv": csv_text(ROWS).replace("\n", "\r\n"),
    "joined.csv": csv_text(ROWS[:2]) + "\ufeff" + csv_text([row[::-1] for row in [HEADER, *TABLE[1:]]]),
    "index.csv": csv_text([["", *HEADER], *([number, *row] for number, row in enumerate(TABLE))]),
    "trailing.csv": csv_text([HEADER, *([*row, ""] for row in TABLE)]),
    "floats.csv": csv_text([HEADER, *([*row[:-1], float(row[-1])] for row in TABLE)]),
    "pasted.csv": csv_text(ROWS).replace("The hare", "The\xa0hare"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_clean_rows(tmp_path, name, encoding):
    assert read_choices(write(tmp_path, name, VARIANTS[name], encoding)).to_list() == CLEAN


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("s,a,b,c,1\nA fox, hungry,a,b,c,1\n", "row 3: the header has 5 cells, but this row has 6"),
        ("s,a,b,c,1\nA fox, hungry,a,b,c,\n", "row 3: the header has 5 cells, but this row has 6"),
        ("A fox, hungry,a,b,c,\ns,a,b,c,1\n", "row 2: the header has 5 cells, but this row has 6"),
        ("s,a,b,1\n", "row 2: the header has 5 cells, but this row has 4"),
        ('s,a,b,c,1\n"open,a,b,c,1\ns,a,b,c,1\n', "row 3: a quotation mark is unclosed"),
        ('"open,a,b,c,1\n"next, story",a,b,c,1\n', "row 2: a quotation mark is unclosed"),
        ("s,a,,c,1\n", "row 2: candidate 2 of 3 is empty"),
        ("\n ,a,b,c,1\n", "row 3: empty story"),
        ("s,a,,,1\n", "row 2: only one candidate"),
        ("s,a,b,,3\n", "row 2: label 3 is out of range"),
        ("", "empty"),
        ("x" * 1_000_001 + ",a,b,c,1\n", "row 2: .*limit is 1,000,000"),
        ("x" * 2_000_001 + ",a,b,c,1\n", "row 2: .*limit of 1,000,000"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_rows_are_named(tmp_path, body, message):
    with pytest.raises(UserError, match=f"bad.csv.*{message}"):
        read_choices(write(tmp_path, "bad.csv", ",".join(HEADER) + "\n" + body))


def test_a_story_past_the_csv_modules_default_limit_is_read(tmp_path):
    assert len(read_pairs(write(tmp_path, "a.csv", "story,moral\n" + "x" * 200_000 + ",m\n"))[0]["story"]) == 200_000


def test_a_repeated_column_is_refused_only_if_it_is_used(tmp_path):
    assert len(read_pairs(write(tmp_path, "a.csv", "story,moral,note,note\ns,m,1,2\n"))) == 1
    with pytest.raises(UserError, match="'moral' appears twice"):
        read_pairs(write(tmp_path, "a.csv", "story,moral,Moral\ns,m,n\n"))


def test_a_missing_header_is_reported_with_what_was_found(tmp_path):
    with pytest.raises(UserError, match=r"no 'moral' column \(found: tale, point\).*--moral_column"):
        read_pairs(write(tmp_path, "a.csv", "tale,point\ns,m\n"))
    with pytest.raises(UserError, match=r"\(found: tale, point\)"):
        read_pairs(write(tmp_path, "a.csv", ",tale,point\n0,s,m\n"))


@pytest.mark.parametrize("stories", [['"Help," he cried.', "Plain."], ['"It never closes.', 'It never opens."']])
def test_quotation_marks_in_an_unquoted_tsv_are_text(tmp_path, stories):
    path = write(tmp_path, "a.tsv", "story\tmoral\n" + "".join(f"{story}\tm\n" for story in stories))
    assert read_pairs(path)["story"] == stories


@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_text_survives_a_round_trip(tmp_path, delimiter):
    rng = random.Random(0)
    pairs = [["x" + "".join(rng.choices("a狐 ,;'\"\n|\\", k=8)) + "y" for _ in range(2)] for _ in range(200)]
    path = write(tmp_path, "a.csv", csv_text([["story", "moral"], *pairs], delimiter=delimiter))
    assert [list(row.values()) for row in read_pairs(path)] == pairs
