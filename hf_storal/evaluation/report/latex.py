"""A report's tables for a paper. Their columns are shares of the line's width, so they fit as they are."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from hf_storal.evaluation.report.cells import Cell, Table, filled
from hf_storal.evaluation.report.panels import column_widths, panel_columns
from hf_storal.text.words import one_line

LATEX_NOTE = r"% Written by hf-storal report. It needs \usepackage{booktabs}; for Chinese, also xeCJK or ctex."
# Widths are in ems of \footnotesize. The article class has 39 to 43 of them in a line, by its size of type.
LINE, GAP, WIDEST_COLUMN = 39.0, 0.8, 9.5
PANEL_ROWS = 15  # so that a panel fits a page, even where each row takes three lines
SMALLER = 0.88  # \scriptsize
SAID_ONCE = ("rows", "data", "chance", "TF-IDF", "matching by chance")  # above a table whose rows all agree on them

# A bracket or star would be read as an option of the line break before it.
_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    character: f"{{{character}}}" for character in "[]*"
}
_ESCAPES |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}
_PIECE = re.compile(r"[^/_@=,-]{0,9}[/_@=,-]|.{1,10}")  # of a long word, after which its line may end
_MINUS = re.compile(r"(?<![^\s(])-(?=\d)")


def escape_latex(text: object) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(str.maketrans(_ESCAPES)))


def as_latex(tables: Mapping[str, Table]) -> bytes:
    """Each table under its title, which may be empty. Outside a float, a page may end between two panels."""
    blocks = [block for title, table in tables.items() for block in _blocks(title, table)]
    lines = [
        LATEX_NOTE,
        r"\ifhmode\ifinner\vbox\else\par\fi\fi\bgroup % inside a box, the panels still stand under each other",
        rf"\footnotesize\raggedright\setlength{{\tabcolsep}}{{{GAP / 2 / LINE:.3f}\linewidth}}",
        "\n\\par\\medskip\n".join(blocks),
        r"\par\egroup",
    ]
    return "".join(f"{line}\n" for line in lines).encode("utf-8", "backslashreplace")


def _blocks(title: str, table: Table) -> list[str]:
    table = filled([{key: None if cell == Cell.missing() else cell for key, cell in row.items()} for row in table])
    first, *others = table[0]
    shared = [heading for heading in others if heading in SAID_ONCE and len({row[heading] for row in table}) == 1]
    facts = "; ".join(f"{heading}: {table[0][heading]}" for heading in shared)
    caption = " ".join(filter(None, [title and rf"\textbf{{{_breakable(title)}}}", facts and f"({_breakable(facts)})"]))
    table = [{heading: cell for heading, cell in row.items() if heading not in shared} for row in table]
    widths = column_widths(table, _column_width)
    panels = [
        _tabular(table[start : start + PANEL_ROWS], {name: widths[name] for name in names})
        for names in panel_columns(table, widths, LINE)
        for start in range(0, len(table), PANEL_ROWS)
    ]
    return [f"{caption}\\par\\nobreak\\smallskip\n{panels[0]}" if caption else panels[0], *panels[1:]]


def _tabular(table: Table, widths: Mapping[str, float]) -> str:
    """The room that is left over goes to the columns after the first, so that it is as wide in every panel."""
    first, *others = widths
    spare = (LINE + GAP - sum(widths.values())) / max(len(others), 1)
    shares = [
        (width - GAP + (spare if heading != first or not others else 0)) / LINE for heading, width in widths.items()
    ]
    columns = "".join(rf"p{{{int(1000 * share) / 1000:.3f}\linewidth}}" for share in shares)
    gaps = {heading: _gap(table, heading, share * LINE) for heading, share in zip(widths, shares, strict=True)}
    rows = [
        list(map(_breakable, widths)),
        *([_shown(row[heading], gaps[heading]) for heading in widths] for row in table),
    ]
    header, *body = (" & ".join(rf"\raggedright {text}" for text in row) + r" \tabularnewline" for row in rows)
    lines = [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", *lines, r"\end{tabular}"])


def _gap(table: Table, heading: str, width: float) -> str:
    """Small print stands under its text throughout a column, unless it fits beside it throughout."""
    lines = (
        _ems(row[heading].text) + SMALLER * _ems(_small_print(row[heading])) for row in table if row[heading].parts
    )
    return " " if max(lines, default=0) <= width else r"\newline "


def _shown(cell: Cell, gap: str) -> str:
    text, rest = _breakable(cell.text), _breakable(_small_print(cell))
    if cell.parts:  # figures
        text, rest = _MINUS.sub("$-$", text), _MINUS.sub("$-$", rest)
    text = rf"\textbf{{{text}}}" if cell.verdict.startswith("best") else text
    return text + (rest and rf"{gap}{{\scriptsize {rest}}}")


def _small_print(cell: Cell) -> str:
    return " ".join(filter(None, [cell.detail, cell.verdict and f"({cell.verdict})"]))


def _pieces(word: str) -> list[str]:
    return _PIECE.findall(word) if _ems(word) > WIDEST_COLUMN - 1 else [word]


def _breakable(text: str) -> str:
    return " ".join(r"\allowbreak{}".join(map(escape_latex, _pieces(word))) for word in one_line(text).split())


def _ems(text: str) -> float:
    """A little more than in Computer Modern, which is wider than Times."""

    def of(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "MW":
            return 1.1
        return 0.85 if character.isupper() or character in "mw+=@%&#<>" else 0.4 if character in " .,()-il" else 0.56

    return sum(map(of, text))


def _column_width(heading: str, cells: Sequence[Cell]) -> float:
    """With its gap, and with small print on a line of its own."""
    lines = [_ems(cell.text) * (1.15 if cell.verdict.startswith("best") else 1) for cell in cells]
    lines += [SMALLER * _ems(_small_print(cell)) for cell in cells]
    lines += [_ems(piece) for word in heading.split() for piece in _pieces(word)]
    return GAP + min(WIDEST_COLUMN, max(lines))
