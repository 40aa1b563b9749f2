"""A row's story: a text, a list of paragraphs, or a column for each sentence."""

from hf_storal.data.files import columns
from hf_storal.data.files.cells import Record, is_blank
from hf_storal.data.files.choice_columns import is_swag
from hf_storal.data.files.columns import PLAIN_TEXT, find_column, first_of
from hf_storal.data.files.literals import cell_value
from hf_storal.data.files.markup import without_markup
from hf_storal.data.files.read_options import ReadOptions


def read_story(record: Record, options: ReadOptions) -> str:
    if sentences := story_sentences(record, options):
        return " ".join(sentences)
    if is_swag(record) and not options.story_column:
        return record.text(columns.SWAG_CONTEXT, "story")
    if PLAIN_TEXT in record.cells:
        return record.text(PLAIN_TEXT, "story")
    return read_prose(record, _story_key(record, options), "story")


def with_question(story: str, record: Record) -> str:
    """The story and then its question, without which the candidates would answer nothing."""
    key = first_of(columns.QUESTIONS, record.cells)
    question = _prose(record, key) if key else ""
    return story if question.isdigit() or story.endswith(question) else f"{story} {question}"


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
