"""Rows of any shape to JSON Lines, CSV or Excel, a row at a time. Users' text stays text in each."""

import codecs
import contextlib
import csv
import json
import logging
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

from hf_storal.data.files.row_record import MAX_COLUMNS
from hf_storal.errors import UserError
from hf_storal.store.output_file import OutputFile

logger = logging.getLogger(__name__)

OutputRows = Iterable[Mapping[str, Any]]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
OWN_PREFIX = "storal_"  # on a key of ours, where the user keeps a column of its name
EXCEL = ".xlsx"
EXCEL_ROWS = 1_048_575  # below the header
EXCEL_CHARACTERS = 32_767
EXCEL_WHOLE_NUMBERS = 10**15  # from here on it drops digits
NARROWEST, WIDEST = 8, 60  # a column, in characters. A longer text wraps
ROWS_MEASURED = 50

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_NOT_WRITTEN = (".xls", ".ods", ".parquet")  # JSON Lines under such a name would pass for a damaged file
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
# What XML can't hold is written as _xHHHH_, and so is an underscore that would be taken for the start of that.
_NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Percentage(float):
    """A probability for people, which a table shows as a whole percentage."""

    def __str__(self) -> str:
        return f"{self:.0%}"


def is_table(output: OutputFile | None) -> bool:
    return output is not None and output.path.suffix.lower() in (*_DELIMITERS, EXCEL)


def write_rows(output: OutputFile | None, rows: OutputRows, columns: Sequence[str]) -> None:
    """To a locked file, which is replaced only once the last row is written; or for `None`, JSON Lines to stdout."""
    if output is None:
        for row in rows:
            print(_json_line(row).decode(), end="", flush=True, file=sys.stdout)
        return
    with output.writing() as file:
        write_to(file, output.path, rows, columns)


def write_to(file: BinaryIO, name: Path, rows: OutputRows, columns: Sequence[str]) -> None:
    """In the format of the name's suffix: `.csv`, `.tsv`, `.xlsx`, or else JSON Lines.

    Rows are dictionaries of JSON values, and may come slowly. In a table, whose header is `columns`, a row may lack
    some, and a list or object is its JSON text.
    """
    suffix = name.suffix.lower()
    table = chain([columns], ([_flat(row.get(column)) for column in columns] for row in rows))
    if suffix == EXCEL:
        _write_workbook(file, table, str(name))
    elif suffix in _DELIMITERS:
        # Without a byte-order mark, Excel reads the file in the system's own encoding.
        text = codecs.getwriter("utf-8-sig")(file, "backslashreplace")
        csv.writer(text, delimiter=_DELIMITERS[suffix]).writerows(map(partial(map, as_csv_cell), table))
    else:
        file.writelines(map(_json_line, rows))


def under_own_names(row: Mapping[str, Any]) -> dict[str, Any]:
    """A written row, in which our keys have their names back from the user's columns."""
    renamed = sorted((key for key in row if isinstance(key, str) and key.startswith(OWN_PREFIX)), key=len)
    return {**row, **{key.replace(OWN_PREFIX, ""): row[key] for key in renamed}}


def as_csv_cell(value: Any) -> Any:
    """CSV has no types, so only an apostrophe stops a spreadsheet from running a text as a formula."""
    value = str(value) if isinstance(value, Percentage) else value
    is_formula = isinstance(value, str) and value.startswith(FORMULA_STARTS) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def as_before_csv(text: str) -> str:
    """Without the apostrophe that `as_csv_cell` gave it."""
    return text[1:] if text[1:] and as_csv_cell(text[1:]) == text else text


def check_size(output: OutputFile | None, rows: int, columns: int) -> None:
    if output and output.path.suffix.lower() == EXCEL and (rows > EXCEL_ROWS or columns > MAX_COLUMNS):
        raise UserError(
            f"a sheet holds {EXCEL_ROWS:,} rows of {MAX_COLUMNS:,} columns, "
            f"not {rows:,} of {columns:,}; write .csv or .jsonl",
            file=str(output.path),
        )


def checked_output(path: str | Path | None, inputs: Iterable[str | Path]) -> OutputFile | None:
    """Before the slow part. None stands for stdout."""
    if output := OutputFile.named(path):
        if output.path.suffix.lower() in _NOT_WRITTEN:
            raise UserError(
                "cannot write this type of file; end --output with .jsonl, .csv, .tsv or .xlsx", file=str(path)
            )
        output.check(inputs)
    return output


def _json_line(row: Mapping[str, Any]) -> bytes:
    # Half of a surrogate pair, which JSON allows and UTF-8 doesn't, goes back to its escape.
    return (json.dumps(row, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _cell_text(value: str, name: str, number: int) -> str:
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(units := text.encode("utf-16-le")) > 2 * EXCEL_CHARACTERS:  # Excel counts an emoji twice
        logger.warning("%s, row %d: a text was cut to the %d characters of a cell", name, number, EXCEL_CHARACTERS)
        return units[: 2 * EXCEL_CHARACTERS].decode("utf-16-le", "ignore")
    return text


def _width(value: Any) -> int:
    """A Chinese character is as wide as two letters. A narrow column rounds a long decimal, and keeps its value."""
    text = "" if value is None or isinstance(value, float) else str(value)[: WIDEST + 1]
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _write_workbook(file: BinaryIO, table: Iterator[Sequence[Any]], name: str) -> None:
    import openpyxl
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.writer.excel import ExcelWriter

    book = openpyxl.Workbook(write_only=True)
    book.properties.creator = "hf-storal"
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"

    bold, wrapped = Font(bold=True), Alignment(wrap_text=True)

    def cell(value: Any, number: int) -> Any:
        is_text = isinstance(value, str) or (isinstance(value, int) and abs(value) >= EXCEL_WHOLE_NUMBERS)
        if not (is_text or isinstance(value, Percentage)):
            return value
        made = openpyxl.cell.WriteOnlyCell(sheet, _cell_text(str(value), name, number) if is_text else round(value, 2))
        if is_text:
            made.data_type = "s"  # openpyxl takes "=1" for a formula, and "#N/A" for an error
            made.quotePrefix = str(value).startswith(FORMULA_STARTS)  # so would Excel, once the cell is edited
        else:
            made.number_format = "0%"
        if number == 1:
            made.font = bold
        if _width(value) > NARROWEST:
            made.alignment = wrapped
        return made

    try:
        top = list(islice(table, ROWS_MEASURED))
        for place, column in enumerate(zip(*top, strict=True), 1):
            width = min(max(NARROWEST, *map(_width, column)), WIDEST)
            sheet.column_dimensions[get_column_letter(place)].width = width + 2
        for number, values in enumerate(chain(top, table), 1):
            sheet.append([cell(value, number) for value in values])
        # book.save would leave the archive open after a failure, to complain when it is collected.
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).write_data()
    except BaseException:
        with contextlib.suppress(Exception):
            sheet.close()  # or its open XML elements complain when they are collected
        raise
