"""Where a document's stories end."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from statistics import median

from hf_storal.data.files.documents import flow, matter
from hf_storal.data.files.documents.blocks import (
    BOLD,
    BULLET,
    ENDS_SENTENCE,
    GUESSED,
    NUMBER,
    RULE,
    TEXT,
    Block,
    unwrapped,
)
from hf_storal.data.files.documents.titles import with_titles
from hf_storal.data.files.row_record import shorten
from hf_storal.errors import UserError

logger = logging.getLogger(__name__)

_INNER = re.compile(rf"(?i)(?:(?:page|slide) \w+|第{NUMBER}[页頁]|(?:the )?story|text|故事|正文|原文)?\W*")
_PART = re.compile(rf"(?i)(?:(?:part|chapter|scene|section) \w+|第{NUMBER}[章节節幕])\W*(?P<name>.*)")
_BARE_NUMBER = re.compile(rf"\W*{NUMBER}\W*")
_BLURB = 2 / 3  # of a story's length. Less than this, above other headings, only introduces them
_LEAST_ODDS = (-3.5, -1.5, -0.75)  # that paragraphs are one story, by the number of doubts
_UNRELATED, _RELATED = -3, -1  # odds, past which parts are stories, or one story


@dataclass(frozen=True)
class Story:
    title: str = ""
    paragraphs: list[str] = field(default_factory=list)
    level: int = 0

    @property
    def text(self) -> str:
        return "\n".join(text.removeprefix(BULLET) for text in self.paragraphs)


def in_doubt(name: str, what: str) -> UserError:
    advice = "save each story as a row of a table, or pass --split line, paragraph, heading, or none for one story"
    return UserError(f"{what}; {advice}", file=name)


def divide(blocks: list[Block], split: str | None, name: str, is_plain: bool = False) -> list[Story]:
    """With no `split`, the layout must show it. Plain text is held to more, since it may be a text a line."""
    if split == "line":
        texts = (block.text.removeprefix(BULLET) for block in blocks if block.level >= BOLD)
        return [Story("", [line]) for text in texts for line in text.split("\n")]
    blocks = _cleaned(blocks) if split else _checked(blocks, name)
    if split == "none":
        return [whole(blocks)]
    sections = _sections(blocks)
    if split == "paragraph":
        return [Story(each.title, [text]) for each in _told(sections, name) for text in each.paragraphs]
    if split == "heading":
        return _told(sections, name)
    stories = _by_headings(sections, name)
    if len(stories) == 1 and len(parts := _between_rules(blocks, stories[0])) > 1:
        return _by_flow(parts, stories[0], name)
    if len(stories) > 1 and all(_BARE_NUMBER.fullmatch(story.title) for story in stories):
        return _by_flow(
            stories, Story(whole(blocks).title, [text for each in stories for text in each.paragraphs]), name
        )
    _refuse_doubt(stories, name, is_plain)
    return stories


def in_folder(blocks: list[Block], name: str) -> list[Story]:
    """A file of a folder is one story, unless its headings stand above unrelated ones."""
    blocks = _checked(blocks, name)
    sections = _sections(blocks)
    told = [each for each in sections[1:] if each.paragraphs and not matter.is_aside(each.title)]
    is_one_level = len({each.level for each in sections[1:]}) == 1 and sections[1].level < BOLD  # no title above them
    if len(told) > 1 and flow.going_on([each.text for each in told]) <= (_RELATED if is_one_level else _UNRELATED):
        return _by_headings(sections, name)
    return [whole(blocks)]


def _checked(blocks: list[Block], name: str) -> list[Block]:
    matter.refuse_table([block.text for block in blocks], name)
    cleaned = _cleaned(blocks)
    matter.refuse_question_sheet([block.text for block in cleaned], name)
    return cleaned


def whole(blocks: list[Block]) -> Story:
    """The first heading is its title. A later one stays in the text, since it may be a short line of the story."""
    places = [place for place, block in enumerate(blocks) if block.level == TEXT] or [0, -1]
    titles = [block.text for block in blocks[: places[0]] if block.is_heading]
    told = [block.text for block in blocks[places[0] : places[-1] + 1] if block.level != RULE]
    title = next((title for title in titles if not matter.names_collection(title)), "".join(titles[:1]))
    return Story(unwrapped(title), list(map(unwrapped, told)))


def _cleaned(blocks: list[Block]) -> list[Block]:
    blocks = blocks[matter.inside_licence([block.text for block in blocks])]
    told = [block for block in blocks if block.level < BOLD or not matter.is_credit(block.text)]
    named = [block for block in with_titles(told) if not (block.is_heading and _INNER.fullmatch(block.text))]
    return matter.without_contents(named)


def _sections(blocks: list[Block]) -> list[Story]:
    sections = [Story()]
    for block in blocks:
        if block.is_heading:
            sections.append(Story(unwrapped(block.text), [], block.level))
        elif block.level == TEXT:
            sections[-1].paragraphs.append(unwrapped(block.text))
    return sections


def _told(sections: list[Story], name: str) -> list[Story]:
    """Those with a story. A preface has none, nor have a few words under the book's title."""
    filled = [each for each in sections if each.paragraphs]
    told = [each for each in filled if not matter.is_aside(each.title)] or filled
    if len(told) > 1:
        first, is_front = told[0], not told[0].title or matter.names_collection(told[0].title)
        if (is_front or not ENDS_SENTENCE.search(first.text)) and _is_blurb(
            first, told[1:], _BLURB if is_front else 0.2
        ):
            told = told[1:]
    kept = set(map(id, told))
    _report([each for each in filled if id(each) not in kept], name)
    return told


