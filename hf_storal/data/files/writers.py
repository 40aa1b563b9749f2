"""Rows of any shape to JSON Lines, CSV or Excel, a row at a time. Users' text stays text in each."""

import contextlib
import csv
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_storal.data.files.cells import MAX_CHARACTERS, MAX_COLUMNS
from hf_storal.errors import UserError
from hf_storal.store.replacing import replacing

logger = logging.getLogger(__name__)

Rows = Iterable[Mapping[str, Any]]

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
OWN_PREFIX = "storal_"  # on a key of ours, where the user keeps a column of its name
EXCEL = ".xlsx"
EXCEL_ROWS = 1_048_575  # below the header
EXCEL_CHARACTERS = 32_767
EXCEL_WHOLE_NUMBERS = 10**15  # from here on it drops digits

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_NOT_WRITTEN = (".xls", ".ods", ".parquet")  # JSON Lines under such a name would pass for a damaged file
_NUMBER = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
# What XML can't hold is written as _xHHHH_, and so is an underscore that would be taken for the start of that.
_NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_CREATOR = "hf-storal"
_LONGEST_FIRST_LINE = 100 * MAX_CHARACTERS


def is_table(path: str | Path | None) -> bool:
    return path is not None and Path(path).suffix.lower() in (*_DELIMITERS, EXCEL)


def write_rows(path: str | Path | None, rows: Rows, columns: Sequence[str], scratch: Path | None = None) -> None:
    """Write rows in the format of the file's suffix. The file is replaced only once the last row is written.

    Args:
        path: A `.csv`, `.tsv` or `.xlsx` file. Any other gets JSON Lines, as stdout does for `None`.
        rows: Dictionaries of JSON values, which may come slowly. In a table, a list or object is its JSON text.
        columns: A table's header. A row may lack some of these.
        scratch: The folder for the unfinished file, on the same disk. By default the file's own.

    Example:
        ```python
        write_rows("morals.xlsx", [{"id": "007", "moral": "Keep going."}], ["id", "moral"])
        ```
    """
    if path is None:
        for row in rows:
            print(_json_line(row).decode(), end="", flush=True, file=sys.stdout)
        return
    suffix = Path(path).suffix.lower()
    table = chain([columns], ([_flat(row.get(column)) for column in columns] for row in rows))
    with replacing(path, scratch) as unfinished:
        if suffix == EXCEL:
            _write_workbook(unfinished, table, str(path))
        elif suffix in _DELIMITERS:
            # Without a byte-order mark, Excel reads the file in the system's own encoding.
            with unfinished.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
                csv.writer(file, delimiter=_DELIMITERS[suffix]).writerows(map(partial(map, as_csv_cell), table))
        else:
            with unfinished.open("wb") as lines:
                lines.writelines(map(_json_line, rows))


def under_own_names(row: Mapping[str, Any]) -> dict[str, Any]:
    """A written row, in which our keys have their names back from the user's columns."""
    renamed = sorted((key for key in row if isinstance(key, str) and key.startswith(OWN_PREFIX)), key=len)
    return {**row, **{key.replace(OWN_PREFIX, ""): row[key] for key in renamed}}


def as_csv_cell(value: Any) -> Any:
    """CSV has no types, so only an apostrophe stops a spreadsheet from running a text as a formula."""
    is_formula = isinstance(value, str) and value.startswith(FORMULA_STARTS) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def check_size(path: str | Path | None, rows: int, columns: int) -> None:
    if path and Path(path).suffix.lower() == EXCEL and (rows > EXCEL_ROWS or columns > MAX_COLUMNS):
        raise UserError(
            f"{path}: a sheet holds {EXCEL_ROWS:,} rows of {MAX_COLUMNS:,} columns, not {rows:,} of {columns:,}; "
            "write .csv or .jsonl"
        )


def check_replaceable(
    path: str | Path, inputs: Iterable[str | Path], is_ours: Callable[[dict[str, Any]], bool], what: str
) -> None:
    """Before the slow part: `path` can be written, and is new, or begins with a row that `is_ours`, one of `what`."""
    path = Path(path)
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"{path}: --output needs a file's name, in a folder that exists")
    if path.suffix.lower() in _NOT_WRITTEN:
        raise UserError(f"{path}: cannot write this type of file; end --output with .jsonl, .csv, .tsv or .xlsx")
    if not path.is_file() or not path.stat().st_size:
        return
    if any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise UserError(f"{path} is an input; choose another --output")
    if not is_ours(_first_row(path)):
        raise UserError(f"{path} exists and holds no {what} as hf-storal left them; choose another --output")


def _json_line(row: Mapping[str, Any]) -> bytes:
    # Half of a surrogate pair, which JSON allows and UTF-8 doesn't, goes back to its escape.
    return (json.dumps(row, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _write_workbook(path: Path, table: Iterable[Sequence[Any]], name: str) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    book.properties.creator = _CREATOR
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"

    def cell(value: Any, number: int) -> Any:
        if not (isinstance(value, str) or (isinstance(value, int) and abs(value) >= EXCEL_WHOLE_NUMBERS)):
            return value
        text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        if len(units := text.encode("utf-16-le")) > 2 * EXCEL_CHARACTERS:  # Excel counts an emoji twice
            logger.warning("%s, row %d: a text was cut to the %d characters of a cell", name, number, EXCEL_CHARACTERS)
            text = units[: 2 * EXCEL_CHARACTERS].decode("utf-16-le", "ignore")
        made = openpyxl.cell.WriteOnlyCell(sheet, text)
        made.data_type = "s"  # openpyxl takes "=1" for a formula, and "#N/A" for an error
        made.quotePrefix = text.startswith(FORMULA_STARTS)  # so would Excel, once the cell is edited
        return made

    try:
        for number, values in enumerate(table, 1):
            sheet.append([cell(value, number) for value in values])
    except BaseException:
        with contextlib.suppress(Exception):
            sheet.close()  # or its open XML elements complain when they are collected
        raise
    book.save(path)


def _first_row(path: Path) -> dict[str, Any]:
    """Of a file as it was written here; otherwise empty."""
    with contextlib.suppress(ValueError, RecursionError), path.open("rb") as file:
        if file.read(2) == b'{"':  # whatever the suffix, since earlier versions wrote nothing else
            return dict(json.loads(b'{"' + file.readline(_LONGEST_FIRST_LINE)))
    with contextlib.suppress(Exception):  # any file at all may be here, and openpyxl has an error for each
        header, first = _workbook_top(path) if path.suffix.lower() == EXCEL else _delimited_top(path)
        return dict(zip(header, chain(first, [None] * len(header)), strict=False))
    return {}


def _delimited_top(path: Path) -> list[Any]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARACTERS))
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(islice(csv.reader(file, delimiter=_DELIMITERS[path.suffix.lower()]), 2))


def _workbook_top(path: Path) -> list[Any]:
    import openpyxl

    with contextlib.closing(openpyxl.load_workbook(path, read_only=True)) as book:
        is_untouched = book.properties.creator == _CREATOR and not book.properties.lastModifiedBy
        return list(islice(book.active.values, 2)) if is_untouched and len(book.sheetnames) == 1 else []
