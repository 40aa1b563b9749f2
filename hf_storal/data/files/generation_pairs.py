"""Reading for the writing tasks. Every layout becomes pairs, with as much of MO2ST's input as the file gives."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from datasets import Dataset, Features

from hf_storal.data.files import columns
from hf_storal.data.files.choices import choice_rows
from hf_storal.data.files.columns import PLAIN_TEXT, find_column, first_of, is_answer
from hf_storal.data.files.formats import checked_path, file_records, memory_records, storal
from hf_storal.data.files.literals import cell_value
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.reading import loaded_kind, row_kind
from hf_storal.data.files.row_reader import RowReader
from hf_storal.data.files.row_record import Record, is_blank
from hf_storal.data.files.story import read_prose, read_story, without_markup
from hf_storal.data.files.unread import naming_unread
from hf_storal.data.tasks.cpt_and_pref import right_answers
from hf_storal.data.tasks.st2mo_and_mo2st import FEATURES, split_source, story_source
from hf_storal.errors import UserError
from hf_storal.text.sentences import join_sentences

# Between the phrases of an outline that is one text. The first kind that it has is the only one that counts.
_PHRASE_SEPARATORS = [re.compile(mark) for mark in (r"\n", r"\s#\s", "[;；]", r"\|", r"，|、|,(?!\d{3})", r"#(?=\w)")]
_STORY_TO_MORAL_LENGTH = 3  # sources this many times as long as their targets are stories, not morals


def read_generation_pairs(path: str | Path, task: str, options: ReadOptions) -> Dataset:
    """Rows of a whole `story` and its `moral`, and of `beginning`, `outline` and MO2ST's `source` if any is given.

    `task` settles what a `source` and a `target` are, where their text does not show it.
    """
    if storal.is_writing_layout(checked_path(path), options):
        return _from_sources(storal.writing_records(Path(path), options), task)
    is_choice = row_kind(path, **options.read_options()) == "choice"
    return pairs_of_records(list(file_records(path, options)), is_choice, str(path), task, options)


def convert_generation_pairs(rows: Iterable[Mapping[str, Any]], name: str, task: str, options: ReadOptions) -> Dataset:
    """As `read_generation_pairs`, for rows that are already loaded. Messages call them `name`."""
    is_choice = loaded_kind(rows, name, **options.read_options()) == "choice"
    return pairs_of_records(list(memory_records(rows, name, options)), is_choice, name, task, options)


def has_sources(path: Path, options: ReadOptions) -> bool:
    """Whether a file has a `source` and a `target` in place of a story and a moral."""
    return storal.is_writing_layout(path, options) or _has_source(next(file_records(path, options)), options)


class SourceReader(RowReader):
    """Each row's `source`, from a file that needs no targets.

    For st2mo the file has stories, and for mo2st morals with an optional `beginning` and `outline`. For either, a
    `source` column or one of STORAL's `.source` files is taken as it is.
    """

    def __init__(self, task: str, options: ReadOptions) -> None:
        super().__init__(options)
        self.role, self.build = {"st2mo": ("story", _whole_story), "mo2st": ("moral", _story_source)}[task]

    def records(self, path: str) -> Iterable[Record | UserError]:
        is_line_pair = storal.is_line_pair(Path(path))
        return storal.source_records(Path(path), self.options) if is_line_pair else super().records(path)

    def read(self, record: Record) -> dict[str, Any]:
        is_given = first_of(columns.SOURCES, record.cells) and not _has_role(record, self.role, self.options)
        return {"source": _source(record) if is_given else self.build(record, self.options)}

    def is_spare(self, key: str) -> bool:
        return is_answer(key) or key in (*columns.NAMES["story"], *columns.TARGETS, *columns.OUTLINES, "input")


def pairs_of_records(records: list[Record], is_choice: bool, name: str, task: str, options: ReadOptions) -> Dataset:
    if is_choice:
        return right_answers(choice_rows(records, name, options, labelled=True))
    if _has_source(records[0], options):
        return _from_sources(naming_unread(records, name), task)
    rows = naming_unread(records, name, lambda key: key == "input")  # which repeats an official row's other columns
    return _dataset([_pair(record, options) for record in rows])


def _pair(record: Record, options: ReadOptions) -> dict[str, Any]:
    moral, story = _moral(record, options), _whole_story(record, options)
    return {"story": story, "moral": moral, "beginning": _beginning(record) or None, "outline": _outline(record)}


def _from_sources(records: Iterable[Record], task: str) -> Dataset:
    given = [(record, _source(record), _cell(record, columns.TARGETS)) for record in records]
    if not _is_mo2st([(source, target) for _, source, target in given], task):
        return _dataset([{"story": source, "moral": target} for _, source, target in given])
    return _dataset(list(_split_sources(given)))


def _split_sources(given: Iterable[tuple[Record, str, str]]) -> Iterator[dict[str, Any]]:
    for record, source, target in given:
        moral, beginning, outline = split_source(source)
        if not moral:
            raise record.error("the source has no moral before its first #")
        story = join_sentences(beginning, target)
        yield {"story": story, "moral": moral, "beginning": beginning, "outline": outline, "source": source}


def _is_mo2st(rows: list[tuple[str, str]], task: str) -> bool:
    """The asked task's reading holds unless the texts are plainly the other's."""
    parts = [split_source(source) for source, _ in rows]
    is_outlined = 2 * sum(bool(moral and (beginning or outline)) for moral, beginning, outline in parts) > len(rows)
    morals, targets = sum(len(moral) for moral, _, _ in parts), sum(len(target) for _, target in rows)
    if task == "st2mo":
        return is_outlined and morals < targets
    return is_outlined or morals < _STORY_TO_MORAL_LENGTH * targets


def _dataset(rows: list[dict[str, Any]]) -> Dataset:
    given = {name: kind for name, kind in FEATURES["mo2st"].items() if any(row.get(name) is not None for row in rows)}
    return Dataset.from_dict({name: [row[name] for row in rows] for name in given}, Features(given))


def _has_source(record: Record, options: ReadOptions) -> bool:
    """Beside a story and its moral, `source` says where they came from."""
    is_pair = _has_role(record, "story", options) and _has_role(record, "moral", options)
    has_both = first_of(columns.SOURCES, record.cells) and first_of(columns.TARGETS, record.cells)
    return bool(has_both) and not (is_pair or options.story_column or options.moral_column)


def _has_role(record: Record, role: str, options: ReadOptions) -> bool:
    is_other_story = role == "story" and first_of(columns.OTHER_STORIES + columns.ROC_SENTENCES, record.cells)
    return bool(columns.flagged_column(role, options) or find_column(role, record.cells, options) or is_other_story)


def _source(record: Record) -> str:
    return _cell(record, columns.SOURCES)


def _cell(record: Record, names: tuple[str, ...]) -> str:
    if (key := first_of(names, record.cells)) is None:
        raise record.error(f"no {names[0]!r} column, which the first row has")
    return read_prose(record, key, names[0])


def _moral(record: Record, options: ReadOptions) -> str:
    return read_prose(record, record.column("moral", options), "moral")


def _story_source(record: Record, options: ReadOptions) -> str:
    is_lone_text = record.cells.keys() in ({PLAIN_TEXT}, {"text"})
    moral = record.text(next(iter(record.cells)), "moral") if is_lone_text else _moral(record, options)
    return story_source(moral, _beginning(record), _outline(record) or [])


def _whole_story(record: Record, options: ReadOptions) -> str:
    """STORAL's `story` lacks the beginning, and a user's may have it."""
    story, beginning = read_story(record, options), _beginning(record)
    return story if story.startswith(beginning) else join_sentences(beginning, story)


def _beginning(record: Record) -> str:
    key = first_of(columns.BEGINNINGS, record.cells)
    return without_markup(record.as_text(record.cells[key], key)) if key else ""


def _outline(record: Record) -> list[str] | None:
    key = first_of(columns.OUTLINES, record.cells)
    if key is None or is_blank(record.cells[key]):
        return None
    phrases = cell_value(record, key)
    if not isinstance(phrases, list):
        text = record.as_text(phrases, key)
        phrases = next((mark.split(text) for mark in _PHRASE_SEPARATORS if mark.search(text)), [text])
    return [text for phrase in phrases if (text := record.as_text(phrase, key))]
