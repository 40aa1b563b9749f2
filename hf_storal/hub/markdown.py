"""Markdown in which names from users and from the Hub stay plain text."""

import re
from collections.abc import Iterable

from tabulate import DataRow, TableFormat, tabulate

from hf_storal.text.words import one_line

# An underscore inside a word is not emphasis, so `learning_rate` stays readable in the source.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
ROW = DataRow("| ", " | ", " |")
# tabulate's own Markdown formats make the rule as long as the longest cell, which may be a paragraph.
UNPADDED = TableFormat(None, lambda widths, _: "|" + " --- |" * len(widths), None, None, ROW, ROW, 0, None)


class Verbatim(str):
    """The only text that a template leaves unescaped."""


def escape(text: object) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(text))


def escape_unless_verbatim(value: object) -> str:
    return value if isinstance(value, Verbatim) else escape(value)


def markdown_table(headings: Iterable[object], rows: Iterable[Iterable[object]]) -> Verbatim:
    cells = [list(map(escape, row)) for row in rows]
    return Verbatim(tabulate(cells, list(map(escape, headings)), UNPADDED, stralign=None, disable_numparse=True))
