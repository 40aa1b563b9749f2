"""What CSV files and worksheets share: rows of cells under a header that may not come first."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from hf_storal.data.files.columns import column_key, is_known
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Place, Record, is_blank

HEADER_SEARCH_ROWS = 30
_LONGEST_HEADER = 200

GridRow = tuple[int, Sequence[Any]]  # its number in the file, and its cells


def header_score(cells: Sequence[Any], options: ReadOptions) -> int:
    """How many known columns a row names. Single letters count only beside a longer name."""
    known = {key for key in _keys(cells) if key and is_known(key, options)}
    return len(known) if any(len(key) > 1 for key in known) else 0


def find_header(rows: Sequence[GridRow], options: ReadOptions) -> GridRow:
    """The first row that names the most known columns; if none names any, the first that is about full."""
    best = max(rows, key=lambda row: header_score(row[1], options))
    if header_score(best[1], options):
        return best
    filled = [sum(not is_blank(cell) for cell in cells) for _, cells in rows]
    enough = min(max(max(filled) - 1, 2), max(filled))  # the header of an index is often blank
    return next(row for row, count in zip(rows, filled, strict=True) if count >= enough)


def filled_rows(rows: Iterable[GridRow]) -> Iterator[GridRow]:
    return (row for row in rows if not all(map(is_blank, row[1])))


def rows_below(header: GridRow, rows: Iterable[GridRow]) -> Iterator[tuple[int, Sequence[Any], Sequence[Any]]]:
    """Each data row's number, headers and cells. Where tables were joined, the repeated header takes over."""
    start, names = header
    keys = sorted(filter(None, _keys(names)))
    for number, cells in rows:
        if number <= start:
            continue
        if sorted(filter(None, _keys(cells))) == keys:
            names = cells
        else:
            yield number, names, cells


def grid_record(place: Place, names: Sequence[Any], cells: Sequence[Any], options: ReadOptions) -> Record:
    return Record.of(place, ((name, cell) for name, cell in zip_longest(names, cells) if name is not None), options)


def _keys(cells: Sequence[Any]) -> list[str]:
    return [column_key(cell[:_LONGEST_HEADER]) for cell in cells if isinstance(cell, str)]
