"""A list as people type or paste it: numbered, bulleted or tagged, under a question, and with repeats.

Files and pipelines both read their candidates here. Whatever could be a candidate's own text stays.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from html.entities import html5
from itertools import pairwise
from typing import Any, NamedTuple

from .texts import HAN_CHARACTER, language_of

NESTING = 4  # markers within markers, as in "- 1. (a) Be kind."
HIGHEST_NUMBER = 999  # or the list's length. Above that, "1914." and "1915." are years.
HEADING_LINES, HEADING_LENGTH = 4, 400
INVISIBLE = "\u200b\u2060\ufeff"
HAN = HAN_CHARACTER.pattern
WORD = re.compile(r"[^\W_]")
CAPITAL = rf"(?:[A-Z][a-z ']|{HAN})"
OPENING = rf"(?:{CAPITAL}|[A-Z][A-Z.]|\d+\s?[^\W\d]|['\"‘“《])"  # of a sentence

# An HTML parser would also swallow "<extra_id_1>" and "a<b and c>d", so only well-formed tags of known elements go.
_BLOCKS = (
    "address|article|aside|blockquote|body|br|center|dd|div|dl|dt|figcaption|figure|footer|h[1-6]|head|header|hr|html"
    "|li|main|nav|ol|p|pre|section|table|tbody|td|tfoot|th|thead|title|tr|ul"
)
_INLINE = "a|abbr|b|big|cite|code|del|em|font|i|img|ins|link|mark|meta|o:p|q|small|span|strong|sub|sup|time|u|wbr"
_ATTRIBUTE = r"""\s++(?:[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)|hidden|itemscope|noshade|nowrap)"""
_TAG = re.compile(rf"<(?P<end>/?)(?P<name>(?P<block>{_BLOCKS})|{_INLINE})(?:{_ATTRIBUTE})*+\s*+/?>", re.IGNORECASE)
_UNSEEN = re.compile(
    r"<!--(?:(?!<!--).)*?-->|<!doctype[^<>]*>|<(script|style)\b(?:(?!<\1).)*?</\1\s*>", re.IGNORECASE | re.DOTALL
)
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|(?P<name>[A-Za-z][A-Za-z0-9]{1,31}));")
_MID_SENTENCE = re.compile(r"\w <[^<>]+> [a-z]")
# A line of a pasted page: a block's tag at its edge, and not as a word of it.
_EDGE_TAG = re.compile(rf"^<(?:{_BLOCKS})(?:{_ATTRIBUTE})*+ ?/?>(?! (?-i:[a-z])|$)|(?<!\w )</(?:{_BLOCKS})>$", re.I)

RULE = re.compile(r"(?:[-_=*~#+.`·•…–—―─━═－＿＝＊★☆] ?){3,}+|[…—―]{2}")
BOX = r"(?:[(（\[【]\s{0,8}+[√×✓]?\s{0,8}+[)）\]】]|[_＿]{2,40}+)"  # where a pupil answers
SHAPES = (
    "•◦▪▫●○◉◎■□◆◇▲▶►▷▸➢➤➔➜➡☞👉★☆⭐✦✧❖🔹🔸‣⁃✓✔✅☐☑※\uf06c\uf06e\uf075\uf076\uf0a7\uf0b7\uf0d8\uf0fc"  # and Word's own
)
DASHES = r"\-*+>–—－＊→"
BULLET = re.compile(
    rf"[{SHAPES}・·∙]\ufe0f?(?!\s*+[+=×÷])|(?:[{DASHES}]|\[[ x]\])(?=\s|$)"
    rf"|[-–—－*](?={CAPITAL}[^*]*$)|{BOX}(?=\s*+{OPENING})"
)
SIGNED = re.compile(rf"[{DASHES}]\s++\d(?!\d*[.)]\s)")  # "- 5 degrees" is a bullet only among bullets
RATING = re.compile(r"[★☆⭐]{2}")
BOLD = re.compile(r"\*\*([^*]+)\*\*")
TICK = re.compile(rf"(?<=[.!?。！？])\s{{0,8}}+(?:{BOX}|[★✓✔√])$|^_{{3,}}+$")
MAY_BE_TEXT = re.compile(r"[-+>–—－→]|\W?\d")  # where no other line has a marker

CIRCLED = "[①-⒛❶-❿㉑-㉟㈠-㈩]"
ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx".split()  # noqa: SIM905
INITIAL, INITIALS = re.compile(r"[A-Z]\. [A-Z]"), re.compile(r"[A-Z]\. [A-Z]\.")
GAP = re.compile(r"(?:\s\s|[\t\n\u3000。！？；]|[.!?;]['\"”’]?\s)\s*$")
JOINED = re.compile(r"(?:\b(?:and|or) |[和与或及A-Za-z0-9]|^[\s,，、]*)$")  # "(1) and (2)" names another list's items

ASKS = re.compile(
    rf"^#+ |(?:[?？:：…]|\.\.\.|{BOX})[.。*\s]*+(?:{BOX}|[(（\[]\d+ ?(?:分|marks?|points?|pts?)[)）\]])?$"
)
OF_THE_STORY = re.compile(
    r"(?i)\b(?:this|the) (?:story|fable|passage|text|tale|moral|lesson|theme|main idea|following)\b"
    r"|\b(?:which|what|best) (?:moral|lesson|proverb|saying)|\bwhich of these|\bwhat \w+ (?:we|you) learn"
    r"|^question ?\d*:|^(?:why|what|how|who|where) (?:did|was|were)\b|^[^你我人为，]{1,6}[为為]什[么麼]"
    r"|[这這本该該][个個则則篇]?(?:故事|寓言|短文|文)|(?:故事|寓言)(?:告[诉訴]|[说說]明)|寓意|下列|以下"
    r"|什[么麼](?:道理|[启啟]示)|(?:道理|[启啟]示)是|(?:[学學]到|明白|懂得)了?什[么麼]|^(?:[问問][题題]|[题題]目)\d*[:：]"
)
TELLS = re.compile(
    r"(?i)\b(?:choose|circle|select|pick|tick) the (?:(?:best|correct|right) (?:answer|option|moral|lesson|ending)"
    r"|(?:moral|lesson)(?: of| that|\W*$))|[选選][择擇出].{0,20}(?:寓意|答案|一[项項])"
    r"|^(?:\w、)?\w{0,2}[选選][择擇][题題]"
)
QUESTION_NUMBER = re.compile(rf"(?:{BOX}\s*)?(?i:q|question )?\d+[.．、:：)]")
QUESTION_THEN_OPTIONS = re.compile(rf"(?s)(.{{1,{HEADING_LENGTH}}}?(?:[?？]|[:：](?=\s*\n)|{BOX})(?:\s*{BOX})?)\s*(.+)")
ANSWER_KEY = re.compile(r"(?i:(?:correct )?answer|key|【?(?:正确|参考)?答案)\s?[:：】]\s?\(?[A-Ha-h]\)?[.。]?")

PAUSE = re.compile(rf" ?(?:[,;:.!]++(?= |$|{HAN})|[，；：。！、…—–]++(?!\d)) ?| - |(?<={HAN}) (?={HAN})")
PLAIN_MARKS = str.maketrans("‘’“”「」？（）", '\'\'""""?()')


