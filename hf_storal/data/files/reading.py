"""The one reader of users' files. Every function takes the fields of `ReadOptions` as keywords."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from datasets import Dataset, Features, Value
from datasets.exceptions import DatasetGenerationError

from hf_storal.data.files.choice_layout import candidate_keys, each_question, sure_candidate_keys
from hf_storal.data.files.choices import ChoiceReader, choice_rows
from hf_storal.data.files.classification import classification_rows
from hf_storal.data.files.columns import PLAIN_TEXT, find_column, is_answer
from hf_storal.data.files.formats import checked_path, file_records, memory_records, parquet, records_or_errors
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_reader import RowReader, StoryReader
from hf_storal.data.files.row_record import Record, or_error
from hf_storal.data.files.story import read_prose, read_story, story_sentences, without_markup
from hf_storal.data.files.unread import naming_unread
from hf_storal.errors import UserError
from hf_storal.store.digests import digest_file, digest_values

RowKind = Literal["text", "pair", "choice", "classification"]
_ROWS_SEARCHED_FOR_UNREAD = 1000
_ROWS_SEARCHED_FOR_CANDIDATES = 30
_READER_REVISION = 2  # raise it when a file gives other texts than before, or the cache would keep the old ones


@dataclass(frozen=True)
class Rows:
    kind: RowKind
    dataset: Dataset
    dropped: dict[str, int] = field(default_factory=dict)  # rows left out, by reason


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
        label_column (`str`, *optional*):
            Column that holds the right answer: its number, its letter, its text or its column's header.
        label_base (`int`, *optional*):
            The file's label for the first candidate, `0` or `1`. By default the column names decide.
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
    settings = ReadOptions(**options)
    return choice_rows(file_records(path, settings), str(path), settings, labelled)


def read_pairs(path: str | Path, **options: Any) -> Dataset:
    """Rows of `story` and `moral`."""
    return read_rows(path, "pair", **options).dataset


def read_titled_pairs(path: str | Path, title_keys: Sequence[str], **options: Any) -> Dataset:
    """Pairs with a `title` from the first of these columns, or an empty one."""
    settings = ReadOptions(**options)

    def title(record: Record) -> str:
        record.used.update(title_keys)
        return next((record.as_text(record.cells[key], key) for key in title_keys if key in record.cells), "")

    records = naming_unread(file_records(path, settings), str(path))
    return Dataset.from_list([pair_of(record, settings) | {"title": title(record)} for record in records])


def read_texts(path: str | Path, **options: Any) -> Dataset:
    """Rows of `text`, memory-mapped from the `datasets` cache, so that a corpus need not fit in memory."""
    settings, path = ReadOptions(**options), checked_path(path)
    content = digest_file(path.with_suffix(".source") if path.suffix == ".target" else path)
    fingerprint = digest_values([content, path.suffix, repr(settings), version("hf-storal"), _READER_REVISION])

    # Outside the generator, which a corpus that is already in the cache never runs.
    _texts(islice(file_records(path, settings), _ROWS_SEARCHED_FOR_UNREAD), str(path), settings)

    def texts() -> Iterator[dict[str, str]]:
        for record in file_records(path, settings):
            yield {"text": _text(record, settings)}

    try:
        return Dataset.from_generator(texts, Features(text=Value("string")), fingerprint=fingerprint)
    except DatasetGenerationError as error:
        if isinstance(error.__cause__, UserError | OSError):
            raise error.__cause__ from None
        raise


def story_reader(path: str | Path, options: ReadOptions) -> RowReader:
    """For choice rows if the file has candidates, or else only for `story`. A bad first row does not mislead it."""
    top = islice(records_or_errors(path, options), _ROWS_SEARCHED_FOR_CANDIDATES)
    # Only candidates can be at fault here, so an error counts for them.
    votes = [bool(or_error(_is_choice, record, options)) for record in top if isinstance(record, Record)]
    return ChoiceReader(options) if any(votes[:1]) or 2 * sum(votes) >= len(votes) else StoryReader(options)


def read_morals(path: str | Path, **options: Any) -> list[str]:
    """The distinct morals of a `moral` column, or of a text file with one a line."""
    settings = ReadOptions(**options)

    def moral(record: Record) -> str:
        lone_text = record.cells.keys() in ({PLAIN_TEXT}, {"text"})
        return _moral(record, next(iter(record.cells)) if lone_text else record.column("moral", settings))

    return list(dict.fromkeys(map(moral, file_records(path, settings))))


def row_kind(path: str | Path, **options: Any) -> RowKind:
    """Which kind of row a file holds, by its columns."""
    settings = ReadOptions(**options)
    return _kind(next(file_records(path, settings)), settings)


def has_candidates(path: str | Path, **options: Any) -> bool:
    """Whether `read_choices` finds any, as it does in a file of pairs that also has distractors."""
    settings = ReadOptions(**options)
    return bool(candidate_keys(next(file_records(path, settings)), settings))


def loaded_kind(rows: Iterable[Mapping[str, Any]], name: str, **options: Any) -> RowKind:
    """As `row_kind`, for rows that are already loaded."""
    settings = ReadOptions(**options)
    return _kind(next(memory_records(rows, name, settings)), settings)


def read_rows(
    path: str | Path, kind: RowKind | None = None, *, label_names: Sequence[str] | None = None, **options: Any
) -> Rows:
    """A file's rows, of the given kind or of the kind that it holds.

    Give a validation or test file the training file's `label_names`, so that their classes are numbered alike.
    """
    settings = ReadOptions(**options)
    first, records = _peek(file_records(path, settings))
    kind = kind or _kind(first, settings)
    if kind == "text":
        return Rows(kind, read_texts(path, **options))
    has_features = kind == "classification" and Path(path).suffix.lower() == ".parquet"
    features = parquet.features(Path(path), settings) if has_features else None
    return _rows(records, str(path), kind, settings, features, label_names)


def convert_rows(
    rows: Iterable[Mapping[str, Any]],
    name: str,
    kind: RowKind | None = None,
    *,
    label_names: Sequence[str] | None = None,
    **options: Any,
) -> Rows:
    """As `read_rows`, for a Dataset or dictionaries that are already loaded. Messages call them `name`."""
    settings = ReadOptions(**options)
    first, records = _peek(memory_records(rows, name, settings))
    return _rows(records, name, kind or _kind(first, settings), settings, getattr(rows, "features", None), label_names)


def drop_unlabelled(rows: Rows) -> Rows:
    """Leave out, and count, the choice rows that have no label. Wholly unlabelled rows are returned as they are."""
    if rows.kind != "choice" or "label" not in rows.dataset.column_names:
        return rows
    kept = [index for index, label in enumerate(rows.dataset["label"][:]) if label is not None]
    if len(kept) == len(rows.dataset):
        return rows
    return replace(rows, dataset=rows.dataset.select(kept), dropped={"unlabelled": len(rows.dataset) - len(kept)})


def _rows(
    records: Iterable[Record],
    name: str,
    kind: RowKind,
    options: ReadOptions,
    features: Mapping[str, Any] | None,
    label_names: Sequence[str] | None,
) -> Rows:
    if kind == "choice":
        return Rows(kind, choice_rows(records, name, options))
    if kind == "classification":
        return Rows(kind, *classification_rows(records, name, options, features, label_names))
    if kind == "pair":
        return Rows(kind, Dataset.from_list([pair_of(record, options) for record in naming_unread(records, name)]))
    return Rows(kind, Dataset.from_dict({"text": _texts(records, name, options)}))


def _kind(record: Record, options: ReadOptions) -> RowKind:
    if options.moral_column and not options.candidate_columns:
        return "pair"
    if _is_choice(record, options):
        return "choice"
    if find_column("moral", record.cells, options) and not options.label_column:
        return "pair"
    return "classification" if options.label_column or find_column("class", record.cells, options) else "text"


def _is_choice(record: Record, options: ReadOptions) -> bool:
    """A story with its moral is a pair, unless other columns are surely candidates or a flag names a label."""
    if find_column("moral", record.cells, options) and not options.label_column:
        return bool(sure_candidate_keys(record, options))
    return bool(candidate_keys(each_question(record, options)[0], options))


def _moral(record: Record, key: str) -> str:
    moral = record.text(key, "moral")
    return without_markup(moral) or moral


def pair_of(record: Record, options: ReadOptions) -> dict[str, str]:
    moral = record.column("moral", options)
    return {"story": read_story(record, options), "moral": _moral(record, moral)}


def _texts(records: Iterable[Record], name: str, options: ReadOptions) -> list[str]:
    return [_text(record, options) for record in naming_unread(records, name, is_answer)]


def _text(record: Record, options: ReadOptions) -> str:
    if options.text_column and PLAIN_TEXT not in record.cells:
        return read_prose(record, record.column("text", options), "text")
    has_story = find_column("story", record.cells, options) or story_sentences(record, options)
    if not has_story and not options.story_column and (key := find_column("text", record.cells, options)):
        return read_prose(record, key, "text")
    return read_story(record, options)


def _peek(records: Iterator[Record]) -> tuple[Record, Iterator[Record]]:
    first = next(records)
    return first, chain([first], records)
