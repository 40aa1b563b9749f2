"""What a job of the page is: its words, its answer to one story, and its results for a file."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple

from hf_storal.data.files.row_reader import InputRow
from hf_storal.data.files.table import Table
from hf_storal.data.files.writers import EXCEL, write_to
from hf_storal.inference.file_job import Answer, FileJob, Row
from hf_storal.serving.examples import Example
from hf_storal.serving.service import Service
from hf_storal.serving.sheets import Cells, sheet_rows
from hf_storal.serving.visitor_files import VisitorFiles
from hf_storal.serving.words import Words

DOWNLOAD = Words("Download the results (Excel)", "下载结果（Excel）")
DOWNLOAD_AS = Words("Download as {}", "下载 {} 文件")
FOR_PROGRAMS = ".jsonl"
# A file of these types also gets its results in its own type.
OWN_TYPES = {".csv": ".csv", ".tsv": ".tsv", ".json": FOR_PROGRAMS, ".jsonl": FOR_PROGRAMS, ".ndjson": FOR_PROGRAMS}
STORY, TITLE = Words("story", "故事"), Words("title", "标题")
LONGEST_STEM = 60

Answered = Sequence[tuple[InputRow, Answer]]


class Box(NamedTuple):
    """What a job asks for beside the story."""

    label: Words
    hint: Words
    is_list: bool = True  # which may then come from a file


@dataclass
class Job:
    """One is made for each press. Its methods raise `Refusal`."""

    title: ClassVar[Words]
    about: ClassVar[Words]
    button: ClassVar[Words]
    box: ClassVar[Box | None] = None
    file_hint: ClassVar[Words] = Words("", "")

    service: Service
    files: VisitorFiles
    language: str
    typed: str = ""  # in its box

    @staticmethod
    def example_text(example: Example) -> str:
        """For its box."""
        return ""

    @staticmethod
    def sample_row(example: Example, language: str) -> Row:
        return {TITLE.say(language): example.title, STORY.say(language): example.story}

    def for_story(self, story: str) -> str:
        """The answer, as HTML."""
        raise NotImplementedError

    def for_file(self, table: Table, keep: list[str]) -> tuple[FileJob, Callable[[], Any]]:
        """The job, which keeps its bad rows, and what opens its model."""
        raise NotImplementedError

    def cells(self, row: InputRow, answer: Row) -> Cells:
        raise NotImplementedError

    def results(self, job: FileJob, table: Table, answered: Answered) -> dict[str, Path]:
        """The files to download, by their buttons' labels."""
        source = Path(table.name)
        name, own_type = f"{source.stem[:LONGEST_STEM]}-results", OWN_TYPES.get(source.suffix.lower())
        rows, columns = sheet_rows(table, job.keep, answered, self.cells, self.language)
        found = {self.say(DOWNLOAD): self.keep_rows(name + EXCEL, rows, columns)}
        if own_type == FOR_PROGRAMS:
            rows = [job.output_row(row, answer, as_table=False) for row, answer in answered]
        if own_type:
            found[self.say(DOWNLOAD_AS, own_type)] = self.keep_rows(name + own_type, rows, columns)
        return found

    @property
    def lines(self) -> list[str]:
        return [line for line in self.typed.splitlines() if line.strip()]

    def say(self, words: Words, *values: Any) -> str:
        return words.say(self.language, *values)

    def keep(self, name: str, write: Callable[[BinaryIO], None]) -> Path:
        write(content := io.BytesIO())
        content.seek(0)
        return self.files.keep(name, content)

    def keep_rows(self, name: str, rows: list[Row], columns: list[str]) -> Path:
        return self.keep(name, lambda file: write_to(file, Path(name), rows, columns))
