"""The text of a story that was scraped with its HTML.

An HTML parser would also swallow "<extra_id_1>" and "a<b and c>d", so only well-formed tags of known elements go.
"""

import html
import re
from html.entities import html5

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
