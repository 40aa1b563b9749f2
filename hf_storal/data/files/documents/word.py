"""Word documents."""

import re
import zlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from zipfile import BadZipFile, ZipFile

from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.documents.blocks import BOLD, BULLET, GUESSED, RULE, TEXT, Block
from hf_storal.data.files.documents.titles import could_be_title
from hf_storal.errors import UserError

MAX_XML_BYTES = 30_000_000
MAX_UNPACKED_BYTES = 500_000_000  # with its pictures
MAX_PIECES = 300_000

_GAP = Block("", RULE)
_SUBTITLE = GUESSED  # a title, unless it stands below one
_HEADING_STYLE = re.compile(r"(?i)title|heading ([1-8])")
_UNREAD_STYLE = re.compile(r"(?i)caption|toc \d|toc heading")
# Text boxes are stored twice, pinyin stands above the text, and moved text is also where it went.
_PARAGRAPHS = ".//w:p[not(ancestor::*[local-name()='Fallback'])]"
_RUNS = ".//w:r[not(ancestor::w:rt or ancestor::w:moveFrom or ancestor::w:del or w:rPr/w:vanish)]"
_ITEM = "w:pPr/w:numPr/w:numId[@w:val != 0] | w:pPr/w:pStyle[contains(@w:val, 'Number') or contains(@w:val, 'Bullet')]"
_BOLD = "boolean(w:rPr/w:b[not(@w:val='0' or @w:val='false')] | w:rPr/w:rStyle[@w:val='Strong'])"


def blocks(file: OpenFile) -> list[Block]:
    import docx

    name = str(file.path)
    try:
        parts = ZipFile(file.stream()).infolist()
        xml = sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels")))
        if xml > MAX_XML_BYTES or sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            limits = f"{MAX_XML_BYTES // 10**6} MB of text and styles, and {MAX_UNPACKED_BYTES // 10**6} MB in all"
            raise UserError(f"too large; unpacked, the limits are {limits}", file=name)
        document = docx.Document(file.stream())
        if document.element.xpath("count(.//w:p) + count(.//w:r)") > MAX_PIECES:
            raise UserError(f"too large; the limit is {MAX_PIECES:,} paragraphs and runs of text", file=name)
        return _with_telling_gaps(list(_blocks(document)))
    except UserError:
        raise
    except (BadZipFile, zlib.error, LookupError, SyntaxError, ValueError, OSError, EOFError, RuntimeError) as error:
        raise UserError(
            f"not a readable .docx document ({error}); save it again, with no password", file=name
        ) from None


def _blocks(document: Any) -> Iterator[Block]:
    levels: dict[str | None, int | None] = {None: TEXT}
    is_below_heading = False
    for paragraph in document.element.body.xpath(_PARAGRAPHS):
        if paragraph.style not in levels:
            levels[paragraph.style] = _level(document.styles.element, paragraph.style)
        if (level := levels[paragraph.style]) is None or (level == _SUBTITLE and is_below_heading):
            continue
        if outline := paragraph.xpath("w:pPr/w:outlineLvl[@w:val < 8]/@w:val"):
            level = int(outline[0]) + 2
        is_item = level == TEXT and paragraph.xpath(_ITEM)
        if not (lines := list(_lines(paragraph))):
            yield _GAP
        for text, is_bold in lines:
            is_below_heading = level != TEXT or is_bold
            is_bold = is_bold and level == TEXT
            yield Block(BULLET * bool(is_item and not is_bold) + text, BOLD if is_bold else level)


def _with_telling_gaps(blocks: list[Block]) -> list[Block]:
    """An empty paragraph may end a story where no title does, unless every paragraph has one."""
    told = [block for block in blocks if block != _GAP]
    is_untitled = told and told[0].level == TEXT and not could_be_title(told[0].text)
    return blocks if is_untitled and any(_GAP not in pair for pair in pairwise(blocks)) else told


def _lines(paragraph: Any) -> Iterator[tuple[str, bool]]:
    """Each with whether it is all bold. `paragraph.text` would leave out tracked insertions and fields."""
    lines: list[list[tuple[str, bool]]] = [[]]
    for run in paragraph.xpath(_RUNS):
        if next(run.iterancestors(paragraph.tag)) is paragraph:  # and not one in a text box
            is_bold, (first, *later) = run.xpath(_BOLD), run.text.split("\n")
            lines[-1].append((first, is_bold))
            lines += [[(text, is_bold)] for text in later]
    for runs in lines:
        if text := "".join(text for text, _ in runs).strip():
            yield text, all(is_bold for part, is_bold in runs if part.strip())


def _level(styles: Any, style_id: str) -> int | None:
    """None for a style that holds no story. The title is above the first level of heading."""
    style = styles.get_by_id(style_id)
    for _ in range(10):  # it may be based on itself
        if style is None:
            break
        if _UNREAD_STYLE.fullmatch(style.name_val or ""):
            return None
        if style.name_val == "Subtitle":
            return _SUBTITLE
        if heading := _HEADING_STYLE.fullmatch(style.name_val or ""):
            return int(heading[1] or 0) + 1
        if outline := style.xpath("w:pPr/w:outlineLvl[@w:val < 8]/@w:val"):
            return int(outline[0]) + 2
        style = style.base_style
    return TEXT
