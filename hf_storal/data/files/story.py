"""A row's texts. A story is a text, a list of paragraphs, or a column for each sentence, less any HTML."""

from hf_storal.data.files import columns
from hf_storal.data.files.choice_layout import is_swag
from hf_storal.data.files.columns import PLAIN_TEXT, find_column, first_of, question_key
from hf_storal.data.files.literals import cell_value
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Record, is_blank
from hf_storal.models.lists import without_markup
from hf_storal.models.texts import ENDING

_COPA_QUESTIONS = {"cause": "What was the cause of this?", "effect": "What happened as a result?"}


def read_story(record: Record, options: ReadOptions) -> str:
    if sentences := story_sentences(record, options):
        return " ".join(sentences)
    if is_swag(record) and not options.story_column:
        return record.text(columns.SWAG_CONTEXT, "story")
    if PLAIN_TEXT in record.cells:
        return record.text(PLAIN_TEXT, "story")
    return read_prose(record, _story_key(record, options), "story")


def read_text(record: Record, options: ReadOptions) -> str:
    """A corpus's text, or else the story."""
    if options.text_column and PLAIN_TEXT not in record.cells:
        return read_prose(record, record.column("text", options), "text")
    has_story = find_column("story", record.cells, options) or story_sentences(record, options)
    if not has_story and not options.story_column and (key := find_column("text", record.cells, options)):
        return read_prose(record, key, "text")
    return read_story(record, options)


def read_moral(record: Record, key: str) -> str:
    moral = record.text(key, "moral")
    return without_markup(moral) or moral


def lone_text(record: Record) -> str | None:
    """The key of a row that is only a text, and so may be a moral as well as a story."""
    return next(iter(record.cells)) if record.cells.keys() in ({PLAIN_TEXT}, {"text"}) else None


def with_question(story: str, record: Record, options: ReadOptions) -> tuple[str, str]:
    """The story with its question at the end, where trained checkpoints read it; and the question alone, or ""."""
    key = question_key(record.cells, options)
    if options.question_column and not key:
        raise record.missing_role("question", options)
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
    key, question = first_of(columns.OTHER_STORIES, record.cells), question_key(record.cells, options)
    if key == columns.SCIQ_SUPPORT and is_blank(record.cells[key]):  # many of SciQ's questions have none
        return question or key
    return key or question or record.column("story", options)
