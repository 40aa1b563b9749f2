"""Files that are huge in one way are read or refused, without a hang or a traceback."""

import json
import zipfile

import pytest
from openpyxl.styles import Font

from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from tests.data.table_files import CLEAN, HEADER, TABLE, convert_rows, csv_text, read_stories, save, workbook, write

LONG = "a fox ran " * 300_000
DEEP = "[" * 5000 + "]" * 5000


def table(candidates):
    return csv_text([["story", "candidates"], ["s", candidates]])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", LONG, "line 1: .* the limit is 1,000,000"),
        ("a.txt", "a\t" * 20_000, "row 1: more than 16,384 columns"),
        ("a.csv", "story\n" + "a," * 20_000, "row 2: more than 16,384 columns"),
        ("a.csv", f"story\n{LONG}", "row 2: a cell is past the limit"),
        ("a.csv", table(DEEP), "row 2: 'candidates' must be a list"),
        ("a.csv", table(f"[1, 0x{'f' * 5000}]"), "row 2: 'candidates' (must be a list|holds a number)"),
        ("a.jsonl", f'{{"story": "{LONG}"}}', "line 1: .* the limit is 1,000,000"),
        ("a.jsonl", f'{{"story": {DEEP}}}', "line 1: broken JSON"),
        ("a.jsonl", f'{{"story": {DEEP[4500:-4500]}}}', "line 1: 'story' must be text"),
        ("a.jsonl", f'{{"story": {"9" * 5000}}}', "line 1: broken JSON"),
        ("a.jsonl", "{" + '"k": 1, ' * 20_000 + '"story": "s"}', "line 1: more than 16,384 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_too_large_is_refused(tmp_path, name, text, cause):
    with pytest.raises(UserError, match=f"{name}, {cause}"):
        read_stories(write(tmp_path, name, text))


def test_a_line_of_empty_objects_is_refused_without_decoding_each(tmp_path, monkeypatch):
    monkeypatch.delattr(json.JSONDecoder, "raw_decode")
    with pytest.raises(UserError, match="a.jsonl: empty, with no rows"):
        read_choices(write(tmp_path, "a.jsonl", "{}" * 1_250_000))


def test_an_integer_too_long_to_print_is_refused():
    with pytest.raises(UserError, match="row 1: 'label' holds a number that is too long"):
        convert_rows([CLEAN[0] | {"label": 10**5000}], "rows")


def test_far_cells_of_a_workbook_are_passed_over(tmp_path):
    book = workbook([HEADER, *TABLE])
    for row in [*range(1, 200), 1_048_576]:
        book.active.cell(row, 16_384).font = Font(bold=True)
    book.active["XFC2"] = "aside"
    assert read_choices(save(book, tmp_path)).to_list() == CLEAN


def edited_workbook(folder, old, new):
    path = folder / "edited.xlsx"
    with zipfile.ZipFile(save(workbook([HEADER, *TABLE]), folder)) as source, zipfile.ZipFile(path, "w") as copy:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return path


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'<row r="2"', b'<row r="7"', "row 3 is stored after row 7"),
        (b'r="A2"', b'r="F2"', "cell B2 is out of its place"),
        (b'<row r="4"', b'<row r="3000000"', "cell A4 is out of its place"),
    ],
)
def test_a_workbook_that_would_lose_a_row_or_a_cell_is_refused(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=cause):
        read_choices(edited_workbook(tmp_path, old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'ref="A1:E4"', b'ref="A1:XFD1048576"'),
        (b'ref="A1:E4"', b'ref="A1:A1"'),
        (b"</sheetData>", b'<row r="9999999999"/></sheetData>'),
    ],
)
def test_a_workbook_may_claim_any_size(tmp_path, old, new):
    path = edited_workbook(tmp_path, old, new)
    assert read_choices(path).to_list() == CLEAN


def test_a_formula_whose_saved_result_is_empty_is_a_blank_cell(tmp_path):
    path = edited_workbook(tmp_path, b'<c r="D3" t="inlineStr"></c>', b'<c r="D3" t="str"><f>""</f><v></v></c>')
    assert read_choices(path).to_list() == CLEAN
