"""A user's file as choice rows, stories or morals. The keywords are the fields of `ReadOptions`."""

from pathlib import Path
from typing import Any

from datasets import Dataset, Features, Value

from hf_storal.data.files.choice_layout import is_choice
from hf_storal.data.files.choices import ChoiceReader
from hf_storal.data.files.columns import NAMES, TITLES, find_column, first_of, is_answer
from hf_storal.data.files.kinds import CHOICE, Asked
from hf_storal.data.files.mapped import mapped_dataset
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_reader import RowReader, StoryReader
from hf_storal.data.files.row_record import Record, is_blank, or_error
from hf_storal.data.files.story import lone_text, read_moral, read_story
from hf_storal.data.files.table import Table

_ROWS_SEARCHED_FOR_CANDIDATES = 30
_TAG_COLUMNS = ("tag", "tags", "theme", "themes", "标签", "主题", *NAMES["moral"])
_STORY_COLUMNS = ("story", "title", "file")


def read_choices(path: str | Path, *, labelled: bool = False, **options: Any) -> Dataset:
    r"""Read a file of stories and their candidates. Its headers name the columns, unless a keyword does.

    Args:
        path (`str` or `Path`):
            A CSV, TSV, Excel, JSON, JSON Lines, Parquet or text file, or one of STORAL's `.source` and `.target`.
        labelled (`bool`, *optional*, defaults to `False`):
            Whether a row with no label is an error. Otherwise its label is `None`, and if no row has one there is
            no `label` column.
        encoding (`str`, *optional*):
            Encoding of a text file, such as `"gbk"`. Detected by default.
        story_column (`str`, *optional*):
            Column that holds the story.
        candidate_columns (`list[str]`, *optional*):
            Columns that hold the candidates, in order; or one column of lists.
        question_column (`str`, *optional*):
            Column that holds the question.
        label_column (`str`, *optional*):
            Column that holds the right answer: its number, its letter, its text or its column's header.
        label_base (`int`, *optional*):
            The file's label for the first candidate, `0` or `1`. By default the column names decide.
        labels_are_text (`bool`, *optional*, defaults to `False`):
            Whether each label is the right candidate's text, even if it is a number or a letter.
        split (`str`, *optional*):
            For documents, as in `read_stories`.
        moral_column (`str`, *optional*):
            For files of pairs. Choice rows take nothing from it; one set of keywords serves every reader.
        text_column (`str`, *optional*):
            For corpora and classification files, and accepted for the same reason.
        text_pair_column (`str`, *optional*):
            For classification files, and accepted for the same reason.

    Returns:
        [`~datasets.Dataset`]: Rows of `story`, `candidates` and `label` (from 0). A file with questions or endings
        adds `question`, and a Story Cloze file `story_id` and `sentences`.

    Raises:
        `UserError`: If the file cannot be read as choice rows. The message names the file, row and cause.

    Example:

    ```python
    >>> from pathlib import Path
    >>> from hf_storal import read_choices

    >>> _ = Path("fables.csv").write_text("tale,moral1,moral2,label\nA hare napped and lost.,Be kind.,Keep going.,2")
    >>> read_choices("fables.csv", story_column="tale")[0]
    {'story': 'A hare napped and lost.', 'candidates': ['Be kind.', 'Keep going.'], 'label': 1}
    ```
    """
    return CHOICE.read(Table.open(path, ReadOptions(**options)), Asked(labelled)).dataset


def read_stories(path: str | Path, split: str | None = None, **options: Any) -> Dataset:
    r"""Read the stories in a document, a folder of documents, or a table.

    Args:
        path (`str` or `Path`):
            A text, Markdown, Word or HTML file; a folder of them, with a story a file; or any file that
            `read_choices` takes.
        split (`str`, *optional*):
            Where a document's stories end: at each `"line"`, `"paragraph"` or `"heading"`, or `"none"` for one story.
            By default its layout decides.
        **options:
            Those of `read_choices`, such as `encoding` and `story_column`.

    Returns:
        [`~datasets.Dataset`]: Rows of `story`, and of `title` and `file` if any story has one.

    Raises:
        `UserError`: If the stories cannot be read, or the layout does not show where they end.

    Example:

    ```python
    >>> from pathlib import Path
    >>> from hf_storal import read_stories

    >>> _ = Path("fables.md").write_text("# The Hare\nA hare napped\nand lost.\n# The Fox\nA fox gave up.")
    >>> read_stories("fables.md")[0]
    {'story': 'A hare napped and lost.', 'title': 'The Hare'}
    ```
    """
    table = Table.open(path, ReadOptions(split=split, **options))

    def row(record: Record) -> dict[str, Any]:
        key = first_of(TITLES, record.cells)
        title = record.as_text(record.cells[key], key) if key else None
        return {"story": read_story(record, table.options), "title": title or None, **record.names}

    features = Features(dict.fromkeys(_STORY_COLUMNS, Value("string")))
    rows = mapped_dataset(map(row, table.naming_unread(table.records(), is_answer)), features)
    return rows.remove_columns([name for name in features if rows.data.column(name).null_count == len(rows)])


def read_morals(path: str | Path, **options: Any) -> list[str]:
    """The distinct morals of a `moral` column, or of a document with one a line."""
    table = Table.open(path, ReadOptions(**options).splitting("line"))
    morals = (read_moral(row, lone_text(row) or row.column("moral", table.options)) for row in table.records())
    return list(dict.fromkeys(morals))


def read_tags(path: str | Path, **options: Any) -> list[str]:
    """The distinct texts of a document with one a line, or of a column of tags, themes or morals."""
    table = Table.open(path, ReadOptions(**options).splitting("line"))

    def tag(row: Record) -> str:
        key = lone_text(row) or first_of(_TAG_COLUMNS, row.cells)
        if not key:
            raise row.error(f"no 'tag' column (found: {row.listed_headers()}); add that header, or save it as .txt")
        return read_moral(row, key)

    return list(dict.fromkeys(map(tag, table.records())))


def story_reader(table: Table) -> RowReader:
    """For choice rows if the table has candidates, or else only for `story`. A bad first row does not mislead it."""
    options = table.options
    # Only candidates can be at fault here, so an error counts for them.
    votes = [bool(or_error(is_choice, record, options)) for record in table.top[:_ROWS_SEARCHED_FOR_CANDIDATES]]
    return ChoiceReader(options) if any(votes[:1]) or 2 * sum(votes) >= len(votes) else StoryReader(options)


def refuse_idle_labels(table: Table) -> None:
    """For a table with no candidates. Labels there mean that its candidates were not recognised."""
    options = table.options
    for record in table.top:
        key = find_column("label", record.cells, options)
        is_pair = find_column("moral", record.cells, options) and not options.label_column
        if key and not is_pair and not is_blank(record.cells[key]):
            raise record.error(
                f"{record.header(key)!r} holds labels, but there are no candidates (found: {record.listed_headers()}); "
                "remove that column, or call the candidates option1, option2, or name them with --candidate_columns"
            )
