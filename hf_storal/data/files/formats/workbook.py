"""Excel workbooks."""

import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from hf_storal.data.files.columns import is_known
from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.formats.grid import (
    HEADER_SEARCH_ROWS,
    GridRow,
    find_header,
    grid_record,
    header_score,
    rows_below,
)
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Place, Record, Spelled, Unreadable, is_blank
from hf_storal.errors import UserError

_USUAL_WIDTH = 100
_SHEET_ROWS = 1_048_576
_RETYPE = "format the column as Text and type it again"


def records(file: OpenFile, options: ReadOptions) -> Iterator[Record]:
    import openpyxl

    path = file.path
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no text
            book = openpyxl.load_workbook(file.stream(), read_only=True, data_only=True)
        with closing(book):
            yield from _book_records(book, _formulas(file), file, options)
    except UserError:
        raise
    except (
        BadZipFile,
        zlib.error,
        LookupError,
        SyntaxError,
        expat.ExpatError,
        ValueError,
        OverflowError,
        OSError,
    ) as error:
        raise UserError(
            f"not a readable .xlsx workbook ({error}); save it again, with no password", file=str(path)
        ) from None


def _formulas(file: OpenFile) -> dict[str, set[str]]:
    """By each sheet's path, the cells whose formula must have a value. Without one, openpyxl takes them for blank.

    It also passes over a row or a cell that is out of its place, which Excel never writes. That is refused here.
    """
    row, column, cell = 0, (0, ""), dict[str, str]()
    formulas: dict[str, set[str]] = defaultdict(set)

    def check(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, cell
        if tag.endswith("main row"):
            before, row, column = row, int(float(attributes.get("r", row + 1))), (0, "")
            if row <= before:
                raise ValueError(f"row {row} is stored after row {before}")
        elif tag.endswith("main c") and (letters := attributes.get("r", "").rstrip("0123456789")):
            earlier, column, cell = column, (len(letters), letters), attributes
            if column <= earlier or row > _SHEET_ROWS:
                raise ValueError(f"cell {attributes['r']} is out of its place")
        elif tag.endswith("main f"):
            formulas[name].add(cell.get("r", ""))
        elif tag.endswith("main v") and cell.get("t") == "str":  # its result may be the empty text
            formulas[name].discard(cell["r"])

    with ZipFile(file.stream()) as archive:
        for name in (name for name in archive.namelist() if Path(name).match("worksheets/*.xml")):
            row, parser = 0, expat.ParserCreate(namespace_separator=" ")
            parser.StartElementHandler = check
            with archive.open(name) as sheet:
                parser.ParseFile(sheet)
    return formulas


def _book_records(book: Any, formulas: dict[str, set[str]], file: OpenFile, options: ReadOptions) -> Iterator[Record]:
    """The rows of the one visible sheet whose header names the most known columns."""
    tables = []
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible" and (top := list(islice(_rows(sheet, formulas), HEADER_SEARCH_ROWS))):
            header = find_header(top, options)
            tables.append((header_score(header[1], options), sheet, header))
    if not tables:
        return
    score, sheet, header = max(tables, key=lambda table: table[0])
    rivals = [repr(other.title) for other_score, other, _ in tables if other_score >= min(max(score, 1), 2)]
    if len(rivals) > 1:
        raise UserError(
            f"sheets {' and '.join(rivals)} each hold a table; save the one to read on its own", file=str(file.path)
        )
    file.header_row = header[0]
    # A table that was stretched across the sheet has thousands of headers over nothing.
    width = max((place for place, name in enumerate(header[1], 1) if is_known(str(name), options)), default=0)
    for number, names, cells in rows_below(header, _rows(sheet, formulas)):
        used = names[: max(width, len(cells), _USUAL_WIDTH)]
        yield grid_record(Place(str(file.path), number), used, cells, options)


def _rows(sheet: Any, formulas: dict[str, set[str]]) -> Iterator[GridRow]:
    """The filled rows. Columns are placed in the order that they are first filled, so a far one costs no more."""
    places: dict[int, int] = {}
    for number, cells in _stored_rows(sheet, formulas[sheet._worksheet_path]):
        row = {places.setdefault(cell.column, len(places)): _shown(cell) for cell in cells}
        if not all(map(is_blank, row.values())):
            yield number, [row.get(place) for place in range(max(row) + 1)]


def _stored_rows(sheet: Any, formulas: set[str]) -> Iterator[tuple[int, list[Any]]]:
    """Only the cells with a value or a formula."""
    from openpyxl.cell.read_only import EMPTY_CELL

    sheet.reset_dimensions()  # the size that a file claims may be too small, or the whole sheet
    last_stored = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if cells:
            last_stored = number
            stored = (cell for cell in cells if cell is not EMPTY_CELL)
            yield number, [cell for cell in stored if cell.value is not None or cell.coordinate in formulas]
        elif number - last_stored > _SHEET_ROWS:  # openpyxl makes up every row before a far one
            return


def _shown(cell: Any) -> str | Unreadable:
    """A cell as the text that its author saw."""
    value = cell.value
    if value is None:
        return Unreadable("holds a formula with no saved result; open the file in a spreadsheet, and save it again")
    if cell.data_type == "e":
        return Unreadable(f"holds the spreadsheet error {value}; {_RETYPE}", value)
    if isinstance(value, str):
        return value.replace("_x000D_\n", "\n").replace("_x000D_", "\n")  # how Excel stores a carriage return
    if isinstance(value, bool):
        return Spelled(str(value).upper(), value)
    if cell.is_date or "%" in cell.number_format:
        return Unreadable(f"was stored as a date, time or percentage ({value}); {_RETYPE}", value)
    number = f"{value:.15g}"
    shown = number.zfill(len(cell.number_format)) if re.fullmatch("0+", cell.number_format) else number
    return Spelled(number, value) if shown == number else shown
