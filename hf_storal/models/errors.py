"""Kept apart from the package's own error, because these files also run without the package."""

import contextlib
from collections.abc import Iterator
from typing import Self


class ModelError(ValueError):
    """A checkpoint or a row that the model cannot use. It has the fields of `hf_storal.UserError`."""

    def __init__(self, cause: str, code: str | None = None, file: str | None = None, row: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.code, self.file, self.row = cause, code, file, row

    def at(self, file: str | None, row: int | None = None) -> Self:
        """The same mistake, with its place."""
        return type(self)(self.cause, self.code, file, row)

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file, f"row {self.row}" if self.row else None]))
        return f"{place}: {self.cause}" if place else str(self.cause)


@contextlib.contextmanager
def naming_row(source: str, row: int | None) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise error.at(source, row) from None
