"""Any supported file, or rows already in memory, as a stream of records."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_storal.data.files.choice_layout import unpack_question
from hf_storal.data.files.formats import delimited, json_files, parquet, storal, workbook
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Place, Record, is_blank, or_error
from hf_storal.errors import UserError

# A reader yields the error of a row that it can read past, and raises any other.
_READERS: dict[str, Callable[[Path, ReadOptions], Iterator[Record | UserError]]] = {
    ".csv": delimited.records,
    ".tsv": delimited.records,
    ".txt": delimited.text_records,
    ".xlsx": workbook.records,
    ".json": json_files.records,
    ".jsonl": json_files.records,
    ".ndjson": json_files.records,
    ".parquet": parquet.records,
    ".source": storal.line_pair_records,
    ".target": storal.line_pair_records,
}
SUFFIXES = tuple(_READERS)
_SIGNATURES = {b"PK\x03\x04": ".xlsx", b"PAR1": ".parquet"}
_JSON_START = re.compile(r'\s*[\[{]\s*([\[{"]|$)')


def checked_path(path: str | Path) -> Path:
    path = Path(path)
    if not path.is_file():
        raise UserError(f"{'a folder, not a file' if path.is_dir() else 'no such file'}", file=str(path))
    if path.suffix.lower() not in _READERS:
        raise UserError(f"cannot read this type of file; save it as one of {', '.join(SUFFIXES)}", file=str(path))
    if not path.stat().st_size:
        raise UserError("the file is empty", file=str(path))
    return path


def suffix_by_content(path: Path, options: ReadOptions) -> str:
    """For rows that came through a pipe, and so have no name."""
    with path.open("rb") as file:
        if suffix := _SIGNATURES.get(file.read(4)):
            return suffix
    head = delimited.first_lines(path, options.encoding)[:1] if path.stat().st_size else []
    if head and _JSON_START.match(head[0]):
        return ".json"
    return ".csv" if head and delimited.find_delimiter(head, ",", options)[1] else ".txt"


def file_records(path: str | Path, options: ReadOptions) -> Iterator[Record]:
    return _strictly(records_or_errors(path, options))


def records_or_errors(path: str | Path, options: ReadOptions) -> Iterator[Record | UserError]:
    """A bad row's error stands in its place. One that leaves the later rows in doubt is raised."""
    path = checked_path(path)
    return _filled(_READERS[path.suffix.lower()](path, options), str(path), options)


def memory_records(rows: Iterable[Mapping[str, Any]], name: str, options: ReadOptions) -> Iterator[Record]:
    records = (Record.of(Place(name, number), row.items(), options) for number, row in enumerate(rows, 1))
    return _strictly(_filled(records, name, options))


def _strictly(records: Iterable[Record | UserError]) -> Iterator[Record]:
    for record in records:
        if isinstance(record, UserError):
            raise record
        yield record


def _filled(records: Iterable[Record | UserError], name: str, options: ReadOptions) -> Iterator[Record | UserError]:
    empty = True
    for record in records:
        if isinstance(record, UserError) or not all(map(is_blank, record.cells.values())):
            empty = False
            yield record if isinstance(record, UserError) else or_error(_unpacked, record, options)
    if empty:
        raise UserError("empty, with no rows of data", file=name)


def _unpacked(record: Record, options: ReadOptions) -> Record:
    unpacked = unpack_question(storal.unpack_marked(record, options), options)
    return record if unpacked is record else replace(unpacked, given=record.given)
