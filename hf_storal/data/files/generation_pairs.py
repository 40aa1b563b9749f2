"""Reading for the writing tasks. Every layout becomes pairs, with as much of MO2ST's input as the file gives."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from datasets import Dataset, Features, Value

from hf_storal.data.files import columns
from hf_storal.data.files.columns import find_column, first_of, is_answer
from hf_storal.data.files.formats import storal
from hf_storal.data.files.literals import cell_value
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_reader import RowReader
from hf_storal.data.files.row_record import Record, carried, is_blank
from hf_storal.data.files.story import lone_text, read_prose, read_story, without_markup
from hf_storal.data.files.table import Table
from hf_storal.data.tasks.st2mo_and_mo2st import FEATURES, split_source, story_source
from hf_storal.errors import UserError
from hf_storal.store.digests import OWN
from hf_storal.text.sentences import join_sentences

# Between the phrases of an outline that is one text. The first kind that it has is the only one that counts.
_PHRASE_SEPARATORS = [re.compile(mark) for mark in (r"\n", r"\s#\s", "[;；]", r"\|", r"，|、|,(?!\d{3})", r"#(?=\w)")]
_STORY_TO_MORAL_LENGTH = 3  # sources this many times as long as their targets are stories, not morals


def generation_pairs(table: Table, task: str, own_columns: bool) -> Dataset:
    """Rows of a whole `story` and its `moral`, and of `beginning`, `outline` and MO2ST's `source` if any is given."""
    is_sourced = has_source(table.first, table.options)
    records = list(table.records())
    if is_sourced:
        rows = _from_sources(table.naming_unread(records), task)
    else:  # `input` repeats an official row's other columns
        rows = [_pair(record, table.options) for record in table.naming_unread(records, lambda key: key == "input")]
    rows = [row | carried(record, own_columns) for row, record in zip(rows, records, strict=True)]
    known = FEATURES["mo2st"] | {OWN: Value("string")}
    given = {name: kind for name, kind in known.items() if any(row.get(name) is not None for row in rows)}
    return Dataset.from_dict({name: [row[name] for row in rows] for name in given}, Features(given))


class SourceReader(RowReader):
    """Each row's `source`, from a file that needs no targets.

    For st2mo the file has stories, and for mo2st morals with an optional `beginning` and `outline`. For either, a
    `source` column or one of STORAL's `.source` files is taken as it is.
    """

    def __init__(self, task: str, options: ReadOptions) -> None:
        super().__init__(options)
        self.role, self.build = {"st2mo": ("story", _whole_story), "mo2st": ("moral", _story_source)}[task]

    def records(self, table: Table) -> Iterable[Record | UserError]:
        is_line_pair = table.file and storal.is_line_pair(table.file.path)
        return storal.source_records(table.file, self.options) if table.file and is_line_pair else table

    def read(self, record: Record) -> dict[str, Any]:
        is_given = first_of(columns.SOURCES, record.cells) and not _has_role(record, self.role, self.options)
        return {"source": _source(record) if is_given else self.build(record, self.options)}

    def is_spare(self, key: str) -> bool:
        return is_answer(key) or key in (*columns.NAMES["story"], *columns.TARGETS, *columns.OUTLINES, "input")


def _pair(record: Record, options: ReadOptions) -> dict[str, Any]:
    moral, story = _moral(record, options), _whole_story(record, options)
    return {"story": story, "moral": moral, "beginning": _beginning(record) or None, "outline": _outline(record)}


def _from_sources(records: Iterable[Record], task: str) -> list[dict[str, Any]]:
    given = [(record, _source(record), _cell(record, columns.TARGETS)) for record in records]
    if not _is_mo2st([(source, target) for _, source, target in given], task):
        return [{"story": source, "moral": target} for _, source, target in given]
    return list(_split_sources(given))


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


def has_source(record: Record, options: ReadOptions) -> bool:
    """Whether it has a `source` and a `target`. Beside a story and its moral, `source` says where they came from."""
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
    moral = record.text(key, "moral") if (key := lone_text(record)) else _moral(record, options)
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
