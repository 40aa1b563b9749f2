"""A row's story: a text, a list of paragraphs, or a column for each sentence, less any HTML."""

import html
import re
from html.entities import html5

from hf_storal.data.files import columns
from hf_storal.data.files.choice_layout import is_swag
from hf_storal.data.files.columns import PLAIN_TEXT, find_column, first_of
from hf_storal.data.files.literals import cell_value
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Record, is_blank
from hf_storal.text.words import ENDING

_COPA_QUESTIONS = {"cause": "What was the cause of this?", "effect": "What happened as a result?"}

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


def read_story(record: Record, options: ReadOptions) -> str:
    if sentences := story_sentences(record, options):
        return " ".join(sentences)
    if is_swag(record) and not options.story_column:
        return record.text(columns.SWAG_CONTEXT, "story")
    if PLAIN_TEXT in record.cells:
        return record.text(PLAIN_TEXT, "story")
    return read_prose(record, _story_key(record, options), "story")


def with_question(story: str, record: Record) -> tuple[str, str]:
    """The story with its question at the end, where trained checkpoints read it; and the question alone, or ""."""
    key = first_of(columns.QUESTIONS, record.cells)
    question = _prose(record, key) if key else ""
    if question.isdigit():  # its number
        return story, ""
    was_read_before = "candidates" in record.cells and question in (ENDING, *_COPA_QUESTIONS.values())
    if not (was_read_before or story.endswith(question)):
        story = f"{story} {question}"
    return story, _COPA_QUESTIONS.get(question, question)


def story_sentences(record: Record, options: ReadOptions) -> list[str] | None:
    """A story that has a column for each sentence, as in Story Cloze and ROCStories."""
    if options.story_column:
        return None
    if any(key in record.cells for key in columns.CLOZE_SENTENCES):
        return [record.text(key, "sentence") for key in columns.CLOZE_SENTENCES]
    keys = [key for key in columns.ROC_SENTENCES if key in record.cells]
    if len(keys) > 2 and not find_column("story", record.cells, options):  # two would be an NLI pair
        return [record.text(key, "sentence") for key in keys]
    return None


def read_prose(record: Record, key: str, what: str) -> str:
    """A cell that must not be empty, with its paragraphs joined and its HTML removed."""
    text = _prose(record, key)
    if not text:
        raise record.error(f"empty {what} (column {record.header(key)!r})", f"empty_{what}")
    return text


def _prose(record: Record, key: str) -> str:
    value, parts = record.cells[key], cell_value(record, key)
    if isinstance(parts, list) and all(isinstance(part, str) or part is None for part in parts):
        value = "\n".join(part.strip() for part in parts if not is_blank(part))
    return without_markup(record.as_text(value, key))


def _story_key(record: Record, options: ReadOptions) -> str:
    key = find_column("story", record.cells, options)
    if key or options.story_column:
        return key or record.column("story", options)
    key, question = (first_of(names, record.cells) for names in (columns.OTHER_STORIES, columns.QUESTIONS))
    if key == columns.SCIQ_SUPPORT and is_blank(record.cells[key]):  # many of SciQ's questions have none
        return question or key
    return key or question or record.column("story", options)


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
