"""A wide table, cut into several that stand under each other, each with the columns that name its rows."""

from collections.abc import Callable, Mapping, Sequence

from hf_storal.evaluation.report.cells import Cell, Table
from hf_storal.evaluation.report.formats import display_width

PAGE_EMS = 60  # of text, in the report's page on a screen of 1,024 pixels
LONGEST_WORD = 14  # in characters; the page breaks a longer one


def naming_columns(table: Table) -> list[str]:
    """The first, and in a table of gains also whom a row's stage is set against."""
    first, *others = table[0]
    return [first, *(heading for heading in others[:1] if heading == "against")]


def panel_columns(table: Table, widths: Mapping[str, float], room: float) -> list[list[str]]:
    """Each panel's headings. The panels are as few as fit in `room`, and about equally wide."""
    names = naming_columns(table)
    others = [heading for heading in table[0] if heading not in names]
    room -= sum(widths[name] for name in names)

    def packed(limit: float) -> list[list[str]]:
        panels: list[list[str]] = [[]]
        for heading in others:
            if panels[-1] and sum(map(widths.__getitem__, [*panels[-1], heading])) > limit:
                panels.append([])
            panels[-1].append(heading)
        return panels

    tighter = (packed(room * percent / 100) for percent in range(50, 101, 5))
    return [[*names, *panel] for panel in next(each for each in tighter if len(each) == len(packed(room)))]


def without(table: Table, hidden: str | None) -> Table:
    return [{heading: cell for heading, cell in row.items() if heading != hidden} for row in table]


def column_widths(table: Table, measure: Callable[[str, Sequence[Cell]], float]) -> dict[str, float]:
    return {heading: measure(heading, [row[heading] for row in table]) for heading in table[0]}


def page_panels(table: Table, hidden: str | None = "task") -> list[Table]:
    """For the HTML page, whose cells wrap between words."""
    table = without(table, hidden)
    panels = panel_columns(table, column_widths(table, _least_width), PAGE_EMS)
    return [[{heading: row[heading] for heading in headings} for row in table] for headings in panels]


def wrapping(cell: Cell | str) -> str:
    """Its class in the page: `long` may break inside a word, and `whole`, a word or a lone figure, never breaks."""
    if any(display_width(word) > LONGEST_WORD for word in str(cell).split()):
        return "long"
    parts = [cell] if isinstance(cell, str) else [cell.text, cell.detail, cell.verdict]
    return "" if any(" " in part for part in parts) else "whole"


def _least_width(heading: str, cells: Sequence[Cell]) -> float:
    """In ems, with the gap that follows. A heading, detail or verdict is in smaller type."""

    def longest_word(text: str) -> int:
        return min(LONGEST_WORD, max(map(display_width, text.split()), default=0))

    text = max(longest_word(cell.text) for cell in cells)
    small = max(longest_word(heading), *(min(LONGEST_WORD, max(len(cell.detail), len(cell.verdict))) for cell in cells))
    return 0.9 + max(0.58 * text, 0.45 * small)
