"""What a document holds beside its stories: licence, credits, contents, preface; or questions."""

import re
from collections.abc import Sequence
from itertools import pairwise

from hf_storal.data.files.documents.blocks import BULLET, NUMBER, TEXT, Block
from hf_storal.errors import UserError
from hf_storal.text.scripts import simplified
from hf_storal.text.words import normalize

_SHORT = 200  # characters. No credit, heading or question is longer
EBOOK_START = re.compile(r"(?i)\W*start of (?:the|this) project gutenberg")
_EBOOK_END = re.compile(r"(?i)\W*end of (?:the |this )?project gutenberg")
_MAKING = (
    "(?:re)?told|written|translated|illustrated|edited|collected|compiled|selected|adapted|produced|published|posted"
)
_CREDIT = re.compile(
    rf"(?s)(?i:(?:{_MAKING}) (?:\w+ ){{0,3}}by:?) (?!.* [a-z]+,? [a-z]+[.!?]$)[A-Z].*"
    r"|(?i:by) (?:(?:[A-Z][\w.'’-]*+|and|de|la),? ?){1,6}"
    rf"|(?:{BULLET})?(?i:author|translat\w+|illustrat\w+|source|date|posted|published|tags|licen[cs]e|language):.*"
    rf"|{BULLET}Text:.*|(?i:copyright\b|©).*|.*(?i:all rights reserved)\.?|\[(?i:illustration|picture).*\]"
    r"|(?:作者|[译譯]者|[来來]源|[编編]者|整理|日期|(?:发布|更新)时间|当前位置|[上下]一篇|责任编辑)[:：].*"
    r"|时间[:：] ?\d{4}-.*"
    r"|[-—–] ?\d{1,4} ?[-—–]|\[(?i:pg|page) \w+\]|版[权權]所有.*|\S{2,12}[ 　]+[编編]?[著译譯编編]"
    r"|(?i:the end|finis)\.?|[（(]?全?[文书書]?完[）)]?"
)
_ASIDE = re.compile(
    r"(?i)(?:(?:table of )?contents|(?:\S+ )?preface|foreword|introduction|(?:alphabetical )?index(?: of \w+)?"
    r"|(?:foot|end)?notes|transcriber.s notes?|appendix.*|glossary|bibliography|references|acknowledge?ments?"
    r"|about(?: us| th(?:e|is) (?:author|book|site|collection|edition))?|licen[cs]e|dedication|comments"
    r"|discussion|(?:\w+ )?questions|vocabulary|activities|思考题?|练习题?|生词|注释"
    r"|(?:list of )?(?:illustrations|fables)|(?:the )?life of (?:aesop|æsop)"
    r"|目\s*录|(?:[自代]|译者)?序言?|前\s*言|引言|后\s*记|附录.*|内容简介|作者简介|简介|出版说明|版权信息|评论)[.:：]?"
)
_COLLECTION = re.compile(
    r"(?i)(?:(?:the )?(?:fables|tales|stories) (?:of|from|for) .*"
    r"|.*\b(?:fables|stories|tales|parables|collection|anthology)"
    r"|.*(?:寓言|[^的]故事|故事[集选]|大全|[全合选]集|精选|[0-9一二三四五六七八九十百][则篇])》?)\W*(?:\(.*\))?"
)
_TABLE_HEADERS = {"story", "故事", "fable", "text"}, {"title", "moral", "id", "no", "标题", "寓意", "序号"}
_ENTRY_MARKS = re.compile(rf"(?m)^\W*{NUMBER}[.、．)\s]|[\s.…·]+\d+\s*$")
_OPTION = r"^[ \t*✓√•-]*[(（\[]?{}[ \t]*[.)）\]．、]"
_FIRST = r"(?:[(（]?(?:[AaＡ]|(?<![?？])1)[.)）．、:：]|[AＡ][ 　]|①|[=~])"
_SECOND = r"(?:\s[*(（]?[BbＢ2][.)）．、:：]|\s[BＢ][ 　]|\s?②|\s[=~]\w)"
_OPTIONS = re.compile(
    rf"(?m){_OPTION.format('[AaＡ]')}[^\n]{{1,{_SHORT}}}?(?:\n{{1,2}}{_OPTION.format('[BbＢ]')}|\s[(（]?[BＢ][.)）．、])"
    rf"|[?？]\n{BULLET}[^\n]*\n{BULLET}"
    rf"|(?:[?？]|[(（]\s{{0,8}}[)）]。?)[\s{{*]{{0,8}}{_FIRST}[^\n]{{1,{_SHORT}}}?{_SECOND}"
    rf"|^(?i:(?:\w+ )?questions?|[问問][题題]|思考[题題])(?:[:：]|\n)[^?？]{{4,{_SHORT}}}[?？]$"
)
_QUESTION = re.compile(
    rf"(?m)^(?:{BULLET}|(?:Q|Question |[(（])?\d{{1,2}}[.)）．、:])[^\n]{{4,{_SHORT}}}"
    r"(?:[?？]|_{3}[.。]?|[(（]\s+[)）]。?)$"
)


def inside_licence(texts: Sequence[str]) -> slice:
    """The part of a Project Gutenberg book that is the book."""
    start = next((place + 1 for place, text in enumerate(texts) if EBOOK_START.match(text[:_SHORT])), 0)
    return slice(start, next((place for place, text in enumerate(texts) if _EBOOK_END.match(text[:_SHORT])), None))


def is_credit(text: str) -> bool:
    return len(text) <= _SHORT and _CREDIT.fullmatch(text) is not None


def is_aside(title: str) -> bool:
    return _ASIDE.fullmatch(simplified(title[:_SHORT])) is not None


def names_collection(title: str) -> bool:
    return _COLLECTION.fullmatch(simplified(title[:_SHORT])) is not None


def without_contents(blocks: list[Block]) -> list[Block]:
    """Less the paragraphs whose lines mostly repeat the headings."""

    def key(line: str) -> str:
        return normalize(_ENTRY_MARKS.sub("", line)) if len(line) <= _SHORT else ""

    def is_contents(text: str) -> bool:
        lines = text.split("\n")
        return 2 * sum(key(line) in titles for line in lines) > len(lines)

    titles = {key(block.text) for block in blocks if block.is_heading} - {""}
    return [block for block in blocks if len(titles) < 2 or block.level != TEXT or not is_contents(block.text)]


def refuse_table(texts: Sequence[str], name: str) -> None:
    for cells in pairwise(normalize(text[:20]) for text in texts):
        if all(headers.intersection(cells) for headers in _TABLE_HEADERS):
            raise UserError("its stories are in a table; save that as .xlsx or .csv", file=name)


def refuse_question_sheet(texts: Sequence[str], name: str) -> None:
    """One with lettered options, or with more numbered questions than a book would have by chance."""
    text = "\n".join(texts)
    has_questions = len(_QUESTION.findall(text)) > max(1, len(texts) / 100)
    if found := _OPTIONS.search(text) or (has_questions and _QUESTION.search(text)):
        raise UserError(
            f"a question sheet (see {' '.join(found[0][:40].split())!r}); save it as a table with the columns story, "
            "question, A, B, ... and answer, or pass --split to read it as stories",
            file=name,
        )
