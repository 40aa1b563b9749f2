"""A user's file or folder, or rows that are already loaded, as records. All reading starts here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_storal.data.files.choice_layout import unpack_question
from hf_storal.data.files.columns import column_key
from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.formats import checked_path, parquet, records_of, storal
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Place, Record, is_blank, or_error
from hf_storal.data.files.unread import naming_unread
from hf_storal.errors import UserError

TOP_ROWS = 100

Entry = Record | UserError


class Table:
    """Iterating gives a bad row's error in its place, and raises one that leaves the later rows in doubt.

    Messages call it `name`. The caller has a use for the `wanted` columns, so they are not reported as unread.
    """

    file: OpenFile | None = None
    loaded: Any = None  # a Dataset or dictionaries, in place of a file

    def __init__(self, name: str, options: ReadOptions | None, wanted: Iterable[str]) -> None:
        self.name, self.options, self.wanted = name, options or ReadOptions(), set(map(column_key, wanted))
        self._below_top: Iterator[Entry] | None = None

    @classmethod
    def open(cls, path: str | Path, options: ReadOptions | None = None, wanted: Iterable[str] = ()) -> "Table":
        table = cls(str(path), options, wanted)
        table.file = OpenFile(checked_path(path), table.options.encoding)
        return table

    @classmethod
    def of(
        cls,
        rows: Iterable[Mapping[str, Any]],
        name: str,
        options: ReadOptions | None = None,
        wanted: Iterable[str] = (),
    ) -> "Table":
        table = cls(name, options, wanted)
        table.loaded = rows
        return table

    @cached_property
    def _top(self) -> list[Entry]:
        self._below_top = self._entries()
        return list(islice(self._below_top, TOP_ROWS))

    @property
    def top(self) -> list[Record]:
        """The good rows among the first, which tell what the table holds. The next pass goes on from them."""
        return [_unused(entry) for entry in self._top if isinstance(entry, Record)]

    @property
    def first(self) -> Record:
        if isinstance(first := self._top[0], UserError):
            raise first
        return _unused(first)

    @property
    def features(self) -> Mapping[str, Any]:
        """The columns' types, where they are stored."""
        if self.file and self.file.path.suffix.lower() == ".parquet":
            return parquet.features(self.file, self.options)
        return getattr(self.loaded, "features", {})

    def __iter__(self) -> Iterator[Entry]:
        below, self._below_top = self._below_top, None
        if below is None:
            return self._entries()
        return chain((_unused(entry) if isinstance(entry, Record) else entry for entry in self._top), below)

    def records(self) -> Iterator[Record]:
        """Up to the first bad row, whose error is raised."""
        for entry in self:
            if isinstance(entry, UserError):
                raise entry
            yield entry

    def naming_unread(
        self, records: Iterable[Record], is_spare: Callable[[str], bool] = lambda key: False
    ) -> Iterator[Record]:
        return naming_unread(records, self.name, lambda key: key in self.wanted or is_spare(key))

    def _entries(self) -> Iterator[Entry]:
        name, options = self.name, self.options
        if self.file:
            return _filled(records_of(self.file, options), name, options)
        rows = enumerate(self.loaded, 1)
        return _filled((Record.of(Place(name, number), row.items(), options) for number, row in rows), name, options)


def _unused(record: Record) -> Record:
    """A copy, so that looking at a cell does not count as reading it."""
    return replace(record, used=set(record.used))


def _filled(entries: Iterable[Entry], name: str, options: ReadOptions) -> Iterator[Entry]:
    empty = True
    for entry in entries:
        if isinstance(entry, UserError) or not all(map(is_blank, entry.cells.values())):
            empty = False
            yield entry if isinstance(entry, UserError) else or_error(_unpacked, entry, options)
    if empty:
        raise UserError("empty, with no rows of data", file=name)


def _unpacked(record: Record, options: ReadOptions) -> Record:
    unpacked = unpack_question(storal.unpack_marked(record, options), options)
    return record if unpacked is record else replace(unpacked, given=record.given)
