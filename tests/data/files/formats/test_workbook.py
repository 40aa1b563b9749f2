import datetime

import pytest

from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from tests.data.table_files import CLEAN, HEADER, TABLE, read_pairs, save, workbook, write


def test_a_title_gaps_and_a_notes_sheet_give_the_clean_rows(tmp_path):
    book = workbook([["Fables"], [], [None, *HEADER], [], *([None, *row, "aside"] for row in TABLE)])
    book.create_sheet("Notes", 0).append(["Story", "what happens"])
    assert read_choices(save(book, tmp_path)).to_list() == CLEAN


def test_numbers_read_as_they_were_shown(tmp_path):
    book = workbook([["story", "moral"], ["a", 7], ["b", 42.0], ["c", True], ["d_x000D_\ne", 0.1 + 0.2]])
    book.active["B2"].number_format = "000"
    pairs = read_pairs(save(book, tmp_path))
    assert pairs["moral"] == ["007", "42", "TRUE", "0.3"]
    assert pairs[3]["story"] == "d\ne"


@pytest.mark.parametrize(
    ("cell", "cause"),
    [(datetime.date(2024, 1, 2), "stored as a date"), ("#NAME?", "spreadsheet error"), ("=A2", "no saved result")],
)
def test_a_cell_that_lost_its_text_is_refused_only_if_it_is_used(tmp_path, cell, cause):
    assert len(read_pairs(save(workbook([["story", "moral", "added"], ["s", "m", cell]]), tmp_path))) == 1
    with pytest.raises(UserError, match=f"row 2: 'moral' .*{cause}"):
        read_pairs(save(workbook([["story", "moral"], ["s", cell]]), tmp_path))


def test_two_tables_are_refused_rather_than_one_dropped(tmp_path):
    book = workbook([HEADER, *TABLE])
    book.copy_worksheet(book.active).title = "test"
    with pytest.raises(UserError, match="'Sheet' and 'test' each hold a table"):
        read_choices(save(book, tmp_path))


def test_a_renamed_csv_is_refused(tmp_path):
    with pytest.raises(UserError, match="a.xlsx: not a readable"):
        read_pairs(write(tmp_path, "a.xlsx", "story,moral\ns,m\n"))


def test_a_row_after_a_gap_keeps_its_number(tmp_path):
    book = workbook([["story", "moral"], ["s", "m"]])
    book.active["A5000"] = "no moral"
    with pytest.raises(UserError, match="book.xlsx, row 5000: empty moral"):
        read_pairs(save(book, tmp_path))
