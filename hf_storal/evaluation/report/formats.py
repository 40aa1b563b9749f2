"""A report's tables for the terminal, and as Markdown and CSV. Users' text stays text in each."""

import csv
import io
import unicodedata

from tabulate import tabulate

from hf_storal.data.files.writers import as_csv_cell
from hf_storal.evaluation.report.cells import Cell, Table
from hf_storal.hub.markdown import Verbatim, markdown_table
from hf_storal.text.words import one_line


def display_width(text: str) -> int:
    """In terminal columns, where a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else not unicodedata.combining(char) for char in text)


def as_text(table: Table) -> str:
    """tabulate counts characters, so one that takes two columns gets a filler while the table is laid out."""
    rows = [list(map(one_line, row)) for row in (table[0], *(row.values() for row in table))]
    widened = [[text + "\0" * (display_width(text) - len(text)) for text in row] for row in rows]
    rule, header, *body, _ = tabulate(widened, disable_numparse=True).replace("\0", "").split("\n")
    return "\n".join([header, rule, *body])


def as_markdown(table: Table, hidden: str | None = "task") -> Verbatim:
    headings = [heading for heading in table[0] if heading != hidden]
    return markdown_table(headings, [[row[heading] for heading in headings] for row in table])


def as_csv(table: Table) -> bytes:
    """A figure's interval, p-value and verdict have columns of their own."""
    columns: dict[str, dict[str, None]] = {heading: {} for heading in table[0]}
    rows: list[dict[str, str]] = []
    for row in table:
        rows.append({})
        for heading, cell in row.items():
            fields = _fields(heading, cell)
            columns[heading] |= dict.fromkeys(fields)
            rows[-1] |= fields
    header, text = [name for names in columns.values() for name in names], io.StringIO()
    lines = [header, *([row.get(name, "") for name in header] for row in rows)]
    csv.writer(text).writerows([as_csv_cell(value) for value in line] for line in lines)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")  # the mark is for Excel


def _fields(heading: str, cell: Cell) -> dict[str, str]:
    parts = dict(cell.parts) or {"note": cell.detail}
    extras = {f"{heading} {name}": value for name, value in (parts | {"verdict": cell.verdict}).items() if value}
    return {heading: "" if cell.is_missing else cell.text} | extras