def _is_blurb(section: Story, stories: list[Story], share: float = _BLURB) -> bool:
    is_long_book = len(stories) >= 10 and section.level < stories[0].level
    return is_long_book or len(section.text) < share * median(len(story.text) for story in stories)


def _report(left_out: list[Story], name: str) -> None:
    if left_out:
        listed = ", ".join(repr(shorten(each.title or each.text)) for each in left_out[:12])
        logger.warning("%s: not taken for stories: %s", name, listed)


def _by_headings(sections: list[Story], name: str) -> list[Story]:
    opening = replace(sections[0], level=min((each.level for each in sections[1:]), default=0))
    return _told([opening, *_outermost(sections[1:], name)], name)


def _outermost(sections: list[Story], name: str) -> Iterator[Story]:
    """A heading with little text of its own collects the stories below it. With more, those are its parts."""
    starts: list[int] = []
    for place, section in enumerate(sections):
        if not starts or section.level <= sections[starts[-1]].level:
            starts.append(place)
    for start, end in pairwise([*starts, len(sections)]):
        head, below = sections[start], sections[start + 1 : end]
        inner = [each for each in _outermost(below, name) if each.paragraphs]
        if matter.is_aside(head.title):
            yield from [head, *inner]
            continue
        asides = [each for each in inner if matter.is_aside(each.title)]
        inner = [each for each in inner if not matter.is_aside(each.title)]
        are_parts = _are_parts(inner) and not (inner and matter.names_collection(head.title))
        if not are_parts and (not head.paragraphs or (len(inner) > 1 and _is_blurb(head, inner))):
            _report([head] if head.paragraphs else [], name)
            yield from inner
        elif not are_parts and len(inner) > 1 and len(starts) == 1:
            raise in_doubt(name, f"the headings below {shorten(head.title)!r} may be its parts, or other stories")
        else:
            yield replace(head, paragraphs=[*head.paragraphs, *(text for each in inner for text in _as_part(each))])
        yield from asides


def _as_part(section: Story) -> list[str]:
    """What only looked like a title may be a short line of the story."""
    is_text = section.level == GUESSED and not _PART.fullmatch(section.title)
    return [section.title] * is_text + section.paragraphs


def _are_parts(sections: list[Story]) -> bool:
    """A chapter with a name of its own may be a story of its own."""
    found = [_PART.fullmatch(each.title) for each in sections]
    is_named = any(part and part["name"] for part in found)
    return all(found) and not (is_named and flow.going_on([each.text for each in sections]) <= _RELATED)


def _between_rules(blocks: list[Block], story: Story) -> list[Story]:
    own = set(story.paragraphs)
    groups = (group for is_rule, group in groupby(blocks, lambda block: block.level == RULE) if not is_rule)
    parts = ([text for block in group if (text := unwrapped(block.text)) in own] for group in groups)
    return [Story("", paragraphs) for paragraphs in parts if paragraphs]


def _by_flow(parts: list[Story], as_one: Story, name: str) -> list[Story]:
    """Rules and bare numbers divide scenes as often as stories."""
    texts = [part.text for part in parts]
    odds = flow.going_on(texts)
    if flow.beginning_anew([texts]) or (odds <= _UNRELATED and all(len(part.paragraphs) > 1 for part in parts)):
        return parts
    if odds > _RELATED:
        return [as_one]
    raise in_doubt(name, f"its {len(parts)} parts may be one story or several")


def _refuse_doubt(stories: list[Story], name: str, is_plain: bool) -> None:
    if len(stories) > 2 and flow.surely_going_on([story.text for story in stories]) > 0.5:
        raise in_doubt(name, "its headings seem to divide one story")
    is_unclear = flow.beginning_anew([story.paragraphs for story in stories])
    if len(stories) == 1 and not is_unclear:
        title, paragraphs = stories[0].title, stories[0].paragraphs
        # Plain text, and the lack of a title, each call for more signs that the paragraphs belong together.
        doubts = is_plain + (not title or matter.names_collection(title))
        is_unclear = len(paragraphs) > (1 if doubts == 2 else 2) and flow.going_on(paragraphs) < _LEAST_ODDS[doubts]
    if is_unclear:
        raise in_doubt(name, "its paragraphs may be one story or several")