class Item(NamedTuple):
    at: int  # the place of its line
    written: str  # that line, or its part of one that holds several
    text: str  # empty for a ruled line, or a marker alone


class Numbering:
    """One kind of sign, in any of the ways that it is set off from its text."""

    def __init__(self, sign: str, place: Callable[[str], float], highest: int = HIGHEST_NUMBER) -> None:
        is_digits = bool(re.fullmatch(sign, "1"))
        self.place_of, self.highest, self.is_digits = place, highest, is_digits
        enclosed = rf"[(（\[【]\s?({sign})\s?[)）\]】]" + (f"|({CIRCLED})" if is_digits else "")
        unless = r"[\d.]" if is_digits else r"\.|[A-Za-z]\."  # 1.5, A... and A.D.
        colon = r"(?:\s?[:：]| [-–—] )" + (r"(?!\s?\d)" if is_digits else "")
        after = rf"\s?[.．]?[)）]|\s?[.．。、](?!{unless})|{colon}|\t|\ufe0f?\u20e3"
        self.enclosed = re.compile(enclosed)
        marker = rf"(?:{enclosed})[.．:：、]?|(?:(?i:option|choice|moral) |选项|寓意|#)?({sign})(?:{after})"
        self.mark = re.compile(rf"(?:{BOX}\s{{0,8}}|\*)?(?:{marker})")

    def place(self, mark: re.Match[str]) -> float:
        return self.place_of(mark[mark.lastindex or 0])

    def marks(self, lines: list[str]) -> dict[int, re.Match[str]]:
        return {at: mark for at, line in enumerate(lines) if (mark := self.mark.match(line))}

    def __call__(self, lines: list[str]) -> list[str]:
        marks = self.marks(lines)
        rests = self.rests(marks, lines) if marks else {}
        return [rests.get(at, line) for at, line in enumerate(lines)] if rests else lines

    def rests(self, marks: dict[int, re.Match[str]], lines: list[str]) -> dict[int, str]:
        """What follows each mark, or nothing if they only look like numbering."""
        places, highest = {at: self.place(mark) for at, mark in marks.items()}, max(len(lines) + 2, self.highest)
        is_whole = sorted(places.values()) == list(range(1, sum(map(bool, lines)) + 1))
        names = {at for at in marks if INITIALS.match(lines[at])}  # "C. S. Lewis", unless the count needs its C
        if is_whole and len(names) < len(marks):
            names = set()
        rests = {at: lines[at][marks[at].end() :] for at in marks.keys() - names if places[at] <= highest}
        counted = {places[at] for at, rest in rests.items() if rest.strip()}
        is_counting = any(place + 1 in counted for place in counted) or (self.is_digits and 1 in counted)
        initials = {lines[at][0] for at in marks.keys() - names if INITIAL.match(lines[at])}
        if initials and not any({place + 1, place + 2} <= counted for place in counted):
            is_counting &= {1, 2} <= counted and len(rests) == len(marks) and len(set(map(style, marks.values()))) == 1
        # "(1) and (2)" names the items of some other list, or comes late in its own.
        refer = [at for at, rest in rests.items() if self.enclosed.match(lines[at]) and self.enclosed.search(rest)]
        is_own = is_whole and all(places[at] > 2 for at in refer)
        return rests if is_counting and (is_own or not refer) else {}

    def starts(self, lines: list[str]) -> dict[int, list[int]]:
        """Where the later options of a line begin, if only they make the count whole."""
        marks = self.marks(lines)
        own = {at: mark for at, mark in marks.items() if style(mark) == style(marks[max(marks)])}
        if not own or len(own) < sum(map(bool, lines[min(own) :])):
            return {}
        if len(own) == 1 and (above := "".join(lines[: min(own)])) and not is_asking(above):
            return {}
        taken = set(map(self.place, own.values()))
        starts: dict[int, list[int]] = {}
        for at, last in own.items():
            for mark in self.mark.finditer(lines[at], last.end()):
                step = self.place(mark) - self.place(last)
                before = lines[at][max(last.end(), mark.start() - 40) : mark.start()]
                if step < 1 or self.place(mark) in taken or style(mark) != style(last) or JOINED.search(before):
                    continue
                # With no gap, "vitamin C. It helps" begins an option only where the list is laid out so.
                if mark.end() < len(lines[at]) and (GAP.search(before) or (step == 1 and (starts or at == min(own)))):
                    starts.setdefault(at, []).append(mark.start())
                    taken.add(self.place(last := mark))
        return starts if taken == set(range(1, len(own) + sum(map(len, starts.values())) + 1)) else {}


