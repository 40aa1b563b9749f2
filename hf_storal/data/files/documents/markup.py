"""HTML pages, and Markdown by way of the HTML that it stands for."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile
from typing import Any

import yaml

from hf_storal.data.files.documents.blocks import BOLD, BULLET, ENDS_SENTENCE, RULE, TEXT, Block, width
from hf_storal.errors import UserError
from hf_storal.text.words import HAN

Run = tuple[str, set[str]]  # a text, and the tags around it

_FRONT_MATTER = re.compile(
    r"(?s)\s*+(?:---[ \t]*\n(?P<yaml>(?:#[^\n]*\n|\n)*+[\w-]+:.*?)\n(?:---|\.\.\.)"
    r"|\+\+\+\n(?P<toml>.*?)\n\+\+\+)[ \t]*(?:\n|$)"
)
_FOOTNOTE = re.compile(r"(?m)^\[\^\w{1,30}\]:.*|\[\^\w{1,30}\]")
_TIGHT_HEADING = re.compile(rf"(?m)^(?:#{{2,6}}(?=\w)|#(?=[{HAN}]))")  # as older editors allow
_BOLD_TAGS = {"b", "strong"}
_LONGEST_FRONT_MATTER = 20_000
_WIDEST_WRAPPED = 80  # columns
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_INLINE = """a abbr acronym b bdi bdo big cite code data del dfn em font i img ins kbd mark nobr o:p q rb ruby s samp
small span strike strong sub sup time tt u var wbr"""
_UNSEEN = "title script style template noscript svg iframe button select textarea label rt rp figcaption del"
_CHROME_TAGS = {"nav", "aside", "footer", "dialog"}
_CHROME_NAMES = re.compile(
    r"(?i)(?<![a-z])(?:nav|navbar|navigation|menu|sidebar|footer|breadcrumbs?|comments?|share|social|cookies?|related"
    r"|toc|pagenum|pagination|ads?|advert|banner|contentinfo|copyright|byline|meta|boilerplate|footnotes?|fnanchor"
    r"|masthead|site-(?:header|title|description))(?![a-z])"
)
# A blog's tags, a page's layout and an id that is made from a title may hold any word.
_OTHER_NAME = re.compile(r"(?:tag|category|has|no|with|the|an?)-.*")


def front_matter(text: str, name: str) -> tuple[dict[str, str], str]:
    """The plain values at the top of a Markdown file, and the rest of it."""
    if not (found := _FRONT_MATTER.match(text, 0, _LONGEST_FRONT_MATTER)):
        return {}, text
    try:
        # BaseLoader keeps every value as text.
        values = yaml.load(found["yaml"], yaml.BaseLoader) if found["yaml"] else tomllib.loads(found["toml"])
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"broken front matter ({getattr(error, 'problem', error)})", file=name) from None
    values = values if isinstance(values, dict) else {}
    return {key: value for key, value in values.items() if isinstance(value, str)}, text[found.end() :]


def markdown_blocks(text: str, name: str) -> list[Block]:
    parser = _markdown()
    tokens = parser.parse(_TIGHT_HEADING.sub(r"\g<0> ", _FOOTNOTE.sub("", text)))
    if any(token.level + 1 >= parser.options.maxNesting for token in tokens):  # the parser drops what is deeper
        raise UserError("its lists or quotations are nested too deeply", file=name)
    return html_blocks(parser.renderer.render(tokens, parser.options, {}), name)[0]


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
    lengths = _lengths(page)
    wrappers = {element for element, length in lengths.items() if 2 * length > lengths[page]}
    articles = page.xpath("//article[not(ancestor::article)]")
    articles = [each for each in articles if not any(_is_chrome(outer, wrappers) for outer in each.iterancestors())]
    roots = page.xpath("(//main | //*[@role='main'])[1]") or articles or [page]
    total = sum(lengths[root] for root in roots)
    wrappers = {element for element, length in lengths.items() if 2 * length > total}
    return [block for root in roots for block in _blocks(root, wrappers)], title


def _lengths(page: Any) -> dict[Any, int]:
    """Of the text in each element."""
    lengths: dict[Any, int] = {}
    for element in reversed(list(page.iter())):
        inner = sum(lengths[child] + len((child.tail or "").strip()) for child in element)
        lengths[element] = len((element.text or "").strip()) + inner
    return lengths


def _is_chrome(element: Any, wrappers: set[Any]) -> bool:
    """A class such as "right-sidebar" may be on one of the wrappers, which hold most of the text."""
    if element.get("hidden") is not None or re.search(r"display:\s*none", element.get("style", "")):
        return True
    is_banner = element.tag == "header" and element.find(".//nav") is not None
    if is_banner or element.tag in _CHROME_TAGS:
        return True
    if element.tag == "sup":  # a note's number
        return element.find("a") is not None
    given = [*element.get("class", "").split(), element.get("role", "")]
    given += [own] if (own := element.get("id", "")).count("-") < 2 else []
    names = " ".join(name for name in given if not _OTHER_NAME.fullmatch(name))
    is_named = element.tag == "form" or (element.tag not in _HEADINGS and _CHROME_NAMES.search(names))
    return bool(is_named) and not (element in wrappers and next(element.iter("p", "br"), None) is not None)


def _blocks(root: Any, wrappers: set[Any]) -> Iterator[Block]:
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
            if element is not root and _is_chrome(element, wrappers):
                walk.skip_subtree()
                continue
            if element.tag in ("hr", "article"):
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
    if "time" in tags:
        return
    for part in re.split(r"\n\s*\n", text) if "pre" in tags else [text]:
        lines = [" ".join(line.split()) for line in part.split("\n") if line.strip()]
        is_wrapped = not all(ENDS_SENTENCE.search(line) and width(line) > _WIDEST_WRAPPED for line in lines)
        for paragraph in ["\n".join(lines)] if is_wrapped else lines:
            yield Block(BULLET * (level == TEXT and "li" in tags) + paragraph, level)
