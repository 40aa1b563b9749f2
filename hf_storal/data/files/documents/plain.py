"""Plain text: a text a line, or a book whose lines are wrapped and whose titles have no mark."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, groupby, pairwise
from statistics import fmean

from hf_storal.data.files.documents import flow, matter
from hf_storal.data.files.documents.blocks import (
    ENDS_SENTENCE,
    MORAL_LABEL,
    PAUSES,
    RULE,
    RULE_LINE,
    Block,
    width,
)
from hf_storal.data.files.documents.dividing import in_doubt
from hf_storal.data.files.documents.titles import could_be_title, is_surely_title
from hf_storal.text.words import has_chinese

_NARROWEST, _WIDEST = 20, 160  # columns, at which text is wrapped
_HEADING = re.compile(r"(#{1,6})(?: +(.*))?")
_LINES_COMPARED = 200
_SURE = 3  # odds, that a line goes on from those above


def is_a_text_a_line(head: list[str], name: str) -> bool:
    """By the file's first lines. They are refused if they may as well be the paragraphs of a story."""
    lines = [line.strip() for line in head if line.strip()]
    is_marked = any(matter.EBOOK_START.match(line) or RULE_LINE.fullmatch(line) for line in lines)
    if is_marked or _has_titles(lines) or _margin(_groups(head, _spacing(head))):
        return False
    matter.refuse_question_sheet(lines, name)
    is_prose = _are_sentences([line for line in lines[:_LINES_COMPARED] if not line.endswith(PAUSES)])
    if is_prose and len(lines) > 1 and _may_be_paragraphs(head, lines):
        raise in_doubt(name, "its lines may be stories, or the paragraphs of one")
    return True


def _may_be_paragraphs(head: list[str], lines: list[str]) -> bool:
    """Of one story, or of several. Lines that are set out as paragraphs are need fewer signs of it."""
    odds, groups = flow.odds(lines), _groups(head, 0)
    is_indented = 2 * sum(line.startswith(("\u3000", "  ", "\t")) for line in head if line.strip()) > len(lines)
    is_set_out = is_indented or 4 * (len(groups) - 1) >= len(lines) > 2
    follows_line = [place > 0 for _, group in groups for place in range(len(group))][1:]
    within_groups = sum(compress(odds, follows_line)) if len(groups) > 1 else 0
    sure = sum(each >= _SURE for each in odds)
    return sum(odds) >= (-1 if is_set_out else 0) or within_groups > 0 or sure >= max(2, 0.4 * len(odds))


def blocks(lines: list[str], split: str | None) -> list[Block]:
    lines = lines[matter.inside_licence(lines)]
    groups = _groups(lines, _spacing(lines))
    if not (margin := _margin(groups)):
        groups = _groups(lines, 0)
    usual_gap = min((gap for gap, _ in groups[1:]), default=0)
    has_long_groups = 2 * sum(len(group) > 2 for _, group in groups) > len(groups)
    keeps_groups = split == "paragraph" and len(groups) > 1
    found = []
    for gap, group in groups:
        if gap > usual_gap or (has_long_groups and not margin):
            found.append(Block("", RULE))
        if keeps_groups:
            paragraphs = [group[:1], group[1:]] if group[1:] and _stands_out(*group[:2]) else [group]
        else:
            paragraphs = list(_paragraphs(group, margin)) if margin else [[line] for line in group]
        found += map(_block, paragraphs)
    return found


def _block(lines: list[str]) -> Block:
    text = "\n".join(map(str.strip, lines))
    return Block(heading[2] or "", len(heading[1])) if (heading := _HEADING.fullmatch(text)) else Block(text)


def _has_titles(lines: list[str]) -> bool:
    titles = [_stands_out(line, after) for line, after in pairwise(lines)]
    opening = next(
        (place for place, line in enumerate(lines) if not (could_be_title(line) or matter.is_credit(line))), 0
    )
    others = [line for line in lines if not (could_be_title(line) or MORAL_LABEL.fullmatch(line))]
    is_prose = _are_sentences(others)
    is_set_off = opening > 0 and is_surely_title(lines[0]) and sum(map(is_surely_title, lines)) > len(lines) / 20
    is_one_titled = opening == 1 and len(others) == len(lines) - 1 > 1 and all(map(ENDS_SENTENCE.search, others))
    return (is_one_titled or any(titles[:opening]) or sum(titles) >= max(2, len(lines) / 10)) and (
        is_prose or is_set_off
    )