class BareSigns(Numbering):
    """As in "A Be kind." and "A 文本". Only a whole count from the start shows them."""

    def __init__(self, mark: str, place: Callable[[str], float]) -> None:
        self.mark, self.place_of = re.compile(mark), place

    def rests(self, marks: dict[int, re.Match[str]], lines: list[str]) -> dict[int, str]:
        rests = {at: lines[at][mark.end() :] for at, mark in marks.items()}
        places, texts = set(map(self.place, marks.values())), list(rests.values())
        is_whole = places == set(range(1, len(places) + 1)) and len(marks) == sum(map(bool, lines))
        return rests if is_whole and len(places) > 1 and len(set(texts)) > 1 and not are_names(texts) else {}


def are_names(rests: list[str]) -> bool:
    """Whether letters belong to what follows them: "A Major", "A 型血", "A is taller than B"."""
    is_one_noun = len({rest[0] for rest in rests}) == 1 and rests[0][0] in "型组股类区级班队点座"
    is_titles = all(re.fullmatch(r"(?:[A-Z][a-z]* ?)++", rest) for rest in rests) and len(set(rests)) < 3
    return is_one_noun or is_titles or bool(re.search("(?<![A-Za-z])B(?![A-Za-z])", rests[0]))


def style(mark: re.Match[str]) -> tuple[bool, str]:
    sign = mark.lastindex or 0
    return mark[sign].islower(), unicodedata.normalize("NFKC", mark.string[mark.end(sign) : mark.end()]).strip()


