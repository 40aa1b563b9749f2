"""A kind of row, read from one record at a time."""

from collections.abc import Iterable
from typing import Any

from hf_storal.data.files.cells import Record
from hf_storal.data.files.columns import is_answer
from hf_storal.data.files.formats import records_or_errors
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.story import read_story
from hf_storal.errors import UserError


class RowReader:
    """Serves one file. Its methods raise `UserError`, and `read` may be called again after one."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options

    def records(self, path: str) -> Iterable[Record | UserError]:
        return records_or_errors(path, self.options)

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
