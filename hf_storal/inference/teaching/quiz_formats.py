"""A quiz as Moodle's GIFT, and as a page to print. Users' text stays text in both."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import jinja2

from hf_storal.data.files.columns import TITLES, column_key
from hf_storal.inference.teaching.cautions import note_on
from hf_storal.inference.teaching.quiz_rows import LETTERS
from hf_storal.inference.teaching.wrong_answers import in_script_of
from hf_storal.models.layouts import CHINESE_ENDING
from hf_storal.models.texts import ENDING, language_of
from hf_storal.text.words import detect_language

Item = dict[str, Any]

QUESTION = {"en": "What is the moral of this story?", "zh": "这个故事告诉我们什么道理？"}
HEADINGS = {
    "en": {"title": "What do these stories teach?", "name": "Name", "key": "Answer key"},
    "zh": {"title": "读故事，选寓意", "name": "姓名", "key": "参考答案"},
}
_GIFT_SIGN = re.compile(r"[\\~=#{}:]")


def question_of(item: Item) -> str:
    language, own = language_of(item["story"]), item.get("question")
    if own and own != ENDING:
        return "" if item["story"].endswith(own) else str(own)
    usual = QUESTION[language] if not own else CHINESE_ENDING if language == "zh" else ENDING
    return in_script_of(usual, item["story"])


def title_of(item: Item) -> str:
    return next((str(value) for name, value in item.items() if column_key(name) in TITLES and value), "")


def gift_text(text: str) -> str:
    return r"\n".join(_GIFT_SIGN.sub(r"\\\g<0>", text).splitlines())


def gift_item(number: int, item: Item) -> str:
    """Without `[plain]`, Moodle would take the text for HTML. Answers inherit it."""
    name = gift_text(" ".join([f"{number}.", *title_of(item).split()]))
    note = " ".join(note_on(item, language_of(item["story"])).split())
    asked = gift_text(f"{item['story']}\n\n{question_of(item)}".rstrip())
    answers = [
        # At an answer's start, % would give it a weight, and [ a format.
        ("=" if at == item["label"] else "~") + "[plain]" * text.startswith(("%", "[")) + gift_text(text)
        for at, text in enumerate(item["candidates"])
    ]
    return "\n".join([*([f"// {note}"] if note else []), f"::{name}::[plain]{asked} {{", *answers, "}", "", ""])


def write_gift(file: BinaryIO, items: Iterable[Item]) -> None:
    file.writelines(gift_item(*numbered).encode("utf-8", "backslashreplace") for numbered in enumerate(items, 1))


def write_page(file: BinaryIO, items: Iterable[Item]) -> None:
    items = list(items)
    language, sample = detect_language(item["story"] for item in items), items[0]["story"] if items else ""
    template = jinja2.Template(Path(__file__).with_name("quiz.html.jinja").read_text("utf-8"), autoescape=True)
    page = template.render(
        items=items,
        language=language,
        headings={name: in_script_of(text, sample) for name, text in HEADINGS[language].items()},
        letters=LETTERS,
        title_of=title_of,
        question_of=question_of,
        note_on=note_on,
    )
    file.write(page.encode("utf-8", "backslashreplace"))


FORMATS: dict[str, Callable[[BinaryIO, Iterable[Item]], None]] = {
    ".gift": write_gift,
    ".html": write_page,
    ".htm": write_page,
}