def letter_place(sign: str) -> float:
    return ord(unicodedata.normalize("NFKC", sign).upper()) - ord("A") + 1


def han_place(sign: str) -> float:
    tens, ten, units = sign.rpartition("十")
    return (10 * unicodedata.numeric(tens or "一") if ten else 0) + unicodedata.numeric(units or "〇")


NUMBERINGS = [
    Numbering(r"\d{1,6}", lambda sign: int(sign) if sign.isdecimal() else unicodedata.numeric(sign)),
    Numbering("(?a:(?i:{}))".format("|".join(ROMAN)), lambda sign: ROMAN.index(sign.lower()) + 1),
    Numbering("[A-Za-zＡ-Ｚａ-ｚ]", letter_place, highest=0),  # in a short list, "J." and "K." are initials
    Numbering("[二三四五六七八九]?十[一二三四五六七八九]?|[一二三四五六七八九]", han_place),
    Numbering("[甲乙丙丁戊己庚辛]", lambda sign: "甲乙丙丁戊己庚辛".index(sign) + 1),
    BareSigns(rf"(?<!\S)([A-Ha-hＡ-Ｈ])(?:\s++(?={OPENING})|(?={HAN}))", letter_place),
    BareSigns(rf"^(\d{{1,6}})\s++(?={CAPITAL}.*[.!?。！？]$)", int),  # "1 apple" and "2 apples" keep theirs
]
ANY_MARK = re.compile("|".join(numbering.mark.pattern for numbering in NUMBERINGS))


def numberings_for(lines: list[str]) -> list[Numbering]:
    """Most rows of a large file have no marks, and one look at each line shows it."""
    return NUMBERINGS if any(map(ANY_MARK.match, lines)) else []


def without_markup(text: str) -> str:
    """A line for each paragraph. Text with no HTML is returned as it is."""
    if "<" in text and _is_html(text):
        text = _TAG.sub(lambda tag: "\n" if tag["block"] else "", _UNSEEN.sub("", text))
        lines = (" ".join(line.split()) for line in _ENTITY.sub(_character, text).split("\n"))
        return "\n".join(filter(None, lines))
    return _ENTITY.sub(_character, text).strip()


def _is_html(text: str) -> bool:
    """A sentence may mention a tag. Markup closes one, or sets one between sentences."""
    opened = set()
    for tag in _TAG.finditer(text):
        name = tag["name"].lower()
        closes = tag["end"] and name in opened
        stands_alone = name in ("br", "hr", "p") or (name == "img" and "=" in tag[0])
        if (closes or stands_alone) and not _MID_SENTENCE.match(text, max(tag.start() - 2, 0)):
            return True
        opened.add(name)
    return False


def _character(entity: re.Match[str]) -> str:
    if entity["name"] and f"{entity['name']};" not in html5:
        return entity[0]
    return html.unescape(entity[0]).replace("\xa0", " ")


def without_tags(lines: list[str]) -> list[str]:
    """Lines that differ only in their markup are about it."""
    texts = list(map(without_markup, lines))
    texts = texts if all(texts) and len(set(texts)) == len(set(lines)) else lines
    if not any("<" in text and _EDGE_TAG.search(text) for text in texts):
        return texts
    bare = [_ENTITY.sub(_character, _TAG.sub("", text)).strip() for text in texts]
    return [own if _EDGE_TAG.search(text) or not own else text for text, own in zip(texts, bare, strict=True)]


def without_rules(lines: list[str]) -> list[str]:
    """Unless no line has a word, as in a choice of "*", "**" and "***"."""
    is_rule = [bool(RULE.fullmatch(line) or re.fullmatch("(?i)<hr ?/?>", line)) for line in lines]
    is_worded = any(is_rule) and any(map(WORD.search, lines))
    return ["" if rule else line for line, rule in zip(lines, is_rule, strict=True)] if is_worded else lines


