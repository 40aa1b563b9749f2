"""A report's tables as CSV and LaTeX. Users' text stays text in both."""

import csv
import io
import re

from hf_storal.data.files.writers import as_csv_cell
from hf_storal.evaluation.cells import Cell, Table
from hf_storal.hub.markdown import one_line

LATEX_NOTE = r"% Written by hf-storal report. It needs \usepackage{booktabs}; for Chinese, also xeCJK or ctex."
# A bracket or star would be read as an option of the line break before it.
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    character: f"{{{character}}}" for character in "[]*"
}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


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
    return {heading: "" if cell.text == "-" else cell.text} | extras


def escape_latex(text: object) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(str.maketrans(_LATEX)))


def as_latex(table: Table) -> bytes:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def shown(cell: Cell) -> str:
        rest = escape_latex(" ".join(filter(None, [cell.detail, cell.verdict and f"({cell.verdict})"])))
        text = escape_latex(cell.text)
        return (rf"\textbf{{{text}}}" if cell.verdict.startswith("best") else text) + (
            rest and rf" {{\scriptsize {rest}}}"
        )

    top = [LATEX_NOTE, rf"\begin{{tabular}}{{{'l' * len(table[0])}}}", r"\toprule"]
    body = [line(list(map(shown, row.values()))) for row in table]
    lines = [*top, line(list(map(escape_latex, table[0]))), r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines).encode("utf-8", "backslashreplace")
