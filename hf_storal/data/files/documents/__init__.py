"""Stories as people keep them: in text, Markdown, Word and HTML files, and in folders of those."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hf_storal.data.files.columns import NAMES, PLAIN_TEXT, TITLES, column_key
from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.documents import folder, markup, plain, word
from hf_storal.data.files.documents.blocks import Block
from hf_storal.data.files.documents.dividing import Story, divide, in_folder
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import MAX_CHARACTERS, Place, Record, or_error
from hf_storal.errors import UserError

MAX_TEXT_BYTES = 10_000_000
_LINES_LOOKED_AT = 2000


class Document(NamedTuple):
    blocks: list[Block]
    about: dict[str, str]  # what it says of itself, such as its title


def _text(file: OpenFile) -> str:
    if file.path.stat().st_size > MAX_TEXT_BYTES:
        advice = ", or pass --split line if it has a text a line" if file.path.suffix.lower() == ".txt" else ""
        raise UserError(f"a document's limit is {MAX_TEXT_BYTES // 10**6} MB; divide it{advice}", file=str(file.path))
    return file.text()


def _plain(file: OpenFile, split: str | None) -> Document:
    return Document(plain.blocks(_text(file).split("\n"), split), {})


def _markdown(file: OpenFile, split: str | None) -> Document:
    about, text = markup.front_matter(_text(file), str(file.path))
    return Document(markup.markdown_blocks(text, str(file.path)), about)


def _html(file: OpenFile, split: str | None) -> Document:
    blocks, title = markup.html_blocks(_text(file), str(file.path))
    return Document(blocks, {"title": title} if title and not any(block.is_heading for block in blocks) else {})


def _word(file: OpenFile, split: str | None) -> Document:
    return Document(word.blocks(file), {})


FORMATS: dict[str, Callable[[OpenFile, str | None], Document]] = {
    ".txt": _plain,
    ".md": _markdown,
    ".markdown": _markdown,
    ".docx": _word,
    ".html": _html,
    ".htm": _html,
}


def is_a_text_a_line(file: OpenFile) -> bool:
    """By its start, since such a file may be of any size."""
    head, size = [], 0
    for line in islice(file.lines(), _LINES_LOOKED_AT):
        head.append(line[:MAX_CHARACTERS].rstrip("\n"))
        if (size := size + len(line)) > MAX_CHARACTERS:
            break
    return plain.is_a_text_a_line(head, str(file.path))


def records(file: OpenFile, options: ReadOptions) -> Iterator[Record]:
    yield from _records(file, options.split, None)


def folder_records(path: Path, options: ReadOptions) -> Iterator[Record | UserError]:
    documents, others = folder.documents_in(path, FORMATS)
    folder.report_unread(path, others)
    for each in documents:
        found = or_error(_records, OpenFile(each, options.encoding), options.split, folder.name_in(path, each))
        yield from [found] if isinstance(found, UserError) else found


def _records(file: OpenFile, split: str | None, name_in_folder: str | None) -> list[Record]:
    name, suffix = str(file.path), file.path.suffix.lower()
    try:
        blocks, about = FORMATS[suffix](file, split)
    except OSError as error:
        raise UserError(f"cannot be read ({error.strerror})", file=name) from None
    title = next((value for key, value in about.items() if column_key(key) in TITLES), "")
    blocks = [Block(title, 0), *blocks] if title else blocks
    if name_in_folder and not split:
        stories = in_folder(blocks, name)
    else:
        stories = divide(blocks, split, name, is_plain=suffix == ".txt")
    stories = [story for story in stories if story.text]
    if name_in_folder and not stories:
        raise UserError("no story in this file", "empty_story", name)
    own = about if len(stories) == 1 else {}
    return [
        _record(Place(name, number, "story"), story, own, name_in_folder) for number, story in enumerate(stories, 1)
    ]


def _record(place: Place, story: Story, about: dict[str, str], file: str | None) -> Record:
    """A `moral` in the front matter makes it a pair."""
    names = {key: value for key, value in (("file", file), ("title", story.title)) if value}
    morals = {key: value for key, value in about.items() if column_key(key) in NAMES["moral"]}
    cells = {PLAIN_TEXT: story.text} | {column_key(key): value for key, value in morals.items()}
    return Record(place, (PLAIN_TEXT, *morals), cells, given=tuple((about | names).items()), names=names)
