"""A .txt file: one text a line, unless it is a table or JSON Lines under another name."""

from collections.abc import Iterator
from pathlib import Path

from hf_storal.data.files.cells import Place, Record
from hf_storal.data.files.columns import NAMES, PLAIN_TEXT, column_key
from hf_storal.data.files.decoding import read_lines
from hf_storal.data.files.formats import delimited, json_files
from hf_storal.data.files.formats.grid import header_score
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.errors import UserError


def records(path: Path, options: ReadOptions) -> Iterator[Record | UserError]:
    head = delimited.first_lines(path, options.encoding)
    if not head:
        return
    if head[0].lstrip().startswith('{"'):
        yield from json_files.records(path, options)
    elif _is_table(head, options):
        yield from delimited.records(path, options)
    else:
        # A one-column sheet saved as text starts with its header.
        header = head[0] if column_key(head[0][:100]) in NAMES["story"] + NAMES["moral"] else None
        for number, line in enumerate(read_lines(path, options.encoding), 1):
            if line != header:
                yield Record(Place(str(path), number, "line"), (PLAIN_TEXT,), {PLAIN_TEXT: line})


def _is_table(head: list[str], options: ReadOptions) -> bool:
    """Prose has commas, and may use a word like "story" between them, so only tabs may follow a title."""
    return (
        delimited.find_delimiter(head[:1], "\t", options)[1] > 1
        or any(header_score(line[: delimited.HEADER_LINE_CHARACTERS].split("\t"), options) > 1 for line in head)
        or all("\t" in line.strip() for line in head)
    )
