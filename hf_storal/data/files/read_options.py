"""What a user can say about a file when its own headers and bytes are not enough."""

from dataclasses import dataclass, field, fields
from typing import Any

from hf_storal.errors import UserError


def flag(description: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a command-line flag, and a keyword of every `read_*` function."""

    encoding: str | None = flag("Encoding of text files, such as gbk. Detected by default.")
    story_column: str | None = flag("Column that holds the story.")
    moral_column: str | None = flag("Column that holds the moral, in a file of pairs.")
    candidate_columns: list[str] | None = flag("Columns that hold the candidates, in order; or one column of lists.")
    label_column: str | None = flag("Column that holds the right answer, or the class.")
    text_column: str | None = flag("Column that holds the text, in a corpus or a classification file.")
    text_pair_column: str | None = flag("Column that holds the second text, in a classification file.")
    label_base: int | None = flag("The label of the first candidate: 0 or 1. By default the column names decide.")

    def __post_init__(self) -> None:
        if self.label_base not in (None, 0, 1):
            raise UserError(f"--label_base must be 0 or 1, not {self.label_base!r}")

    def read_options(self) -> dict[str, Any]:
        """The keywords for a `read_*` function, without the fields that a subclass adds."""
        return {option.name: getattr(self, option.name) for option in fields(ReadOptions)}
