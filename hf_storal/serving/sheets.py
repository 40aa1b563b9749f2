"""A file's results for people: the answer's text first, then their own columns, and a row for each of theirs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from hf_storal.data.files.columns import column_key, find_column
from hf_storal.data.files.row_reader import InputRow
from hf_storal.data.files.row_record import Place
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError
from hf_storal.inference.file_job import Answer, Row
from hf_storal.serving import refusals
from hf_storal.serving.markup import CUT
from hf_storal.serving.words import Words

NOTE, STORY = Words("Note", "备注"), Words("Story", "故事")
PLACES = {
    "row": Words("Row {}", "第 {} 行"),
    "line": Words("Line {}", "第 {} 行"),
    "story": Words("Story {}", "第 {} 个故事"),
}
WHERE = Words("In your file", "在原文件中")
MOST_BLANK_ROWS = 100  # between two stories
FLAG_ADVICE = re.compile(
    r"(?:, or |; |, )(?:name (?:it|them) with|pass) --.*| \(if [^()]* pass --.*"
)  # the page has none


@dataclass
class Cells:
    first: Row
    notes: list[str]
    last: Row = field(default_factory=dict)  # details, which follow the visitor's own columns


def place_in_words(place: Place, language: str) -> str:
    """By the number that the visitor's own program shows."""
    return PLACES.get(place.unit, PLACES["row"]).say(language, place.row)


def why_unanswered(error: UserError, language: str) -> str:
    if reason := refusals.IN_OTHER_WORDS.get(error.code or ""):
        return reason.say(language)
    return f"{refusals.BAD_ROW.say(language)} ({FLAG_ADVICE.sub('', error.cause)})"


def sheet_rows(
    table: Table,
    own: list[str],
    answered: Sequence[tuple[InputRow, Answer]],
    cells_of: Callable[[InputRow, Row], Cells],
    language: str,
) -> tuple[list[Row], list[str]]:
    """The rows and the columns. A bad row stays, with its cause, and so does an empty one, so that they line up."""

    def ours(cells: Row) -> Row:
        return {unlike(name, own): value for name, value in cells.items()}

    has_story = find_column("story", list(map(column_key, own)), table.options)
    rows: list[Row] = []
    groups: list[Row] = [{}, {}, dict.fromkeys(own), {}]  # of the columns, in their order
    before = table.file and table.file.header_row  # only a grid has one, and rows to line up with
    for row, answer in answered:
        if isinstance(answer, UserError):
            cells = Cells({}, [why_unanswered(answer, language)])
        else:
            cells = cells_of(row, answer)
            cells.notes += [CUT.say(language)] * answer["cut"]
        story = {} if has_story else {STORY.say(language): row.fields.get("story") or row.fields.get("source")}
        middle = {NOTE.say(language): " ".join(cells.notes) or None}
        last = story | cells.last | {WHERE.say(language): place_in_words(row.place, language)}
        parts = [ours(cells.first), ours(middle), row.kept, ours(last)]
        rows += [{}] * min(row.place.row - before - 1, MOST_BLANK_ROWS) if before else []
        rows.append({name: value for part in parts for name, value in part.items()})
        before = before and row.place.row
        for group, part in zip(groups, parts, strict=True):
            group |= {} if isinstance(answer, UserError) else part
    return rows, list(dict.fromkeys(name for group in groups for name in group))


def unlike(name: str, taken: list[str]) -> str:
    return unlike(f"{name} (2)", taken) if name in taken else name
