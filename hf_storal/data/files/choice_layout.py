"""Where a choice row has its candidates and label: in columns, or in questions inside a cell, as in ARC and RACE."""

from collections import defaultdict
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

from hf_storal.data.files import columns
from hf_storal.data.files.columns import candidate_place, column_key, find_column, first_of, flagged_candidates
from hf_storal.data.files.literals import cell_value, plain
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Record, Unreadable
from hf_storal.models.lists import all_items

MAX_CANDIDATES = 64

# Published sets whose candidate columns don't show what labels count from: those columns, their others, and the base.
_PUBLISHED_BASES = [
    (["endings"], {"ctx", "label"}, 0),  # HellaSwag
    (["choices"], {"question", "subject", "answer"}, 0),  # MMLU
    (["answers"], {"context", "question", "idstring", "label"}, 0),  # ReClor
    (["answers"], {"context", "question", "correctanswerid"}, 0),  # QuAIL
    (["options"], {"context", "query", "correctoption"}, 0),  # LogiQA
    (["choice1", "choice2"], {"premise", "question", "label"}, 0),  # COPA
    (["sol1", "sol2"], {"goal", "label"}, 0),  # PIQA
    (["answera", "answerb", "answerc"], {"context", "question", "label"}, 1),  # SocialIQA
    ([f"mcanswer{number}" for number in range(1, 5)], {"correctanswernum"}, 1),  # Belebele
]

_SINGULAR = {columns.QUESTION_LIST: "question", "answers": "answer", "labels": "label"}


@dataclass(frozen=True)
class ChoiceLayout:
    candidates: list[str]  # column keys; a single column holds a list
    label: str | None
    base: int | None  # None when neither the columns nor a flag says
    has_distractors: bool = False  # then `candidates` are only the wrong ones, and `label` holds the right one
    has_endings: bool = False  # whether the candidates go on with the story

    @classmethod
    def of(cls, record: Record, options: ReadOptions) -> "ChoiceLayout":
        keys = candidate_keys(record, options)
        if not keys and all(first_of(names, record.cells) for names in (columns.SOURCES, columns.TARGETS)):
            raise record.error("a text to write, not candidates; such rows suit a generation stage")
        if not keys:
            raise record.missing("'candidates' or 'moral1', 'moral2', ...", "--candidate_columns")
        if columns.is_distractor(keys[0]) and not options.candidate_columns:
            right = _right_text_key(record, options)
            return cls(keys, right, None, has_distractors=True, has_endings=_has_endings(record, keys[0], right))
        label = find_column("label", record.cells, options)
        base = _base(record, keys, label) if options.label_base is None else options.label_base
        return cls(keys, label, base, has_endings=_has_endings(record, keys[0], label))


def _has_endings(record: Record, candidate: str, label: str | None) -> bool:
    is_built_cloze = {"storyid", "sentences", "candidates"} <= record.cells.keys()
    return is_built_cloze or any(columns.ENDING_KEY.search(key) for key in (candidate, label or ""))


def check_candidate_count(record: Record, count: int) -> None:
    if count < 2:
        raise record.error(f"{'only one candidate' if count else 'no candidates'}; a row needs at least two")
    if count > MAX_CANDIDATES:
        raise record.error(f"{count:,} candidates; the limit is {MAX_CANDIDATES}")


def is_choice(record: Record, options: ReadOptions) -> bool:
    """A story with its moral is a pair, unless other columns are surely candidates or a flag names a label."""
    if find_column("moral", record.cells, options) and not options.label_column:
        return bool(_sure_candidate_keys(record, options))
    return bool(candidate_keys(each_question(record, options)[0], options))


def candidate_keys(record: Record, options: ReadOptions) -> list[str]:
    """The candidate columns in order, or none if the record is not a choice row."""
    return _sure_candidate_keys(record, options) or _other_candidate_keys(record, options)


def _sure_candidate_keys(record: Record, options: ReadOptions) -> list[str]:
    """The columns whose names can only mean candidates."""
    if flagged := flagged_candidates(options):
        for name in flagged:
            if column_key(name) not in record.cells:
                raise record.missing(repr(name), "--candidate_columns")
        return [column_key(name) for name in flagged]
    if "candidates" in record.cells:
        return ["candidates"]
    numbered = _numbered_keys(record, columns.CANDIDATE_STEMS)
    return numbered or [key for key in columns.CANDIDATE_LISTS if key in record.cells][:1]


def is_swag(record: Record) -> bool:
    return all(key in record.cells for key in (columns.SWAG_CONTEXT, columns.SWAG_START, "ending0"))


def _other_candidate_keys(record: Record, options: ReadOptions) -> list[str]:
    if len(numbered := _numbered_keys(record, columns.OTHER_CANDIDATE_STEMS)) > 1:
        return numbered
    for key in columns.OTHER_CANDIDATE_LISTS:
        # With no label, "answers" would be the right ones.
        if key in record.cells and (key != "answers" or find_column("label", record.cells, options)):
            value = cell_value(record, key)
            if isinstance(value, list) or (isinstance(value, str) and len(all_items([value])) > 1):
                return [key]
    distractors = [key for key in record.cells if columns.is_distractor(key)]
    return distractors if distractors and _right_text_key(record, options) else []


def _right_text_key(record: Record, options: ReadOptions) -> str | None:
    return first_of([column_key(options.label_column)] if options.label_column else columns.RIGHT_TEXTS, record.cells)


def _numbered_keys(record: Record, stems: tuple[str, ...]) -> list[str]:
    series: dict[tuple[str, bool], dict[int, str]] = defaultdict(dict)
    for key in record.cells:
        if (place := candidate_place(key)) and place[0] in stems:
            stem, mark = place
            series[stem, mark.isdigit()][int(mark) if mark.isdigit() else ascii_lowercase.index(mark) + 1] = key
    for stem, numbered in sorted(series, key=lambda name: stems.index(name[0])):
        keys = series[stem, numbered]
        if not numbered and not {1, 2} <= keys.keys():
            continue  # a lone x or n is not a lettered series
        if not stem:
            keys = {place: key for place, key in keys.items() if place <= 8 or place <= len(keys)}
        places = sorted(keys)
        if len(places) == 1 and stem in columns.OTHER_CANDIDATE_STEMS:
            continue
        if places[0] > 1 or places[-1] - places[0] >= len(places):
            found = ", ".join(record.header(keys[place]) for place in places[:12])
            raise record.error(f"a candidate column is missing from the series {found}")
        return [keys[place] for place in places]
    return []


def _base(record: Record, keys: list[str], label: str | None) -> int | None:
    stem, mark = candidate_place(keys[0]) or ("", "")
    if label == "answerrightending" or (mark == "1" and stem in columns.MORAL_STEMS + columns.CLOZE_STEMS):
        return 1
    if keys == ["candidates"] or mark == "0":
        return 0
    return next((base for own, others, base in _PUBLISHED_BASES if keys == own and others <= record.cells.keys()), None)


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
