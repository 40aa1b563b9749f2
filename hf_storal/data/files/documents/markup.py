"""HTML pages, and Markdown by way of the HTML that it stands for."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile
from typing import Any

import yaml

from hf_storal.data.files.documents.blocks import BOLD, BULLET, RULE, TEXT, Block
from hf_storal.errors import UserError

Run = tuple[str, set[str]]  # a text, and the tags around it

_FRONT_MATTER = re.compile(
    r"(?s)\s*+(?:---[ \t]*\n(?P<yaml>[\w-]+:.*?)\n(?:---|\.\.\.)|\+\+\+\n.*?\n\+\+\+)[ \t]*(?:\n|$)"
)
_BOLD_TAGS = {"b", "strong"}
_LONGEST_FRONT_MATTER = 20_000
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_INLINE = "a abbr b bdi big cite code del em font i img ins kbd mark q rb ruby s small span strong sub sup time u wbr"
_UNSEEN = "title script style template noscript svg iframe button select textarea label rt rp figcaption del"
_CHROME_TAGS = {"nav", "aside", "footer", "dialog"}
_CHROME_NAMES = re.compile(
    r"(?i)(?<![a-z])(?:nav|navbar|navigation|menu|sidebar|footer|breadcrumbs?|comments?|share|social|cookies?|related"
    r"|toc|pagenum|pagination|ads?|advert|banner|contentinfo|copyright|byline|meta|boilerplate|footnotes?|fnanchor)(?![a-z])"
)


def front_matter(text: str, name: str) -> tuple[dict[str, str], str]:
    """The plain values at the top of a Markdown file, and the rest of it."""
    if not (found := _FRONT_MATTER.match(text, 0, _LONGEST_FRONT_MATTER)):
        return {}, text
    try:
        values = yaml.load(found["yaml"] or "{}", yaml.BaseLoader)  # which keeps every value as text
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"broken front matter ({getattr(error, 'problem', 'nested too deeply')})", file=name) from None
    values = values if isinstance(values, dict) else {}
    return {key: value for key, value in values.items() if isinstance(value, str)}, text[found.end() :]


def markdown_blocks(text: str, name: str) -> list[Block]:
    return html_blocks(_markdown().render(text), name)[0]


@cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").disable("code")  # people indent their paragraphs


def html_blocks(text: str, name: str) -> tuple[list[Block], str]:
    """The page's own content, without its navigation; and its `<title>`."""
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    page = etree.fromstring(text.encode(errors="replace"), parser)
    if fatal := parser.error_log.filter_from_fatals():  # the rest of the page would be lost
        raise UserError(f"broken HTML ({fatal[0].message.strip()})", file=name)
    if page is None:
        return [], ""
    title = " ".join(page.findtext(".//title", "").split())
    etree.strip_elements(page, *_UNSEEN.split(), with_tail=False)
    articles = page.xpath("//article[not(ancestor::article)]")
    half = _length(page) / 2 if articles else 0
    articles = [each for each in articles if not any(_is_chrome(outer, half) for outer in each.iterancestors())]
    roots = page.xpath("(//main | //*[@role='main'])[1]") or articles or [page]
    most = sum(map(_length, roots)) / 2
    return [block for root in roots for block in _blocks(root, most)], title


def _length(element: Any) -> int:
    return sum(len(text.strip()) for text in element.itertext())


def _is_chrome(element: Any, most: float) -> bool:
    """A class such as "has-sidebar" may wrap the whole page."""
    if element.get("hidden") is not None or re.search(r"display:\s*none", element.get("style", "")):
        return True
    is_banner = element.tag == "header" and element.find(".//nav") is not None
    if is_banner or element.tag in _CHROME_TAGS:
        return True
    names = " ".join(element.get(key, "") for key in ("class", "id", "role"))
    is_named = element.tag == "form" or (element.tag not in _HEADINGS and _CHROME_NAMES.search(names))
    return bool(is_named) and not (_length(element) > most and element.xpath("boolean(.//p | .//br)"))


def _blocks(root: Any, most: float) -> Iterator[Block]:
    from lxml import etree

    inline, walk = set(_INLINE.split()), etree.iterwalk(root, ("start", "end"))
    runs: list[Run] = []  # of one paragraph
    around: list[str] = []
    for event, element in walk:
        if element.tag not in inline:
            yield from _block(runs)
            runs = []
        if event == "end":
            around.pop()
            text = None if element is root else element.tail
        else:
            around.append("link" if element.tag == "a" and element.get("href") else element.tag)
            if element is not root and _is_chrome(element, most):
                walk.skip_subtree()
                continue
            if element.tag == "hr":
                yield Block("", RULE)
            text = element.text
        if text:
            runs.append((text, set(around)))


def _block(runs: list[Run]) -> Iterator[Block]:
    runs = list(dropwhile(lambda run: run[0].isspace(), runs))
    if len(runs) > 1 and runs[0][1] & _BOLD_TAGS and re.match(r" *\n\s*[^a-z\s]", runs[1][0]):  # a title's own line
        yield from _block(runs[:1])
        runs = runs[1:]
    if not (text := "".join(text for text, _ in runs).strip()):
        return
    seen = [(text.strip(), tags) for text, tags in runs if any(map(str.isalnum, text))] or runs
    tags = set.intersection(*(tags for _, tags in seen))
    level = min((_HEADINGS[tag] for tag in tags & _HEADINGS.keys()), default=BOLD if tags & _BOLD_TAGS else TEXT)
    linked = sum(len(text) for text, tags in seen if "link" in tags)
    if level >= BOLD and linked > 0.6 * sum(len(text) for text, _ in seen):  # a menu
        return
    for part in re.split(r"\n\s*\n", text) if "pre" in tags else [text]:
        lines = "\n".join(" ".join(line.split()) for line in part.split("\n") if line.strip())
        yield Block(BULLET * (level == TEXT and "li" in tags) + lines, level)