def _are_sentences(lines: list[str]) -> bool:
    return sum(bool(ENDS_SENTENCE.search(line)) for line in lines) >= 0.75 * len(lines)


def _stands_out(line: str, after: str) -> bool:
    line = line.strip()
    return bool(_HEADING.fullmatch(line)) or (could_be_title(line) and width(after) >= max(1.5 * width(line), 30))


def _spacing(lines: Sequence[str]) -> int:
    """The blank lines that follow every line, as where each line ending was doubled."""
    return min((gap for gap, _ in _groups(lines, -1)[1:]), default=0)


def _groups(lines: Sequence[str], spacing: int) -> list[tuple[int, list[str]]]:
    """The runs of lines that have no wider gaps than this, each with the gap above it."""
    groups: list[tuple[int, list[str]]] = []
    gap = 0
    for is_blank, run in groupby(lines, lambda line: not line.strip()):
        for line in run:
            if is_blank:
                gap += 1
                continue
            if gap > spacing or not groups:
                groups.append((gap, []))
            groups[-1][1].append(line.rstrip())
            gap = 0
    return groups


def _margin(groups: list[tuple[int, list[str]]]) -> int:
    """The width at which the lines are wrapped, or 0 if they are not. Texts a line may lack their full stops too."""
    widths = sorted(width(line) for _, group in groups for line in group)
    margin = widths[len(widths) * 19 // 20] if widths else 0
    passages = [group for _, group in groups if len(group) > 1]
    if not (
        _NARROWEST <= margin <= _WIDEST and any(ENDS_SENTENCE.search(line) for each in passages for line in each[1:])
    ):
        return 0
    pairs = [pair for each in passages for pair in pairwise(each) if not is_surely_title(pair[0].strip())]
    pairs = [(line, after.lstrip()) for line, after in pairs if 2 * width(line) > margin]
    broken = [(line, after) for line, after in pairs if not ENDS_SENTENCE.search(line)]
    if 3 * len(broken) <= len(pairs):
        return 0
    full = fmean(width(line) + _first_word(after) >= 0.88 * margin for line, after in broken)
    running_on = fmean(line.endswith(PAUSES) or after[0].islower() for line, after in broken)
    whole = fmean(not each[0].lstrip()[0].islower() and bool(ENDS_SENTENCE.search(each[-1])) for each in passages)
    is_wrapped = full >= 0.8 and (len(broken) >= 10 or whole >= 0.5)
    return margin if is_wrapped or (running_on > 0.6 and whole > 0.6 and len(passages[0]) < _LINES_COMPARED) else 0


def _first_word(line: str) -> int:
    """The columns that it would have needed on the line above."""
    return 2 if has_chinese(line.lstrip()[:2]) else 1 + len("".join(line.split()[:1]))


def _paragraphs(lines: list[str], margin: int) -> Iterator[list[str]]:
    """Where no blank line ends a paragraph, a line that stops short does, or an indent, or a title."""
    paragraph: list[str] = []
    for line, after in pairwise([*lines, ""]):
        text, is_short = line.strip(), width(line) + _first_word(after) < 0.92 * margin
        may_begin = not paragraph or ENDS_SENTENCE.search(paragraph[-1])
        needs_capitals = not has_chinese(text) and (paragraph or 2 * width(line) > margin)
        is_title = (
            is_short
            and not after.lstrip()[:1].islower()
            and (is_surely_title if needs_capitals else could_be_title)(text)
        )
        is_credit = not paragraph and is_short and matter.is_credit(text)
        if (may_begin and is_title) or is_credit or RULE_LINE.fullmatch(text) or _HEADING.fullmatch(text):
            yield from filter(None, [paragraph, [line]])
            paragraph = []
            continue
        paragraph.append(line)
        if not after or (ENDS_SENTENCE.search(text) and (is_short or _indent(after) > _indent(line))):
            yield paragraph
            paragraph = []


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