def without_bullets(lines: list[str]) -> list[str]:
    rests = {at: line[mark.end() :] for at, line in enumerate(lines) if (mark := BULLET.match(line))}
    if not any(len(WORD.findall(rest[:40])) > 1 and not SIGNED.match(lines[at]) for at, rest in rests.items()):
        return lines
    texts = [rests.get(at, line) for at, line in enumerate(lines)]
    is_the_choice = any(map(RATING.match, lines)) or len(set(trimmed(texts))) == 1 < len(set(lines))
    return lines if is_the_choice else texts


def without_emphasis(lines: list[str]) -> list[str]:
    return [bold[1] if (bold := BOLD.fullmatch(line)) else TICK.sub("", line) for line in lines]


def trimmed(lines: Sequence[str]) -> list[str]:
    return [line.strip().strip(INVISIBLE).strip() for line in lines]


def without_markers(lines: list[str]) -> list[str]:
    texts = lines
    for _ in range(NESTING):
        before = texts
        steps: list[Callable[[list[str]], list[str]]] = [without_emphasis, without_bullets, *numberings_for(texts)]
        for step in steps:
            if (found := step(texts)) != texts:
                texts = trimmed(found)
        if texts == before:
            break
    marked = [line for line, text in zip(lines, texts, strict=True) if line != text]
    return lines if len(marked) == 1 < sum(map(bool, lines)) and MAY_BE_TEXT.match(marked[0]) else texts


def options_of(lines: list[str]) -> list[list[str]]:
    """Each line's parts: "A. Run.  B. Wait." has two, and three after a question."""
    if lines and (asked := QUESTION_THEN_OPTIONS.fullmatch(lines[0])):
        first, *others = cut_lines([asked[2], *lines[1:]])
        if len(first) > 1 and is_asking(asked[1]):
            return [[asked[1], *first], *others]
    return cut_lines(lines)


def cut_lines(lines: list[str]) -> list[list[str]]:
    starts = next(filter(None, (numbering.starts(lines) for numbering in numberings_for(lines))), {})
    parts = [[line] for line in lines]
    for at, line in enumerate(lines):
        if at in starts:
            ends = pairwise([0, *starts[at], len(line)])
            parts[at] = [line[start:end].strip().rstrip(",;，；").strip() for start, end in ends]
        elif line[:1] in SHAPES and line and not RATING.match(line):
            found = trimmed(re.split(rf"(?<![!-~])(?<!^)(?={line[0]})", line))
            parts[at] = found if all(map(WORD.search, found)) else [line]
    return parts


def is_asking(line: str) -> bool:
    return len(line) <= HEADING_LENGTH and any(cue.search(line) for cue in (ASKS, OF_THE_STORY, TELLS, QUESTION_NUMBER))


def shape(text: str) -> str:
    """Equal for two markers of one list."""
    word = "".join(text.removeprefix("**").split()[:1])
    for kind, signs in {
        "1": r"\d+",
        "A": r"\b(?:[A-Za-zＡ-Ｚ]|[ivxIVX]+)\b",
        "一": "[一二三四五六七八九十]+",
        "①": CIRCLED,
    }.items():
        word = re.sub(signs, kind, word)
    return re.sub(f"[{SHAPES}{DASHES}]", "-", word)


def is_heading(line: str, below: list[str]) -> bool:
    """Above markers that it lacks, any question is one. Above a bare list, it must be numbered or about the story."""
    asks, texts = ASKS.search(line), without_markers(below)
    first, second = (own[: own.rfind(text)].strip() for own, text in zip(below[:2], texts[:2], strict=True))
    if not (first and second):
        is_set = OF_THE_STORY.search(line) or (QUESTION_NUMBER.match(line) and not any(map(ANY_MARK.match, below)))
        return bool(TELLS.search(line) or (asks and is_set and not any(map(ASKS.search, below))))
    if shape(line).startswith(shape(first)) or re.search(r"(?i)\b(?:2|b|ii|二|乙|②)\b", first):
        return False  # it is an item too, perhaps one whose marker was not copied
    if shape(first) == "-" and any(map(ASKS.search, texts)) and not OF_THE_STORY.search(line):
        return line.endswith((":", "："))
    is_numbered = QUESTION_NUMBER.match(line) and "A" in shape(first)
    is_stem = OF_THE_STORY.search(line) and shape(first) != "-" and not line.endswith((".", "!", "。", "！"))
    return bool(asks or is_numbered or is_stem or TELLS.search(line))


