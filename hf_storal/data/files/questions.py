"""Questions that a row holds inside a cell: ARC's one with its choices, and RACE's or C3's several."""

from typing import Any

from hf_storal.data.files import columns
from hf_storal.data.files.cells import Record, Unreadable
from hf_storal.data.files.choice_columns import candidate_keys
from hf_storal.data.files.columns import column_key, first_of
from hf_storal.data.files.literals import cell_value, plain
from hf_storal.data.files.read_options import ReadOptions

_SINGULAR = {columns.QUESTION_LIST: "question", "answers": "answer", "labels": "label"}


def unpack_question(record: Record, options: ReadOptions) -> Record:
    """Give {"question": {"stem": ..., "choices": ...}} a column for each. Any other record is returned as it is."""
    cell = record.cells.get("question")
    if cell is None or (isinstance(cell, str) and not cell.startswith("{")):
        return record
    question = cell_value(record, "question")
    if not isinstance(question, dict) or "stem" not in question:
        return record
    inner = [(f"question.{name}", value) for name, value in question.items()]
    return Record.of(record.place, [*_items_without(record, {"question"}), *inner], options)


def each_question(record: Record, options: ReadOptions) -> list[Record]:
    """A record for each of a story's questions, or only the record itself."""
    if columns.QUESTION_LIST not in record.cells or isinstance(record.cells[columns.QUESTION_LIST], Unreadable):
        return [record]
    value = cell_value(record, columns.QUESTION_LIST)
    used = {columns.QUESTION_LIST}
    if isinstance(value, dict):
        questions = _side_by_side(record, value)
    elif not isinstance(value, list):
        return [record]
    elif _has_lists_of_candidates(record):
        lists = {key: cell_value(record, key) for key in record.cells if key in _SINGULAR or _is_per_question(key)}
        lists = {key: cell for key, cell in lists.items() if isinstance(cell, list)}
        used |= lists.keys()
        questions = _side_by_side(record, lists)
    else:
        questions = [plain(record, columns.QUESTION_LIST, item) for item in value]
    if not questions or not all(isinstance(question, dict) for question in questions):
        return [record]
    records = []
    for number, question in enumerate(questions, 1):
        outer = _items_without(record, used | {column_key(str(name)) for name in question})
        records.append(Record.of(record.place._replace(question=number), [*outer, *question.items()], options))
    return records if candidate_keys(records[0], options) else [record]


def _has_lists_of_candidates(record: Record) -> bool:
    key = first_of(columns.CANDIDATE_LISTS, record.cells)
    value = cell_value(record, key) if key else None
    return isinstance(value, list) and bool(value) and isinstance(value[0], list)


def _is_per_question(key: str) -> bool:
    return key in columns.CANDIDATE_LISTS or key in columns.NAMES["label"]


def _side_by_side(record: Record, lists: dict[Any, Any]) -> list[Any]:
    if not all(isinstance(value, list) for value in lists.values()):
        return []
    if len({len(value) for value in lists.values()}) > 1:
        counts = ", ".join(f"{len(value)} in {name!r}" for name, value in lists.items())
        raise record.error(f"each question needs its own candidates and answer, but there are {counts}")
    names = [_SINGULAR.get(name, name) for name in lists]
    return [dict(zip(names, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def _items_without(record: Record, keys: set[str]) -> list[tuple[str, Any]]:
    return [(header, record.cells[column_key(header)]) for header in record.headers if column_key(header) not in keys]
