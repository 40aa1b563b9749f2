"""A kind of row, read from one record at a time, and a whole file of them checked before any slow work begins."""

import contextlib
import hashlib
import json
import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, cast

from hf_storal.data.files.columns import column_key, is_answer
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Place, Record, kept_cells, or_error
from hf_storal.data.files.story import read_story
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.store.digests import digested
from hf_storal.store.replacing import naming_failures

logger = logging.getLogger(__name__)

_BYTES_IN_MEMORY = 1 << 20
_ROWS_BETWEEN_REPORTS = 100_000


class RowReader:
    """Serves one file. Its methods raise `UserError`, and `read` may be called again after one."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options

    def records(self, table: Table) -> Iterable[Record | UserError]:
        return table

    def split(self, record: Record) -> list[Record]:
        """A record for each row that this one holds."""
        return [record]

    def read(self, record: Record) -> dict[str, Any]:
        raise NotImplementedError

    def is_spare(self, key: str) -> bool:
        """Whether a column is left unread on purpose."""
        return False

    def finish(self) -> None:
        """After the last row, refuse what only the whole file shows."""


class StoryReader(RowReader):
    def read(self, record: Record) -> dict[str, Any]:
        return {"story": read_story(record, self.options)}

    def is_spare(self, key: str) -> bool:
        return is_answer(key)


class InputRow(NamedTuple):
    place: Place
    number: int  # from 1, counting bad rows too
    fields: dict[str, Any]  # what the reader made of it
    kept: dict[str, Any]  # the user's own cells, and a document's file and title


BadRowHandler = Callable[[UserError, InputRow], None]  # the row has no `fields`, and the cells that could be read


class CheckedRows:
    """The good rows, in a temporary file: memory stays flat, and later changes to the user's file don't reach them.

    `on_bad_row` gets each bad row's error, and may raise it.
    """

    def __init__(self, table: Table, reader: RowReader, keep: Sequence[str], on_bad_row: BadRowHandler) -> None:
        self.count = 0
        self.fields: set[str] = set()  # those that some row has a value for
        self.kept: dict[str, None] = {}  # the columns that some row keeps, in order
        digest = hashlib.sha256()
        with naming_failures(tempfile.gettempdir()), contextlib.ExitStack() as on_failure:
            self._file = on_failure.enter_context(tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY))
            for row in _good_rows(table, reader, keep, on_bad_row):
                self._file.write(json.dumps(row).encode() + b"\n")
                content = json.dumps([row.number, digested(row.fields), row.kept], ensure_ascii=False)
                digest.update(content.encode("utf-8", "backslashreplace"))
                self.count += 1
                self.kept |= dict.fromkeys(row.kept)
                self.fields.update(name for name, value in row.fields.items() if value is not None)
            self._file.flush()
            on_failure.pop_all()
        self.digest = digest.hexdigest()  # of all but the file's name

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[InputRow]:
        """One pass at a time."""
        self._file.seek(0)
        for line in self._file:
            place, *rest = json.loads(line)
            yield InputRow(Place(*place), *rest)

    def close(self) -> None:
        self._file.close()


def _good_rows(table: Table, reader: RowReader, keep: Sequence[str], on_bad_row: BadRowHandler) -> Iterator[InputRow]:
    number, missing, kept_keys = 0, dict.fromkeys(keep), set(map(column_key, keep))
    name, last_good = table.name, None
    whole = cast(Record, None)  # the record that the latest part came from

    def report(error: UserError, *records: Record) -> None:
        place = getattr(error, "place", None) or Place(name, error.row or number)
        cells = or_error(kept_cells, keep, *records)
        names = records[0].names if records else {}
        on_bad_row(error, InputRow(place, number, {}, names | (cells if isinstance(cells, dict) else {})))

    def parts() -> Iterator[Record]:
        nonlocal number, whole
        for record in reader.records(table):
            found = record if isinstance(record, UserError) else or_error(reader.split, record)
            if isinstance(found, UserError):
                number += 1
                report(found, *([record] if isinstance(record, Record) else []))
            elif isinstance(record, Record):
                whole = record
                yield from found

    for part in table.naming_unread(parts(), lambda key: key in kept_keys or reader.is_spare(key)):
        number += 1
        try:
            kept = kept_cells(keep, whole, part)
            fields = reader.read(part)
        except UserError as error:
            report(error, whole, part)
            continue
        missing, last_good = {column: None for column in missing if column not in kept}, whole
        yield InputRow(part.place, number, fields, whole.names | {column: kept.get(column) for column in keep})
        if number % _ROWS_BETWEEN_REPORTS == 0:
            logger.info("%s: %s rows checked", name, f"{number:,}")
    if last_good:
        reader.finish()
        if missing:
            raise UserError(
                f"no column {next(iter(missing))!r} to keep (found: {last_good.listed_headers()})", file=name
            )
