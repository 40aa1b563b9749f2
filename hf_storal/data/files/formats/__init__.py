"""Any supported file as a stream of records."""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from hf_storal.data.files import documents
from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.formats import delimited, json_files, parquet, storal, workbook
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Record
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_values

# A reader yields the error of a row that it can read past, and raises any other.
_READERS: dict[str, Callable[[OpenFile, ReadOptions], Iterator[Record | UserError]]] = {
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
TABLE_SUFFIXES = tuple(_READERS)
_READERS |= {suffix: documents.records for suffix in documents.FORMATS if suffix not in _READERS}
_SIGNATURES = {b"PK\x03\x04": ".xlsx", b"PAR1": ".parquet"}
_JSON_START = re.compile(r'\s*[\[{]\s*([\[{"]|$)')


def checked_path(path: str | Path) -> Path:
    path = Path(path)
    if path.is_dir():
        return path
    if not path.is_file():
        raise UserError("no such file", file=str(path))
    if path.suffix.lower() not in _READERS:
        raise UserError(f"cannot read this type of file; save it as one of {', '.join(_READERS)}", file=str(path))
    if not path.stat().st_size:
        raise UserError("the file is empty", file=str(path))
    return path


def suffix_by_content(path: Path, options: ReadOptions) -> str:
    """For rows that came through a pipe, and so have no name."""
    file = OpenFile(path, options.encoding)
    if suffix := _SIGNATURES.get(file.stream().read(4)):
        return ".docx" if suffix == ".xlsx" and b"word/document.xml" in file.stream().read() else suffix
    head = delimited.first_lines(file)[:1] if path.stat().st_size else []
    if head and _JSON_START.match(head[0]):
        return ".json"
    if head and head[0].lstrip().lower().startswith(("<!doctype html", "<html")):
        return ".html"
    return ".csv" if head and delimited.find_delimiter(head, ",", options)[1] else ".txt"


def records_of(file: OpenFile, options: ReadOptions) -> Iterator[Record | UserError]:
    if file.path.is_dir():
        return documents.folder_records(file.path, options)
    return _READERS[file.path.suffix.lower()](file, options)


def digest_of(file: OpenFile) -> str:
    """Of all that the texts of its records depend on."""
    if file.path.is_dir():
        paths, _ = documents.folder.documents_in(file.path, documents.FORMATS)
        return digest_values(digest_of(OpenFile(path)) for path in paths)
    suffix = file.path.suffix
    texts = OpenFile(file.path.with_suffix(".source")) if suffix == ".target" else file
    return digest_values([suffix, hashlib.file_digest(texts.stream(), "sha256").hexdigest()])