def headings(lines: list[str]) -> set[int]:
    """The places of a question or an instruction above the options, and of a title above that."""
    found: set[int] = set()
    worded = [at for at, line in enumerate(lines[:20]) if line]
    for at in reversed(worded[:-2][:HEADING_LINES]):
        below = [lines[place] for place in worded if place > at and place not in found]
        if is_asking(lines[at]) and is_heading(lines[at], below):
            found.add(at)
    if found & set(worded[1:2]) and re.fullmatch(r"《.*》|[A-Z][a-z]+(?: [A-Za-z']+)* [A-Z][a-z]+", lines[worded[0]]):
        found.add(worded[0])
    return found


def bare_texts(lines: Sequence[str]) -> list[str]:
    """For lines that are known to be one candidate each."""
    texts = without_tags(trimmed(lines))
    return [bare or text or line for line, text, bare in zip(lines, texts, without_markers(texts), strict=True)]


def all_items(lines: Sequence[str]) -> list[Item]:
    """Every option, with its repeats."""
    texts = without_rules(without_tags(trimmed(lines)))
    if texts and ANSWER_KEY.fullmatch(texts[-1]) and not ANSWER_KEY.match(texts[0]):
        texts.pop()
    items = [
        Item(at, part if len(parts) > 1 else lines[at], part)
        for at, parts in enumerate(options_of(texts))
        for part in parts
    ]
    above = headings([item.text for item in items])
    items = [item for place, item in enumerate(items) if place not in above]
    bare = without_markers([item.text for item in items])
    return [Item(item.at, item.written, text) for item, text in zip(items, bare, strict=True)]


def wording(text: str) -> str:
    """Equal for texts that differ only in a first capital and a full stop."""
    text = " ".join(text.split())
    return text[0].lower() + text[1:].removesuffix(".") if " " in text else text.removesuffix("。")


def clauses(text: str) -> tuple[str, ...]:
    """Equal for texts that differ only in which mark ends each clause. A "?" or a new pause changes the sense."""
    plain = " ".join(text.translate(PLAIN_MARKS).split())
    plain = quoted[2] + quoted[3] if (quoted := re.fullmatch(r"""(["'])(.+)\1([.。]?)""", plain)) else plain
    parts = [part for part in PAUSE.split(plain) if part]
    if sum(map(str.isalpha, plain[:40])) < 2:
        return (text,)
    return tuple(part[0].lower() + part[1:] if " " in plain else part for part in parts)


def first_places(texts: Sequence[str]) -> list[int]:
    """For each text, the index of its first copy."""
    worded: dict[str, int] = {}
    firsts = [worded.setdefault(wording(text), at) for at, text in enumerate(texts)]
    keys = {at: clauses(texts[at]) for at in worded.values()}
    variants, earliest = Counter(keys.values()), {key: at for at, key in reversed(keys.items())}
    # With three ways to punctuate one text, or nothing else on offer, punctuation is the very choice.
    return [earliest[keys[at]] if variants[keys[at]] < min(3, len(keys)) else at for at in firsts]


def list_items(lines: Sequence[str]) -> list[Item]:
    """Each distinct option, where it first comes."""
    items = [item for item in all_items(lines) if item.text]
    return [items[at] for at in dict.fromkeys(first_places([item.text for item in items]))]


def to_rank(given: list[Any], least: int, for_story: str = "") -> tuple[Sequence[Item], list[Any]]:
    """The items and texts to score: of a bank, those for its story. A faulty list is left as it is, to be refused."""
    is_text = all(issubclass(kind, str) for kind in set(map(type, given)))
    items, texts = remembered_items(tuple(given), least, for_story and language_of(for_story)) if is_text else ((), ())
    return (items, list(texts)) if items else ([Item(at, text, text) for at, text in enumerate(given)], given)


@lru_cache(maxsize=4)  # a bank comes again with every story
def remembered_items(lines: tuple[str, ...], least: int, language: str) -> tuple[tuple[Item, ...], tuple[str, ...]]:
    items = list_items(lines) if all(map(str.strip, lines)) else []
    if 0 < len(items) < least:  # with nothing to spare, repeats are scored too
        items = [item._replace(text=item.text or item.written) for item in all_items(lines)]
    if language:  # a number or a sign is in neither language
        others = {item for item in items if any(map(str.isalpha, item.text)) and language_of(item.text) != language}
        own = [item for item in items if item not in others]
        items = own if any(any(map(str.isalpha, item.text)) for item in own) else items
    return tuple(items), tuple(item.text for item in items)
