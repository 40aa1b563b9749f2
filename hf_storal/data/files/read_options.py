"""What a user can say about a file when its own headers and bytes are not enough."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from hf_storal.errors import UserError

DOCUMENT_SPLITS = ("line", "paragraph", "heading", "none")
_SPLIT_HELP = "Where a document's stories end. By default its layout decides, and in a folder each file is one story."


def flag(description: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a command-line flag, and a keyword of every `read_*` function."""

    encoding: str | None = flag("Encoding of text files, such as gbk. Detected by default.")
    story_column: str | None = flag("Column that holds the story.")
    moral_column: str | None = flag("Column that holds the moral, in a file of pairs.")
    candidate_columns: list[str] | None = flag("Columns that hold the candidates, in order; or one column of lists.")
    question_column: str | None = flag("Column that holds the question.")
    label_column: str | None = flag("Column that holds the right answer, or the class.")
    text_column: str | None = flag("Column that holds the text, in a corpus or a classification file.")
    text_pair_column: str | None = flag("Column that holds the second text, in a classification file.")
    label_base: int | None = flag("The label of the first candidate: 0 or 1. By default the column names decide.")
    labels_are_text: bool = flag("Each label is the right candidate's text, even if it is a number or a letter.", False)
    split: str | None = field(default=None, metadata={"help": _SPLIT_HELP, "choices": DOCUMENT_SPLITS})

    def __post_init__(self) -> None:
        if self.label_base not in (None, 0, 1):
            raise UserError(f"--label_base must be 0 or 1, not {self.label_base!r}")
        if self.labels_are_text and self.label_base is not None:
            raise UserError("--labels_are_text and --label_base disagree; give one")
        if self.split not in (None, *DOCUMENT_SPLITS):
            raise UserError(f"--split is one of {', '.join(DOCUMENT_SPLITS)}, not {self.split!r}")

    def splitting(self, usual: str) -> Self:
        return replace(self, split=self.split or usual)

    def for_corpus(self, path: str | Path) -> Self:
        """It hardly matters where the texts of a corpus end, so no layout is refused."""
        usual = "line" if Path(path).suffix.lower() == ".txt" else "heading"
        return self.splitting("none" if Path(path).is_dir() else usual)

    def read_options(self) -> dict[str, Any]:
        """The keywords for a `read_*` function, without the fields that a subclass adds."""
        return {option.name: getattr(self, option.name) for option in fields(ReadOptions)}
