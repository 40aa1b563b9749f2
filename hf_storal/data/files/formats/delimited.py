"""CSV, TSV and lines of text. The csv module keeps every cell as text, so "None" and "007" survive."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, Literal

from hf_storal.data.files import documents
from hf_storal.data.files.columns import NAMES, PLAIN_TEXT, column_key, find_column
from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.formats import json_files
from hf_storal.data.files.formats.grid import (
    HEADER_SEARCH_ROWS,
    GridRow,
    filled_rows,
    find_header,
    grid_record,
    header_score,
    rows_below,
)
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import MAX_CHARACTERS, MAX_COLUMNS, Place, Record, is_blank
from hf_storal.errors import UserError

HEADER_LINE_CHARACTERS = 10_000

_DELIMITERS = ",\t;|"
_QUOTING_ADVICE = 'put a cell that holds {!r} or a line break in quotes, and write " inside it as ""'


def records(file: OpenFile, options: ReadOptions) -> Iterator[Record | UserError]:
    path, head = file.path, first_lines(file)
    if not head:
        return
    delimiter, known_columns = find_delimiter(head, "," if path.suffix.lower() == ".csv" else "\t", options)
    # Spreadsheets quote tab-separated cells; scripts don't, and a story may well open with a quotation mark.
    quoted = delimiter != "\t" or _is_well_quoted(file)
    rows = filled_rows(_parse(path, file.lines(), delimiter, quoted))
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        return
    header = find_header(top, options)
    file.header_row = header[0]
    for number, cells in top:
        if number <= header[0] and isinstance(cells[0], UserError):  # it may be the real header
            raise cells[0]
    first: tuple[Place, int] | None = None
    for number, names, cells in rows_below(header, chain(top, rows)):
        place = Place(str(path), number)
        if isinstance(cells[0], UserError):
            yield cells[0]
        # Without a known column, the missing header is the better thing to report.
        elif known_columns and _is_ragged(names, cells, first[1] if first else len(cells), options):
            yield _ragged(place, len(cells), len(names), delimiter)
        elif first and len(cells) < first[1] > len(names):
            raise _ragged(*first, len(names), delimiter)
        else:
            first = first or (place, len(cells))
            yield grid_record(place, names, cells, options)


def first_lines(file: OpenFile) -> list[str]:
    return list(islice((line for line in file.lines() if line.strip()), HEADER_SEARCH_ROWS))


def find_delimiter(lines: Sequence[str], usual: str, options: ReadOptions) -> tuple[str, int]:
    """The delimiter under which some line names the most known columns, and how many that is."""

    def score(delimiter: str) -> int:
        return max(header_score(line[:HEADER_LINE_CHARACTERS].split(delimiter), options) for line in lines)

    delimiter = max(usual + _DELIMITERS, key=score)
    return delimiter, score(delimiter)


def _parse(path: Path, lines: Iterable[str], delimiter: str, quoted: bool) -> Iterator[GridRow]:
    """Rows, numbered as a spreadsheet shows them. A bad row that surely ends with its line has one cell: its error."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CHARACTERS))
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    last_line = ""
    remembered = ((last_line := line) for line in lines)
    reader = csv.reader(remembered, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    for number in count(1):
        lines_before = reader.line_num
        try:
            cells: list[Any] = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cause = f"a quotation mark is unclosed or stray; {_QUOTING_ADVICE.format(delimiter)}"
            if "field limit" in str(error):  # csv has one error for every cause
                cause = f"a cell is past the limit of {MAX_CHARACTERS:,} characters, or its quotation mark is unclosed"
            cells = [Place(str(path), number).error(cause)]
            if reader.line_num > lines_before + 1 or last_line.count('"') % 2:
                raise cells[0] from None
        if len(cells) > MAX_COLUMNS:
            cells = [Place(str(path), number).error(f"more than {MAX_COLUMNS:,} columns")]
        yield number, cells


def _is_well_quoted(file: OpenFile) -> bool:
    """Whether a tab-separated file's quotes all close, each within its own cell."""
    try:
        rows = _parse(file.path, file.lines(), "\t", quoted=True)
        return not any(
            isinstance(cell, UserError) or ("\t" in cell and "\n" in cell and cell.count("\t") >= len(cells) - 1 > 0)
            for _, cells in rows
            for cell in cells
        )
    except UserError:
        return False


def _is_ragged(names: Sequence[str], cells: Sequence[str], usual_width: int, options: ReadOptions) -> bool:
    """Whether cells may have slid into the wrong columns. Only empty ones at a row's end may come or go."""
    if len(cells) > len(names):
        return len(cells) != usual_width or not all(map(is_blank, cells[len(names) :]))
    return find_column("class", [column_key(name) for name in names[len(cells) :]], options) is not None


def _ragged(place: Place, cells: int, columns: int, delimiter: str) -> UserError:
    advice = _QUOTING_ADVICE.format(delimiter) if cells > columns else "keep a cell for every column, even if empty"
    return place.error(f"the header has {columns} cells, but this row has {cells}; {advice}")


def text_records(file: OpenFile, options: ReadOptions) -> Iterator[Record | UserError]:
    """A .txt file: one text a line, unless it is a document, or a table or JSON Lines under another name."""
    head = first_lines(file)
    if not head:
        return
    # A one-column sheet saved as text starts with its header.
    header = head[0] if column_key(head[0][:100]) in NAMES["story"] + NAMES["moral"] else None
    if head[0].lstrip().startswith('{"'):
        yield from json_files.records(file, options)
    elif _is_table(head, options):
        yield from records(file, options)
    elif options.split == "line" or (not options.split and (header or documents.is_a_text_a_line(file))):
        for number, line in enumerate(file.lines(), 1):
            if line != header and not line.isspace():
                yield Record(Place(str(file.path), number, "line"), (PLAIN_TEXT,), {PLAIN_TEXT: line})
    else:
        yield from documents.records(file, options)


def _is_table(head: list[str], options: ReadOptions) -> bool:
    """Prose has commas, and may use a word like "story" between them, so only tabs may follow a title."""
    return (
        find_delimiter(head[:1], "\t", options)[1] > 1
        or any(header_score(line[:HEADER_LINE_CHARACTERS].split("\t"), options) > 1 for line in head)
        or all("\t" in line.strip() for line in head)
    )
