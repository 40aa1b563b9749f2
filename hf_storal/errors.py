"""The error that means "the user can fix this"."""

from typing import Self


class UserError(ValueError):
    """A mistake in the user's input. The command line prints it as one line, with no traceback.

    Code that handles one reads its fields, and never its text.

    Args:
        cause: What is wrong, in one line.
        code: A name for that kind of mistake, where some caller tells it from the others.
        file: The file or other source that holds the mistake.
        row: Its row there, from 1.
    """

    def __init__(self, cause: str, code: str | None = None, file: str | None = None, row: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.code, self.file, self.row = cause, code, file, row

    def at(self, file: str | None, row: int | None = None) -> Self:
        """The same mistake, with its place."""
        return type(self)(self.cause, self.code, file, row)

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file, f"row {self.row}" if self.row else None]))
        return f"{place}: {self.cause}" if place else str(self.cause)
